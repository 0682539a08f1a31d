#nullable enable
using System;
using System.Linq;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Shop;

public static class Program
{
    public static Task Main(string[] args) => args switch
    {
        ["load", .. var rest] => Shoppers.RunAsync(rest),
        ["rush", var url, var seconds] => Shoppers.RushAsync(url, int.Parse(seconds)),
        _ => ServeAsync(args),
    };

    static async Task ServeAsync(string[] args)
    {
        var builder = WebApplication.CreateSlimBuilder(["--hostBuilder:reloadConfigOnChange=false", .. args]);
        builder.Logging.SetMinimumLevel(LogLevel.Warning);
        var app = builder.Build();

        var catalog = new Catalog();
        var visits = new VisitLog();
        var thumbnails = new Thumbnails();
        var checkout = new Checkout(catalog, new Inventory());

        app.MapGet("/search", (string q) => catalog.Search(q));
        app.MapGet("/products/{id}", (int id) =>
            catalog.Find(id) is { } product ? Results.Ok(visits.Remember(product)) : Results.NotFound());
        app.MapGet("/products/{id}/similar", (int id) =>
            catalog.Find(id) is { } product ? Results.Ok(catalog.Recommend(product)) : Results.NotFound());
        app.MapGet("/products/{id}/chart", (int id) =>
            catalog.Find(id) is { } product ? Results.Text(PriceChart.Show(product)) : Results.NotFound());
        app.MapGet("/products/{id}/thumbnail", (int id) =>
            catalog.Find(id) is { } product ? Results.Text(thumbnails.Draw(product)) : Results.NotFound());
        app.MapGet("/products/{id}/shipping", (int id) =>
            catalog.Find(id) is { } product ? Results.Ok(Shipping.Quote(product)) : Results.NotFound());
        app.MapPost("/orders", async (Order order) =>
        {
            try
            {
                return Results.Text(await checkout.PlaceOrderAsync(order));
            }
            catch (OutOfStockException error)
            {
                return Results.Conflict(error.Message);
            }
        });

        await app.StartAsync();
        Console.WriteLine(app.Urls.First());
        await app.WaitForShutdownAsync();
    }
}
