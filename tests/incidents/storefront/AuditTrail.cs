namespace Storefront;

/// <summary>Numbers every request. In strict mode each entry is stored, in order, before the request goes on.</summary>
public sealed class AuditTrail(Settings settings)
{
    readonly HttpClient http = new() { BaseAddress = settings.Address("audit") };
    readonly string[] recent = new string[256];
    readonly object gate = new();
    long sequence;

    public void Append(string method, string path)
    {
        lock (gate) // contention-audit: AuditTrail.Append
        {
            string entry = $"{++sequence} {method} {path}";
            recent[sequence % recent.Length] = entry;
            if (settings.IsOn("strict-audit"))
                Store(entry);
        }
    }

    void Store(string entry)
    {
        using var request = new HttpRequestMessage(HttpMethod.Post, "/entries") { Content = new StringContent(entry) };
        using var response = http.Send(request);
        response.EnsureSuccessStatusCode();
    }
}
