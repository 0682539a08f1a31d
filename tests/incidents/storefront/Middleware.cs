using System.Text.RegularExpressions;

namespace Storefront;

public sealed class NotFoundException(string message) : Exception(message);

public sealed class ErrorMiddleware(RequestDelegate next)
{
    public async Task InvokeAsync(HttpContext context)
    {
        try
        {
            await next(context);
        }
        catch (Exception error) when (!context.Response.HasStarted)
        {
            context.Response.StatusCode = error is NotFoundException ? 404 : 500;
            await context.Response.WriteAsJsonAsync(new { error = error.Message });
        }
    }
}

/// <summary>Notes which advertisement brought the visitor.</summary>
public sealed class CampaignMiddleware(RequestDelegate next)
{
    static readonly Regex Words = new(@"^([a-z0-9]+-?)*$");

    public async Task InvokeAsync(HttpContext context)
    {
        string campaign = context.Request.Query["campaign"];
        if (campaign != null && Words.IsMatch(campaign)) // cpu-regex: CampaignMiddleware.InvokeAsync
            context.Response.Headers["X-Campaign"] = campaign;
        await next(context);
    }
}

public sealed class AuditMiddleware(RequestDelegate next, AuditTrail trail)
{
    public async Task InvokeAsync(HttpContext context)
    {
        trail.Append(context.Request.Method, context.Request.Path);
        await next(context);
    }
}
