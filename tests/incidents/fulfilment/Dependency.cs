namespace Fulfilment;

/// <summary>Another service, called synchronously.</summary>
public sealed class Dependency(Settings settings, string name)
{
    static readonly JsonSerializerOptions Json = new(JsonSerializerDefaults.Web);

    readonly HttpClient http = new() { BaseAddress = settings.Address(name) };

    public T Get<T>(string path)
    {
        using var response = http.Send(new HttpRequestMessage(HttpMethod.Get, path));
        return JsonSerializer.Deserialize<T>(response.EnsureSuccessStatusCode().Content.ReadAsStream(), Json);
    }

    public bool TryPost(string path, byte[] body)
    {
        using var response = http.Send(new HttpRequestMessage(HttpMethod.Post, path) { Content = new ByteArrayContent(body) });
        return response.IsSuccessStatusCode;
    }
}
