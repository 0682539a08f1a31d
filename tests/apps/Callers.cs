using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Apps;

/// <summary>Work whose calls are known, in the kinds of frame that frame pointers misrepresent.</summary>
public sealed class Callers : Scenario
{
    private const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    private static long sink;
    private string text;
    private int position;

    /// <summary>Checksum is called too seldom to leave tier 0 but by on-stack replacement; 3:1 by Import and Export.</summary>
    public void LongLoops() => Loop(() =>
    {
        Import();
        Export();
    });

    [MethodImpl(Apart)]
    public void ImportOnce() => Import();

    [MethodImpl(Apart)]
    private static void Import() => sink += Checksum(150_000_000);

    [MethodImpl(Apart)]
    private static void Export() => sink += Checksum(50_000_000);

    [MethodImpl(Apart)]
    private static long Checksum(int steps)
    {
        long sum = sink;
        for (int i = 0; i < steps; i++)
            sum = sum * 31 + i;
        return sum;
    }

    /// <summary>A recursive-descent parser of small methods. No method calls itself.</summary>
    public void Parse()
    {
        text = string.Join("+", Enumerable.Repeat("(12*(3+45)*6+(7*(8+9)))", 200)) + ";";
        Loop(() =>
        {
            position = 0;
            sink += ParseSum();
        });
    }

    [MethodImpl(Apart)]
    private long ParseSum()
    {
        long value = ParseTerm();
        while (Accept('+'))
            value += ParseTerm();
        return value;
    }

    [MethodImpl(Apart)]
    private long ParseTerm()
    {
        long value = ParseFactor();
        while (Accept('*'))
            value *= ParseFactor();
        return value;
    }

    [MethodImpl(Apart)]
    private long ParseFactor()
    {
        if (!Accept('('))
            return ParseNumber() + 1;
        long value = ParseSum();
        position++;
        return value;
    }

    [MethodImpl(Apart)]
    private long ParseNumber()
    {
        long value = 0;
        while (text[position] is >= '0' and <= '9')
            value = value * 10 + text[position++] - '0';
        return value;
    }

    [MethodImpl(Apart)]
    private bool Accept(char symbol)
    {
        bool isThere = text[position] == symbol;
        position += isThere ? 1 : 0;
        return isThere;
    }

    /// <summary>Nearly all time goes to the system's zlib, which has no frame pointers, under Pack.</summary>
    public void Zlib()
    {
        var plain = new byte[1 << 20];
        for (int i = 0; i < plain.Length; i++)
            plain[i] = (byte)('a' + Random.Shared.Next(8));
        var packed = new byte[2 * plain.Length];
        Loop(() => Pack(plain, packed));
    }

    [MethodImpl(Apart)]
    private static void Pack(byte[] plain, byte[] packed)
    {
        long size = packed.Length;
        sink += compress2(packed, ref size, plain, plain.Length, 6);
    }

    [DllImport("libz.so.1")]
    private static extern int compress2(byte[] packed, ref long packedSize, byte[] plain, long plainSize, int level);

    /// <summary>Works in Spin, from a catch block of Handle and from below a frame that no stack copy can hold.</summary>
    public void OddFrames() => Loop(() =>
    {
        Handle();
        Reserve(100_000);
    });

    [MethodImpl(Apart)]
    private static void Handle()
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            sink += Spin();
        }
    }

    /// <summary>Works in the function <c>enter</c> of a native library.</summary>
    public void Library(string path)
    {
        var enter = Marshal.GetDelegateForFunctionPointer<Entry>(NativeLibrary.GetExport(NativeLibrary.Load(path), "enter"));
        Loop(() => enter());
    }

    private delegate void Entry();

    [MethodImpl(Apart)]
    private static void Reserve(int bytes)
    {
        Span<byte> room = stackalloc byte[bytes];
        sink += Spin() + room[^1];
    }

    [MethodImpl(Apart | MethodImplOptions.AggressiveOptimization)]
    private static long Spin()
    {
        long sum = sink;
        for (int i = 0; i < 1_000_000; i++)
            sum = sum * 31 + i;
        return sum;
    }
}
