namespace Storefront;

/// <summary>Fetches the suppliers' changed photographs every few seconds, and applies them all at once.</summary>
public sealed class CatalogSync(IServiceProvider services, Catalog catalog) : BackgroundService
{
    const int PhotoBytes = 64 * 1024;

    protected override async Task ExecuteAsync(CancellationToken stopping)
    {
        using var timer = new PeriodicTimer(TimeSpan.FromSeconds(5));
        while (await timer.WaitForNextTickAsync(stopping))
        {
            var photos = await FetchAsync(services.GetRequiredService<SupplierClient>(), stopping);
            if (photos.Count > 0)
                catalog.AnnounceChange();
        }
    }

    static async Task<List<byte[]>> FetchAsync(SupplierClient suppliers, CancellationToken stopping)
    {
        var photos = new List<byte[]>();
        for (string cursor = "start"; cursor != null;)
        {
            var page = await suppliers.GetChangesAsync(cursor, stopping);
            photos.AddRange(page.Products.Select(Decode));
            cursor = page.Next;
        }
        return photos;
    }

    static byte[] Decode(int product)
    {
        var pixels = new byte[PhotoBytes];
        Array.Fill(pixels, (byte)product);
        return pixels;
    }
}
