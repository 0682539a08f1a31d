namespace Storefront;

[ApiController, Route("products")]
public sealed class ProductsController(Catalog catalog) : ControllerBase
{
    [HttpGet]
    public IEnumerable<Product> Search(string q) => catalog.Search(q);

    [HttpGet("{id:int}")]
    public async Task<ProductPage> Get(int id, [FromServices] ProductPages pages) => await pages.BuildAsync(id);

    [HttpGet("{id:int}/offers")]
    public async Task<IEnumerable<decimal>> Offers(int id, [FromServices] SupplierClient suppliers) =>
        (await suppliers.GetPricesAsync(catalog.Get(id))).Order().Take(3);

    [HttpGet("{id:int}/shipping")]
    public decimal Shipping(int id, [FromServices] ShippingClient shipping) => shipping.Quote(catalog.Get(id));

    [HttpGet("{id:int}/thumbnail")]
    public IActionResult Thumbnail(int id, string format, [FromServices] Thumbnails thumbnails) =>
        thumbnails.Render(catalog.Get(id), format) is { } image ? File(image, "image/png") : Redirect("/blank.png");

    [HttpGet("{id:int}/manual")]
    public IActionResult Manual(int id, [FromServices] Manuals manuals) => Ok(manuals.FirstPage(catalog.Get(id)));

    [HttpGet("feed")]
    public IActionResult Feed([FromServices] ProductFeed feed) => Ok(feed.Publish());
}

[ApiController, Route("orders")]
public sealed class OrdersController(Checkout checkout) : ControllerBase
{
    [HttpPost]
    public async Task<Receipt> Place(Order order) => await checkout.PlaceAsync(order);
}

[ApiController, Route("customers/{id:int}")]
public sealed class CustomersController : ControllerBase
{
    [HttpGet("orders")]
    public async Task<IActionResult> Orders(int id, [FromServices] OrderArchive archive) =>
        Ok(await archive.GetHistoryAsync(id));

    [HttpPost("sessions")]
    public IActionResult SignIn(int id, [FromServices] Passwords passwords) => Ok(passwords.Hash(id, "correct horse"));

    [HttpPost("gifts/{to:int}")]
    public IActionResult Give(int id, int to, [FromServices] Wallets wallets) => Ok(wallets.Transfer(id, to, 5));

    [HttpPost("coupons/{code}")]
    public async Task<IActionResult> Redeem(int id, string code, [FromServices] Coupons coupons) =>
        await coupons.RedeemAsync(id, code) ? Ok() : BadRequest();
}
