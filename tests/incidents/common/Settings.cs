namespace Common;

/// <summary>Flags, numbers and addresses from a JSON file, which may change while the program runs.</summary>
public sealed class Settings
{
    readonly string path;
    volatile Dictionary<string, JsonElement> values;

    public Settings(string path)
    {
        this.path = path;
        var version = File.GetLastWriteTimeUtc(path);
        values = Read();
        new Thread(() => Watch(version)) { IsBackground = true, Name = "settings" }.Start();
    }

    public bool IsOn(string name) => values.TryGetValue(name, out var value) && value.GetBoolean();

    public int Number(string name, int otherwise) => values.TryGetValue(name, out var value) ? value.GetInt32() : otherwise;

    public Uri Address(string dependency) => new(values[dependency + "-url"].GetString());

    Dictionary<string, JsonElement> Read() =>
        JsonSerializer.Deserialize<Dictionary<string, JsonElement>>(File.ReadAllBytes(path));

    void Watch(DateTime version)
    {
        while (true)
        {
            Thread.Sleep(1000);
            var latest = File.GetLastWriteTimeUtc(path);
            if (latest != version)
                (version, values) = (latest, Read());
        }
    }
}
