using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Json;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using System.Xml.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

/// <summary>An MVC service that calls itself. It has no hot loop, so its samples spread over thousands of stacks.</summary>
public sealed class Backoffice : Scenario
{
    public void Serve(int clients)
    {
        var builder = WebApplication.CreateBuilder(new[] { "--urls=http://127.0.0.1:0", "--hostBuilder:reloadConfigOnChange=false" });
        builder.Logging.ClearProviders();
        builder.Services.AddControllers().AddApplicationPart(typeof(InvoiceController).Assembly);
        var app = builder.Build();
        app.MapControllers();
        app.Start();
        var client = new HttpClient { BaseAddress = new Uri(app.Urls.First()) };
        for (int i = 0; i < clients; i++)
            Loop(() => VisitAsync(client).Wait());
    }

    private static async Task VisitAsync(HttpClient client)
    {
        for (int id = 0; id < 20; id++)
        {
            var invoice = await client.GetFromJsonAsync<Invoice>($"/invoices/{id}?customer=ada%40example.org");
            using var reply = await client.PostAsJsonAsync("/invoices", invoice);
            XDocument.Parse(await reply.EnsureSuccessStatusCode().Content.ReadAsStringAsync());
        }
    }
}

public sealed record Invoice(Guid Id, string Customer, DateTimeOffset Due, Dictionary<string, decimal> Lines);

[ApiController, Route("invoices")]
public sealed class InvoiceController : ControllerBase
{
    [HttpGet("{id:int}")]
    public Invoice Get(int id, [FromQuery] string customer) =>
        new(Guid.NewGuid(), Regex.Replace(customer, "@.*", ""), DateTimeOffset.UtcNow.AddDays(id),
            Enumerable.Range(0, 2 + id % 5).ToDictionary(line => $"item {line}", line => line * 9.99m));

    [HttpPost]
    public ContentResult Post(Invoice invoice) => Content(
        new XElement("invoice", new XAttribute("due", invoice.Due),
            invoice.Lines.OrderBy(line => line.Value).Select(line => new XElement("line", line.Key))).ToString());
}
