namespace Storefront;

public sealed class InventoryClient(HttpClient http)
{
    public async Task<int> CountAsync(Product product)
    {
        using var response = await http.GetAsync($"/stock/{product.Id}"); // slow-dependency: InventoryClient.CountAsync
        response.EnsureSuccessStatusCode();
        return await response.Content.ReadFromJsonAsync<int>();
    }
}

public sealed record Changes(int[] Products, string Next);

public sealed class SupplierClient(HttpClient http)
{
    public Task<Changes> GetChangesAsync(string cursor, CancellationToken stopping) =>
        http.GetFromJsonAsync<Changes>($"/changes/{cursor}", stopping);

    public async Task<List<decimal>> GetPricesAsync(Product product) =>
        ParsePrices(await http.GetFromJsonAsync<string[]>($"/prices/{product.Id}"), product.Price);

    static List<decimal> ParsePrices(string[] texts, decimal listPrice)
    {
        var prices = new List<decimal>();
        foreach (string text in texts)
        {
            try
            {
                prices.Add(decimal.Parse(text, CultureInfo.InvariantCulture)); // exceptions-swallowed: SupplierClient.ParsePrices
            }
            catch (FormatException)
            {
                prices.Add(listPrice);
            }
        }
        return prices;
    }
}

public sealed class ShippingClient(HttpClient http)
{
    public decimal Quote(Product product)
    {
        decimal rate = GetRateAsync(product.Id % 9).Result; // starvation-result: ShippingClient.Quote
        return product.Price > 300 ? 0 : Math.Round(rate * 1.2m, 2);
    }

    async Task<decimal> GetRateAsync(int zone) => await http.GetFromJsonAsync<decimal>($"/rates/{zone}");
}

public sealed class PaymentClient(HttpClient http)
{
    public async Task<string> ChargeAsync(int customer, decimal amount)
    {
        var charge = JsonContent.Create(new { customer, amount });
        await charge.LoadIntoBufferAsync();
        using var response = await http.PostAsync("/charges", charge); // stuck-dependency: PaymentClient.ChargeAsync
        response.EnsureSuccessStatusCode();
        return await response.Content.ReadFromJsonAsync<string>();
    }
}

public sealed class OrderArchive(HttpClient http, Settings settings)
{
    public async Task<List<string>> GetHistoryAsync(int customer)
    {
        int[] orders = await http.GetFromJsonAsync<int[]>($"/history/{customer}");
        if (settings.IsOn("order-tracking"))
            return await TrackAsync(orders);
        return orders.Select(order => $"Order {order}").ToList();
    }

    async Task<List<string>> TrackAsync(int[] orders)
    {
        var lines = new List<string>();
        foreach (int order in orders)
        {
            string state = await http.GetStringAsync($"/tracking/{order}"); // slow-call-per-row: OrderArchive.TrackAsync
            lines.Add($"Order {order}: {state}");
        }
        return lines;
    }
}
