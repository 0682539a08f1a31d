namespace Fulfilment;

public static class Parcels
{
    public static long[] Scan(long job, int count)
    {
        var barcodes = new long[count];
        for (int i = 0; i < count; i++)
            barcodes[i] = job * 1_000_000 + i * 7919L % 999_983;
        return barcodes;
    }

    /// <summary>A parcel may have been scanned twice.</summary>
    public static int CountDistinct(long[] barcodes)
    {
        int distinct = 0;
        for (int i = 0; i < barcodes.Length; i++)
        {
            int first = 0;
            while (barcodes[first] != barcodes[i]) first++; // cpu-quadratic: Parcels.CountDistinct
            if (first == i)
                distinct++;
        }
        return distinct;
    }
}

public sealed class Depots(int addresses)
{
    sealed record Address(string Street, string Depot);

    readonly Dictionary<int, Address> byPostcode = Enumerable.Range(0, addresses)
        .ToDictionary(code => code, code => new Address($"{code} High Street", $"depot {code % 12}"));

    public string Nearest(string postcode) => byPostcode[int.Parse(postcode) % byPostcode.Count].Depot;
}
