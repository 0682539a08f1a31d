using System;
using System.Collections.Concurrent;
using System.Data.Common;
using System.Diagnostics;
using System.Linq;
using System.Net.Http;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>A service that waits for another service and for PostgreSQL, and times those awaits itself.</summary>
public sealed class Gateway : Scenario
{
    private readonly ConcurrentDictionary<string, long> waited = new();
    private HttpClient client;
    private DbDataSource database;

    /// <summary>In nanoseconds since the last call, by the name in the await's comment.</summary>
    public long Waited(string name) => waited.TryRemove(name, out long sum) ? sum : 0;

    /// <summary>Serves as the other service. Returns its URL.</summary>
    public string ServeBackend() =>
        Start(server => server.MapGet("/wait/{milliseconds}", (int milliseconds) => Task.Delay(milliseconds)));

    public string Serve(string backend)
    {
        client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(backend) };
        return Start(server =>
        {
            server.MapGet("/quotes/{id}", Quote);
            server.MapGet("/orders/{id}", Order);
            server.MapGet("/health", () => "ok");
        });
    }

    public void UseNpgsql(string assembly, string connectionString)
    {
        Type factory = Assembly.LoadFrom(assembly).GetType("Npgsql.NpgsqlFactory", throwOnError: true);
        database = ((DbProviderFactory)factory.GetField("Instance").GetValue(null)).CreateDataSource(connectionString);
    }

    private async Task<string> Quote(int id)
    {
        long start = Stopwatch.GetTimestamp();
        string price = await client.GetStringAsync("/wait/75"); // price
        start = Count("price", start);
        string stock = await client.GetStringAsync("/wait/25"); // stock
        Count("stock", start);
        return price + stock;
    }

    private async Task<string> Order(int id)
    {
        await using DbCommand slow = database.CreateCommand("select pg_sleep(0.075)::text");
        await using DbCommand quick = database.CreateCommand("select pg_sleep(0.025)::text");
        long start = Stopwatch.GetTimestamp();
        object order = await slow.ExecuteScalarAsync(); // order
        start = Count("order", start);
        object items = await quick.ExecuteScalarAsync(); // items
        Count("items", start);
        return $"{order}{items}";
    }

    private long Count(string name, long start)
    {
        long nanoseconds = Stopwatch.GetElapsedTime(start).Ticks * 100;
        waited.AddOrUpdate(name, nanoseconds, (_, sum) => sum + nanoseconds);
        return Stopwatch.GetTimestamp();
    }

    private static string Start(Action<WebApplication> map)
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Services.AddHostedService<Janitor>();
        WebApplication server = builder.Build();
        map(server);
        server.Start();
        return server.Urls.First();
    }

    private sealed class Janitor : BackgroundService
    {
        protected override async Task ExecuteAsync(CancellationToken stopping)
        {
            while (true)
                await Task.Delay(100, stopping);
        }
    }
}
