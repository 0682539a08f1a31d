#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;

namespace Shop;

public sealed record Product(int Id, string Name, decimal Price, double[] Features);

public sealed class Catalog
{
    public const int Size = 400;

    static readonly string[] Styles = ["rustic", "modern", "compact", "vintage", "sturdy", "folding", "elegant"];
    static readonly string[] Materials = ["walnut", "steel", "bamboo", "ceramic", "leather", "granite"];
    static readonly string[] Things = ["table", "lantern", "bookshelf", "armchair", "teapot", "wardrobe", "mirror"];

    readonly Product[] products;

    public Catalog()
    {
        var random = new Random(1);
        products = Enumerable.Range(0, Size).Select(id => new Product(id, RandomName(random), random.Next(500, 90000) / 100m,
            Enumerable.Range(0, 32).Select(_ => random.NextDouble()).ToArray())).ToArray();
    }

    public static string RandomName(Random random) =>
        string.Join(' ', new[] { Styles, Materials, Things }.Select(words => words[random.Next(words.Length)]));

    public Product? Find(int id) => products.ElementAtOrDefault(id);

    /// <summary>The shop's CPU hog: it compares the query with every name, letter by letter.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public List<Product> Search(string query) =>
        products.OrderBy(product => EditDistance(query, product.Name)).Take(5).ToList();

    public List<Product> Recommend(Product liked) =>
        products.Where(product => product.Id != liked.Id)
            .OrderByDescending(product => Similarity(liked.Features, product.Features)).Take(5).ToList();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int EditDistance(string a, string b)
    {
        int[] row = Enumerable.Range(0, b.Length + 1).ToArray();
        foreach (char letter in a)
        {
            int diagonal = row[0]++;
            for (int j = 1; j <= b.Length; j++)
            {
                int replace = diagonal + (letter == b[j - 1] ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.Min(replace, Math.Min(row[j], row[j - 1]) + 1);
            }
        }
        return row[b.Length];
    }

    static double Similarity(double[] a, double[] b) => -a.Zip(b, (x, y) => (x - y) * (x - y)).Sum();
}
