using System.Text;

namespace Storefront;

/// <summary>Draws outside the managed heap, as an imaging library does.</summary>
public sealed class Thumbnails
{
    const int CanvasBytes = 160 * 160 * 4;

    public unsafe byte[] Render(Product product, string format)
    {
        nint pixels = Marshal.AllocHGlobal(CanvasBytes);
        var canvas = new Span<byte>((void*)pixels, CanvasBytes);
        canvas.Fill((byte)product.Id); // native-leak-buffer: Thumbnails.Render
        if (format is not ("png" or "jpeg"))
            return null;
        byte[] encoded = canvas[..600].ToArray();
        Marshal.FreeHGlobal(pixels);
        return encoded;
    }
}

/// <summary>Keeps the manuals that were asked for, up to a limit.</summary>
public sealed class Manuals
{
    const int ManualBytes = 80_000;

    readonly MemoryCache cache = new(new MemoryCacheOptions { SizeLimit = 100_000_000 });

    public string FirstPage(Product product)
    {
        byte[] manual = cache.GetOrCreate(product.Id, entry =>
        {
            entry.Size = ManualBytes;
            return Typeset(product);
        });
        return Encoding.ASCII.GetString(manual, 0, 200);
    }

    static byte[] Typeset(Product product)
    {
        var manual = new byte[ManualBytes];
        Array.Fill(manual, (byte)' ');
        Encoding.ASCII.GetBytes(product.Name, manual);
        return manual;
    }
}

/// <summary>The list of products that price comparison sites fetch.</summary>
public sealed class ProductFeed(Catalog catalog, Settings settings)
{
    public int Publish()
    {
        var buffer = new byte[settings.Number("feed-buffer-kb", 16) * 1024]; // gc-large-buffers: ProductFeed.Publish
        int length = 0;
        foreach (var product in catalog.All.Take(100))
            length += Encoding.UTF8.GetBytes($"{product.Id};{product.Name};{product.Price}\n", buffer.AsSpan(length));
        return length;
    }
}
