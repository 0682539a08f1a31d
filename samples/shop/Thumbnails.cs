#nullable enable
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

/// <summary>A native leak: each picture is drawn outside the managed heap, and not freed.</summary>
public sealed class Thumbnails
{
    const int PictureBytes = 32 * 1024;
    const int MaxLeaked = 4_000;  // 125 MiB, so that the sample can run for ever

    readonly byte[] background = new byte[PictureBytes];
    int leaked;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public string Draw(Product product)
    {
        IntPtr pixels = Marshal.AllocHGlobal(PictureBytes);
        Marshal.Copy(background, 0, pixels, PictureBytes);
        if (Volatile.Read(ref leaked) < MaxLeaked)
            Interlocked.Increment(ref leaked);
        else
            Marshal.FreeHGlobal(pixels);
        return $"{product.Name}: {PictureBytes} bytes";
    }
}
