/* Stands in for the `dotnet` program, which NuGet's runtime packs lack. That too only hands its arguments on. */
int hostfxr_main(int argc, char **argv);

int main(int argc, char **argv) {
    return hostfxr_main(argc, argv);
}
