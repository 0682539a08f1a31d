using System;
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

/// <summary>
/// The last two steps of `dotnet publish`, by the SDK's own library and without MSBuild's start-up time.
/// Usage: Publish.dll HOST-TEMPLATE FOLDER NAME [SINGLE-FILE-FOLDER [BUNDLE-OPTIONS]]
/// </summary>
internal static class Publish
{
    private static void Main(string[] args)
    {
        string folder = args[1], name = args[2];
        HostWriter.CreateAppHost(args[0], Path.Combine(folder, name), name + ".dll");
        if (args.Length == 3)
            return;
        var files = Directory.GetFiles(folder).Select(path => new FileSpec(path, Path.GetFileName(path)));
        var options = args.Length > 4 ? Enum.Parse<BundleOptions>(args[4]) : BundleOptions.None;
        new Bundler(name, args[3], options, appAssemblyName: name).GenerateBundle(files.ToList());
    }
}
