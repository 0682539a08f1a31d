namespace Storefront;

public sealed record ProductPage(Product Product, string Description, string Banner, string Availability);

public sealed class ProductPages(Catalog catalog, IMemoryCache cache, InventoryClient inventory, PriceBanner banner)
{
    public async Task<ProductPage> BuildAsync(int id)
    {
        var product = catalog.Get(id);
        string description = cache.GetOrCreate(id, entry =>
        {
            entry.AbsoluteExpirationRelativeToNow = TimeSpan.FromSeconds(30);
            return $"{product.Name}: {string.Join(", ", product.Tags)}";
        });
        return new ProductPage(product, description, banner.For(product), await DescribeStockAsync(product));
    }

    async Task<string> DescribeStockAsync(Product product)
    {
        int count = await inventory.CountAsync(product);
        return count > 3 ? "in stock" : $"only {count} left";
    }
}

/// <summary>One for each request. With live prices it keeps a table of them, which a change of the catalog clears.</summary>
public sealed class PriceBanner
{
    readonly decimal[] prices;

    public PriceBanner(Catalog catalog, Settings settings)
    {
        if (!settings.IsOn("live-prices"))
            return;
        prices = catalog.All.Take(5000).Select(product => product.Price).ToArray();
        catalog.Changed += () => Array.Clear(prices);
    }

    public string For(Product product) => $"Now {prices?.ElementAtOrDefault(product.Id - 1) ?? product.Price}";
}
