using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Logging;

namespace Apps;

internal static class Loopback
{
    /// <summary>A web server on a free port, which neither logs nor watches files. It has yet to be started.</summary>
    public static WebApplication SlimServer()
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(new[] { "--hostBuilder:reloadConfigOnChange=false" });
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        return builder.Build();
    }
}
