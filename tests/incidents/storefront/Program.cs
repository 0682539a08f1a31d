global using Microsoft.AspNetCore.Builder;
global using Microsoft.AspNetCore.Http;
global using Microsoft.AspNetCore.Mvc;
global using Microsoft.Extensions.Caching.Memory;
global using Microsoft.Extensions.DependencyInjection;
global using Microsoft.Extensions.Hosting;
global using Microsoft.Extensions.Logging;

namespace Storefront;

/// <summary>A web shop. Its argument is the settings file, and it prints its address once it listens.</summary>
public static class Program
{
    public static async Task Main(string[] args)
    {
        using var shutdown = Shutdown.Within(TimeSpan.FromSeconds(3));
        var builder = WebApplication.CreateBuilder(["--hostBuilder:reloadConfigOnChange=false", "--urls=http://127.0.0.1:0"]);
        builder.Logging.SetMinimumLevel(LogLevel.Warning);
        AddServices(builder.Services, new Settings(args[0]));

        var app = builder.Build();
        app.UseMiddleware<ErrorMiddleware>();
        app.UseMiddleware<CampaignMiddleware>();
        app.UseMiddleware<AuditMiddleware>();
        app.MapControllers();
        app.MapGet("/health", () => "ok");

        await app.StartAsync();
        Console.WriteLine(app.Urls.First());
        await app.WaitForShutdownAsync();
    }

    static void AddServices(IServiceCollection services, Settings settings)
    {
        services.AddControllers();
        services.AddMemoryCache();
        services.AddSingleton(settings);
        services.AddSingleton(new Catalog(settings.Number("catalog-size", 5000)));
        services.AddSingleton<AuditTrail>().AddSingleton<Coupons>().AddSingleton<Manuals>().AddSingleton<Wallets>();
        services.AddSingleton<Thumbnails>().AddSingleton<ProductFeed>().AddSingleton<Passwords>();
        services.AddScoped<ProductPages>().AddScoped<PriceBanner>().AddScoped<Checkout>().AddScoped<Taxes>();
        services.AddHostedService<CatalogSync>();

        AddClient<InventoryClient>("inventory");
        AddClient<SupplierClient>("suppliers");
        AddClient<ShippingClient>("shipping");
        AddClient<OrderArchive>("orders");
        AddClient<PaymentClient>("payments").ConfigureHttpClient(http => http.Timeout = Timeout.InfiniteTimeSpan);

        IHttpClientBuilder AddClient<T>(string dependency) where T : class =>
            services.AddHttpClient<T>(http => http.BaseAddress = settings.Address(dependency));
    }
}
