#nullable enable
using System;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Json;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

/// <summary>The load generator: <c>shop.dll load URL [SHOPPERS [PAUSE_MS [leak]]]</c>. It ends when the shop does.</summary>
public static class Shoppers
{
    static long visits;

    public static async Task RunAsync(string[] args)
    {
        var handler = new SocketsHttpHandler { UseProxy = false };
        using var client = new HttpClient(handler) { BaseAddress = new Uri(args[0]) };
        int count = args.Length > 1 ? int.Parse(args[1]) : 4;
        int pauseMs = args.Length > 2 ? int.Parse(args[2]) : 20;
        bool leak = args is [_, _, _, "leak"];
        using var progress = new Timer(_ => Console.WriteLine($"{Interlocked.Read(ref visits)} visits"), null, 1000, 1000);
        try
        {
            await Task.WhenAll(Enumerable.Range(0, count).Select(seed => ShopAsync(client, new Random(seed), pauseMs, leak)));
        }
        catch (HttpRequestException error)
        {
            Console.Error.WriteLine($"The shop has closed: {error.Message}");
        }
    }

    /// <summary>An incident: twenty requests a second for shipping quotes, however long they take.</summary>
    public static async Task RushAsync(string url, int seconds)
    {
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(url) };
        await Task.WhenAll(Enumerable.Range(0, 20 * seconds).Select(async i =>
        {
            await Task.Delay(50 * i);
            await client.GetByteArrayAsync($"/products/{i % Catalog.Size}/shipping");
        }));
    }

    /// <summary>Each visit is four requests. With <c>leak</c>, every other one also asks for a chart and a thumbnail.</summary>
    static async Task ShopAsync(HttpClient client, Random random, int pauseMs, bool leak)
    {
        for (long visit = 0; ; visit++)
        {
            await client.GetByteArrayAsync($"/search?q={Catalog.RandomName(random)}");
            await client.GetByteArrayAsync($"/products/{random.Next(Catalog.Size)}");
            await client.GetByteArrayAsync($"/products/{random.Next(Catalog.Size)}/similar");
            if (leak && visit % 2 == 0)
            {
                await client.GetByteArrayAsync($"/products/{random.Next(Catalog.Size)}/chart");
                await client.GetByteArrayAsync($"/products/{random.Next(Catalog.Size)}/thumbnail");
            }
            int[] basket = Enumerable.Range(0, random.Next(1, 50)).Select(_ => random.Next(Catalog.Size)).ToArray();
            using var reply = await client.PostAsJsonAsync("/orders", new Order("Ada", basket));
            Interlocked.Increment(ref visits);
            await Task.Delay(pauseMs);
        }
    }
}
