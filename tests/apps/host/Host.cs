using System;
using System.Globalization;
using System.Reflection;

namespace Apps;

/// <summary>
/// Usage: app.dll SCENARIO [COMMAND]...
/// A command is a public method of the scenario and its arguments, separated by spaces and percent-encoded.
/// Those on the command line run first, silently. Then each line of standard input is one, answered by
/// "ok VALUE" or "error TEXT", until the input closes.
/// </summary>
public static class Host
{
    public static int Run(string[] args)
    {
        Type type = args.Length == 0 ? null : typeof(Host).Assembly.GetType("Apps." + args[0]);
        if (type == null || !type.IsSubclassOf(typeof(Scenario)))
        {
            Console.Error.WriteLine("The first argument must name a subclass of Scenario in the namespace Apps.");
            return 2;
        }
        object scenario = Activator.CreateInstance(type);
        for (int i = 1; i < args.Length; i++)
            Execute(scenario, args[i]);
        for (string line; (line = Console.ReadLine()) != null;)
            Console.WriteLine(Answer(scenario, line));
        return 0;
    }

    private static string Answer(object scenario, string command)
    {
        try
        {
            return "ok " + Convert.ToString(Execute(scenario, command), CultureInfo.InvariantCulture);
        }
        catch (Exception failure)
        {
            return "error " + (failure.InnerException ?? failure).ToString().Replace('\n', ' ');
        }
    }

    private static object Execute(object scenario, string command)
    {
        string[] words = command.Split(' ');
        MethodInfo method = scenario.GetType().GetMethod(words[0])
            ?? throw new MissingMethodException(scenario.GetType().Name, words[0]);
        ParameterInfo[] parameters = method.GetParameters();
        var arguments = new object[Math.Max(parameters.Length, words.Length - 1)];
        Array.Fill(arguments, Type.Missing);
        for (int i = 0; i < Math.Min(parameters.Length, words.Length - 1); i++)
            arguments[i] = Parse(words[i + 1], parameters[i].ParameterType);
        return method.Invoke(scenario, arguments);
    }

    private static object Parse(string word, Type type)
    {
        string text = word.Contains('%') ? Uri.UnescapeDataString(word) : word;
        return Convert.ChangeType(text, type, CultureInfo.InvariantCulture);
    }
}
