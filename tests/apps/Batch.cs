using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Text;

namespace Apps;

/// <summary>A fixed amount of ordinary work, compiled and inlined as the JIT sees fit, for comparing runs.</summary>
public sealed class Batch : Scenario
{
    private static long sum;

    /// <summary>A good build renders once in a round and audits never.</summary>
    public void Run(int rounds, int renders, int audits)
    {
        for (int round = 0; round < rounds; round++)
        {
            string[] words = Parse(round);
            Index(words);
            Checksum(words);
            for (int i = 0; i < renders; i++)
                Render(words);
            for (int i = 0; i < audits; i++)
                Audit(words);
        }
    }

    private static string[] Parse(int seed)
    {
        var words = new string[1000];
        for (int i = 0; i < words.Length; i++)
            words[i] = Mix(seed + i).ToString();
        return words;
    }

    private static uint Mix(int value) => (uint)value * 2654435761u >> 7;

    private static void Index(string[] words)
    {
        var places = new Dictionary<string, int>();
        foreach (string word in words)
            places[word] = places.Count;
        sum += places.Count;
    }

    private static void Checksum(string[] words)
    {
        foreach (string word in words)
            foreach (char letter in word)
                sum = sum * 31 + Mix(letter);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Render(string[] words)
    {
        var page = new StringBuilder();
        foreach (string word in words)
            page.Append("<li>").Append(word.PadLeft(12)).Append("</li>");
        sum += page.ToString().Length;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Audit(string[] words)
    {
        foreach (string word in words)
            sum += long.Parse(word + "0");
    }
}
