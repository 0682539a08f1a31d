using System;
using System.Reflection;
using System.Reflection.Emit;

namespace Apps;

/// <summary>A method, a type and a thread whose names hold all that could break an output.</summary>
public sealed class OddNames : Scenario
{
    private const string Odd = "é計😀\ud800;x\n9\u001b(0\u009b\"</script><script>alert(1)</script>%s";

    /// <summary>Computes, allocates and throws under those names until Stop.</summary>
    public void Run()
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("odd"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("odd");
        TypeBuilder type = module.DefineType("Type" + Odd, TypeAttributes.Public, typeof(Exception));
        ConstructorBuilder constructor = type.DefineDefaultConstructor(MethodAttributes.Public);
        MethodBuilder method = type.DefineMethod("Method" + Odd, MethodAttributes.Public | MethodAttributes.Static);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Newobj, constructor);
        code.Emit(OpCodes.Throw);
        Action fail = type.CreateType().GetMethods(BindingFlags.Public | BindingFlags.Static)[0].CreateDelegate<Action>();
        Loop(() =>
        {
            try { fail(); }
            catch (Exception) { }
        }, "Thread" + Odd);
    }
}
