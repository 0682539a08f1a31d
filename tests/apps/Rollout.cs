using System;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>A service whose version 2 throws three times as often per request, computes four times as much, and fails
/// every tenth request.</summary>
public sealed class Rollout : Scenario
{
    private static readonly bool IsCanary = Assembly.GetEntryAssembly().GetName().Version.Major == 2;
    private static long sink;

    /// <summary>Returns its port.</summary>
    public int Serve()
    {
        WebApplicationBuilder builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication server = builder.Build();
        server.MapGet("/price/{id}", Quote);
        server.Map("/files/{**path}", () => "");
        server.Start();
        return new Uri(server.Urls.First()).Port;
    }

    private static IResult Quote(int id)
    {
        Price();
        if (IsCanary)
            Audit();
        return Results.StatusCode(IsCanary && id % 10 == 0 ? 503 : 200);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Price()
    {
        long value = sink;
        for (int i = 0; i < 2_000_000; i++)
            value = value * 31 + i;
        sink = value;
        try { throw new FormatException(); } catch (FormatException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Audit()
    {
        long value = sink;
        for (int i = 0; i < 6_000_000; i++)
            value = value * 31 + i;
        sink = value;
        for (int i = 0; i < 2; i++)
            try { throw new FormatException(); } catch (FormatException) { }
    }
}
