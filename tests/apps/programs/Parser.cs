using System;

// Throws 30 times on one line and 10 times on another, for each line of its input. "Keep" also leaks.
public static class Parser
{
    private static object[] kept;

    public static void Main()
    {
        while (Console.ReadLine() is string command)
        {
            if (command == "Keep")
            {
                kept = new object[] { kept, new byte[500_000] };
                GC.Collect();
            }
            for (int i = 0; i < 40; i++)
                try { Check(i); } catch (SystemException) { }
            Console.WriteLine("ok");
        }
    }

    private static void Check(int number)
    {
        if (number < 30)
            throw new FormatException("<b>often</b>");
        Console.Out.Flush();
        throw new OverflowException("seldom");
    }
}
