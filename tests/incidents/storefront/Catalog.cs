namespace Storefront;

public sealed record Product(int Id, string Name, decimal Price, string[] Tags);

public sealed class Catalog
{
    static readonly string[] Materials = ["oak", "pine", "steel", "glass", "wool", "cork", "slate"];
    static readonly string[] Things = ["table", "chair", "lamp", "shelf", "rug"];

    readonly Dictionary<int, Product> products;
    readonly ILookup<string, Product> byMaterial;

    public Catalog(int size)
    {
        products = Enumerable.Range(1, size).Select(Make).ToDictionary(product => product.Id);
        byMaterial = products.Values.ToLookup(product => product.Tags[0]);
    }

    public event Action Changed;

    public IEnumerable<Product> All => products.Values;

    public Product Get(int id) => products.GetValueOrDefault(id) ?? throw new NotFoundException($"No product {id}");

    public List<Product> Search(string material) =>
        byMaterial[material].Take(200).OrderBy(product => product.Price).Take(10).ToList();

    public void AnnounceChange() => Changed?.Invoke();

    static Product Make(int id)
    {
        string material = Materials[id % Materials.Length], thing = Things[id % Things.Length];
        return new Product(id, $"{material} {thing} {id}", 10 + id * 37 % 400, [material, thing, $"sku-{id}"]);
    }
}
