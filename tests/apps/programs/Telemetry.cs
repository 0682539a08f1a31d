using OpenTelemetry;
using OpenTelemetry.Metrics;
using OpenTelemetry.Trace;

/// <summary>An application's own OpenTelemetry, exporting to the console. The scenario Endpoints loads it.</summary>
public static class Telemetry
{
    private static TracerProvider traces;
    private static MeterProvider metrics;

    public static void Start()
    {
        traces = Sdk.CreateTracerProviderBuilder().AddAspNetCoreInstrumentation().AddConsoleExporter().Build();
        metrics = Sdk.CreateMeterProviderBuilder().AddAspNetCoreInstrumentation()
            .AddConsoleExporter((_, reader) =>
                reader.PeriodicExportingMetricReaderOptions.ExportIntervalMilliseconds = 500)
            .Build();
    }
}
