namespace Storefront;

public sealed record Order(int Customer, int[] Products, string Country);

public sealed record Receipt(string Payment, decimal Total);

public sealed class Checkout(Catalog catalog, Taxes taxes, PaymentClient payments)
{
    const int Attempts = 4;

    public async Task<Receipt> PlaceAsync(Order order)
    {
        decimal total = await RetryAsync(() => TotalAsync(order));
        return new Receipt(await payments.ChargeAsync(order.Customer, total), total);
    }

    async Task<decimal> TotalAsync(Order order)
    {
        decimal total = 0;
        foreach (int id in order.Products)
            total += await taxes.GrossAsync(catalog.Get(id), order.Country);
        return total;
    }

    static async Task<T> RetryAsync<T>(Func<Task<T>> step)
    {
        for (int attempt = 1; ; attempt++)
        {
            try
            {
                return await step();
            }
            catch (Exception) when (attempt < Attempts)
            {
                await Task.Delay(2);
            }
        }
    }
}

public sealed class Taxes
{
    static readonly Dictionary<string, decimal> Rates = new() { ["DE"] = 0.19m, ["FR"] = 0.2m, ["NL"] = 0.21m };

    public async Task<decimal> GrossAsync(Product product, string country) =>
        product.Price * (1 + await RateAsync(product, country));

    static async Task<decimal> RateAsync(Product product, string country)
    {
        await Task.Yield();
        decimal standard = Rates[country]; // exceptions-rethrown: Taxes.RateAsync
        return product.Tags.Contains("wool") ? standard / 2 : standard;
    }
}
