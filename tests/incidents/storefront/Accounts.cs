using System.Security.Cryptography;

namespace Storefront;

public sealed class Passwords
{
    const int Iterations = 80_000;

    public string Hash(int customer, string password) => Convert.ToHexString(
        Rfc2898DeriveBytes.Pbkdf2(password, BitConverter.GetBytes(customer), Iterations, HashAlgorithmName.SHA256, 32));
}

public sealed class Wallets
{
    sealed class Wallet
    {
        public decimal Balance = 1000;
    }

    readonly ConcurrentDictionary<int, Wallet> wallets = new();

    public decimal Transfer(int from, int to, decimal amount)
    {
        Wallet source = wallets.GetOrAdd(from, _ => new()), target = wallets.GetOrAdd(to, _ => new());
        lock (source)
        {
            FlushJournal();
            lock (target) // deadlock-transfer: Wallets.Transfer
            {
                target.Balance += amount;
                return source.Balance -= amount;
            }
        }
    }

    // Stands for a write to a disk.
    static void FlushJournal() => Thread.Sleep(10);
}

/// <summary>The coupon database takes four connections.</summary>
public sealed class Coupons
{
    readonly SemaphoreSlim connections = new(4);

    public async Task<bool> RedeemAsync(int customer, string code)
    {
        await connections.WaitAsync(); // stuck-semaphore: Coupons.RedeemAsync
        if (await HasExpiredAsync(code))
            return false;
        connections.Release();
        return customer > 0;
    }

    static async Task<bool> HasExpiredAsync(string code)
    {
        await Task.Delay(3);
        return code.StartsWith("SUMMER", StringComparison.Ordinal);
    }
}
