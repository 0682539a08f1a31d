using System;
using System.Collections.Generic;
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Yarp.ReverseProxy.Configuration;

// YARP with one route, to the URL that is given. It prints its own.
var builder = WebApplication.CreateSlimBuilder(["--hostBuilder:reloadConfigOnChange=false", "--urls", "http://127.0.0.1:0"]);
builder.Logging.ClearProviders();
var destinations = new Dictionary<string, DestinationConfig> { ["only"] = new() { Address = args[0] } };
builder.Services.AddReverseProxy().LoadFromMemory(
    [new RouteConfig { RouteId = "all", ClusterId = "back", Match = new() { Path = "{**rest}" } }],
    [new ClusterConfig { ClusterId = "back", Destinations = destinations }]);
var app = builder.Build();
app.MapReverseProxy();
await app.StartAsync();
Console.WriteLine(app.Urls.First());
await app.WaitForShutdownAsync();
