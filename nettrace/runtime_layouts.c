/* Events and fields bear the names of the runtime's event manifest. */
#include "nettrace/runtime_layouts.h"

#include "base/macros.h"

/* clang-format off */
#define FIELD(field_name, field_type) {.name = #field_name, .type = (field_type)}
#define U8(name) FIELD(name, NETTRACE_TYPE_UINT8)
#define U16(name) FIELD(name, NETTRACE_TYPE_UINT16)
#define U32(name) FIELD(name, NETTRACE_TYPE_UINT32)
#define U64(name) FIELD(name, NETTRACE_TYPE_UINT64)
#define F64(name) FIELD(name, NETTRACE_TYPE_DOUBLE)
#define GUID(name) FIELD(name, NETTRACE_TYPE_GUID)
#define TEXT(name) FIELD(name, NETTRACE_TYPE_STRING)
#define POINTER(name) FIELD(name, RUNTIME_TYPE_POINTER)
#define WORD(name) FIELD(name, RUNTIME_TYPE_WORD)
#define HANDLE(name) FIELD(name, RUNTIME_TYPE_HANDLE)
#define INSTANCE FIELD(ClrInstanceID, RUNTIME_TYPE_INSTANCE)
#define HANDLES(name) {#name, RUNTIME_TYPE_LONG_ARRAY, 1, .members = &(const struct nettrace_field)HANDLE(Element)}
#define REST(name, entry) \
    {#name, RUNTIME_TYPE_REST, 1, \
     .members = &(const struct nettrace_field){"", NETTRACE_TYPE_OBJECT, ARRAY_LENGTH(entry), .members = (entry)}}

#define SHARED(fields) fields, ARRAY_LENGTH(fields)
#define OWN(...) SHARED(((const struct nettrace_field[]){__VA_ARGS__}))
#define RUNTIME NETTRACE_PROVIDER_RUNTIME
#define RUNDOWN NETTRACE_PROVIDER_RUNDOWN

static const struct nettrace_field method[] = {HANDLE(MethodID), HANDLE(ModuleID), HANDLE(MethodStartAddress),
    U32(MethodSize), U32(MethodToken), U32(MethodFlags), INSTANCE, U64(ReJITID)};
static const struct nettrace_field named_method[] = {HANDLE(MethodID), HANDLE(ModuleID), HANDLE(MethodStartAddress),
    U32(MethodSize), U32(MethodToken), U32(MethodFlags), TEXT(MethodNamespace), TEXT(MethodName), TEXT(MethodSignature),
    INSTANCE, U64(ReJITID)};
static const struct nettrace_field module[] = {HANDLE(ModuleID), HANDLE(AssemblyID), U32(ModuleFlags), U32(Reserved),
    TEXT(ModuleILPath), TEXT(ModuleNativePath), INSTANCE, GUID(ManagedPdbSignature), U32(ManagedPdbAge),
    TEXT(ManagedPdbBuildPath), GUID(NativePdbSignature), U32(NativePdbAge), TEXT(NativePdbBuildPath)};
static const struct nettrace_field domain_module[] = {HANDLE(ModuleID), HANDLE(AssemblyID), HANDLE(AppDomainID),
    U32(ModuleFlags), U32(Reserved), TEXT(ModuleILPath), TEXT(ModuleNativePath), INSTANCE};
static const struct nettrace_field assembly[] = {HANDLE(AssemblyID), HANDLE(AppDomainID), HANDLE(BindingID),
    U32(AssemblyFlags), TEXT(FullyQualifiedAssemblyName), INSTANCE};
static const struct nettrace_field app_domain[] = {HANDLE(AppDomainID), U32(AppDomainFlags), TEXT(AppDomainName),
    U32(AppDomainIndex), INSTANCE};
static const struct nettrace_field information[] = {INSTANCE, U16(Sku), U16(BclMajorVersion), U16(BclMinorVersion),
    U16(BclBuildNumber), U16(BclQfeNumber), U16(VMMajorVersion), U16(VMMinorVersion), U16(VMBuildNumber),
    U16(VMQfeNumber), U32(StartupFlags), U8(StartupMode), TEXT(CommandLine), GUID(ComObjectGuid), TEXT(RuntimeDllPath)};
static const struct nettrace_field checkpoint[] = {INSTANCE, TEXT(Name), U64(Timestamp)};
static const struct nettrace_field instance[] = {INSTANCE};
static const struct nettrace_field handler[] = {HANDLE(EntryEIP), HANDLE(MethodID), TEXT(MethodName), INSTANCE};
static const struct nettrace_field workers[] = {U32(ActiveWorkerThreadCount), U32(RetiredWorkerThreadCount), INSTANCE};
static const struct nettrace_field work_item[] = {POINTER(WorkID), INSTANCE};
static const struct nettrace_field thread[] = {HANDLE(ManagedThreadID), HANDLE(AppDomainID), U32(Flags),
    U32(ManagedThreadIndex), U32(OSThreadID), INSTANCE};
static const struct nettrace_field thread_start[] = {POINTER(ID), INSTANCE};
static const struct nettrace_field object_allocation[] = {POINTER(Address), POINTER(TypeID),
    U32(ObjectCountForTypeSample), U64(TotalSizeForTypeSample), INSTANCE};
static const struct nettrace_field surviving_range[] = {POINTER(RangeBase), U64(RangeLength)};
static const struct nettrace_field moved_range[] = {POINTER(OldRangeBase), POINTER(NewRangeBase), U64(RangeLength)};
static const struct nettrace_field generation_history[] = {WORD(SizeBefore), WORD(FreeListSpaceBefore),
    WORD(FreeObjSpaceBefore), WORD(SizeAfter), WORD(FreeListSpaceAfter), WORD(FreeObjSpaceAfter), WORD(In),
    WORD(PinnedSurv), WORD(NonePinnedSurv), WORD(Budget)};
static const struct nettrace_field type[] = {HANDLE(TypeID), HANDLE(ModuleID), U32(TypeNameID), U32(Flags),
    U8(CorElementType), TEXT(Name), HANDLES(TypeParameters)};

static const struct runtime_layout layouts[] = {
    {NETTRACE_PROVIDER_SAMPLER, 0, "ThreadSample", OWN(U32(Type))},
    {RUNTIME, 1, "GCStart", OWN(U32(Count), U32(Depth), U32(Reason), U32(Type), INSTANCE, U64(ClientSequenceNumber))},
    {RUNTIME, 2, "GCEnd", OWN(U32(Count), U32(Depth), INSTANCE)},
    {RUNTIME, 3, "GCRestartEEEnd", SHARED(instance)},
    {RUNTIME, 4, "GCHeapStats", OWN(U64(GenerationSize0), U64(TotalPromotedSize0), U64(GenerationSize1),
        U64(TotalPromotedSize1), U64(GenerationSize2), U64(TotalPromotedSize2), U64(GenerationSize3),
        U64(TotalPromotedSize3), U64(FinalizationPromotedSize), U64(FinalizationPromotedCount), U32(PinnedObjectCount),
        U32(SinkBlockCount), U32(GCHandleCount), INSTANCE, U64(GenerationSize4), U64(TotalPromotedSize4))},
    {RUNTIME, 5, "GCCreateSegment", OWN(HANDLE(Address), U64(Size), U32(Type), INSTANCE)},
    {RUNTIME, 6, "GCFreeSegment", OWN(HANDLE(Address), INSTANCE)},
    {RUNTIME, 7, "GCRestartEEBegin", SHARED(instance)},
    {RUNTIME, 8, "GCSuspendEEEnd", SHARED(instance)},
    {RUNTIME, 9, "GCSuspendEEBegin", OWN(U32(Reason), U32(Count), INSTANCE)},
    {RUNTIME, 10, "GCAllocationTick", OWN(U32(AllocationAmount), U32(AllocationKind), INSTANCE, U64(AllocationAmount64),
        POINTER(TypeID), TEXT(TypeName), U32(HeapIndex), POINTER(Address), U64(ObjectSize))},
    {RUNTIME, 13, "GCFinalizersEnd", OWN(U32(Count), INSTANCE)},
    {RUNTIME, 14, "GCFinalizersBegin", SHARED(instance)},
    {RUNTIME, 15, "BulkType", OWN(U32(Count), INSTANCE, REST(Values, type))},
    {RUNTIME, 20, "GCSampledObjectAllocationHigh", SHARED(object_allocation)},
    {RUNTIME, 21, "GCBulkSurvivingObjectRanges", OWN(U32(Index), U32(Count), INSTANCE, REST(Values, surviving_range))},
    {RUNTIME, 22, "GCBulkMovedObjectRanges", OWN(U32(Index), U32(Count), INSTANCE, REST(Values, moved_range))},
    {RUNTIME, 23, "GCGenerationRange", OWN(U8(Generation), POINTER(RangeStart), U64(RangeUsedLength),
        U64(RangeReservedLength), INSTANCE)},
    {RUNTIME, 29, "FinalizeObject", OWN(POINTER(TypeID), POINTER(ObjectID), INSTANCE)},
    {RUNTIME, 32, "GCSampledObjectAllocationLow", SHARED(object_allocation)},
    {RUNTIME, 33, "PinObjectAtGCTime", OWN(POINTER(HandleID), POINTER(ObjectID), U64(ObjectSize), TEXT(TypeName),
        INSTANCE)},
    {RUNTIME, 35, "GCTriggered", OWN(U32(Reason), INSTANCE)},
    {RUNTIME, 50, "ThreadPoolWorkerThreadStart", SHARED(workers)},
    {RUNTIME, 51, "ThreadPoolWorkerThreadStop", SHARED(workers)},
    {RUNTIME, 54, "ThreadPoolWorkerThreadAdjustmentSample", OWN(F64(Throughput), INSTANCE)},
    {RUNTIME, 55, "ThreadPoolWorkerThreadAdjustmentAdjustment", OWN(F64(AverageThroughput), U32(NewWorkerThreadCount),
        U32(Reason), INSTANCE)},
    {RUNTIME, 56, "ThreadPoolWorkerThreadAdjustmentStats", OWN(F64(Duration), F64(Throughput), F64(ThreadWave),
        F64(ThroughputWave), F64(ThroughputErrorEstimate), F64(AverageThroughputErrorEstimate), F64(ThroughputRatio),
        F64(Confidence), F64(NewControlSetting), U16(NewThreadWaveMagnitude), INSTANCE)},
    {RUNTIME, 57, "ThreadPoolWorkerThreadWait", SHARED(workers)},
    {RUNTIME, 58, "YieldProcessorMeasurement", OWN(INSTANCE, F64(NsPerYield), F64(EstablishedNsPerYield))},
    {RUNTIME, 59, "ThreadPoolMinMaxThreads", OWN(U16(MinWorkerThreads), U16(MaxWorkerThreads),
        U16(MinIOCompletionThreads), U16(MaxIOCompletionThreads), INSTANCE)},
    {RUNTIME, 61, "ThreadPoolEnqueue", SHARED(work_item)},
    {RUNTIME, 62, "ThreadPoolDequeue", SHARED(work_item)},
    {RUNTIME, 70, "ThreadCreating", SHARED(thread_start)},
    {RUNTIME, 71, "ThreadRunning", SHARED(thread_start)},
    {RUNTIME, 80, "ExceptionThrown", OWN(TEXT(ExceptionType), TEXT(ExceptionMessage), POINTER(ExceptionEIP),
        U32(ExceptionHRESULT), U16(ExceptionFlags), INSTANCE)},
    {RUNTIME, 81, "ContentionStart", OWN(U8(ContentionFlags), INSTANCE, POINTER(LockID), POINTER(AssociatedObjectID),
        U64(LockOwnerThreadID))},
    {RUNTIME, 85, "ThreadCreated", SHARED(thread)},
    {RUNTIME, 86, "ThreadTerminated", OWN(HANDLE(ManagedThreadID), HANDLE(AppDomainID), INSTANCE)},
    {RUNTIME, 90, "ContentionLockCreated", OWN(POINTER(LockID), POINTER(AssociatedObjectID), INSTANCE)},
    {RUNTIME, 91, "ContentionStop", OWN(U8(ContentionFlags), INSTANCE, F64(DurationNs))},
    {RUNTIME, 141, "MethodLoad", SHARED(method)},
    {RUNTIME, 142, "MethodUnload", SHARED(method)},
    {RUNTIME, 143, "MethodLoadVerbose", SHARED(named_method)},
    {RUNTIME, 144, "MethodUnloadVerbose", SHARED(named_method)},
    {RUNTIME, 145, "MethodJittingStarted", OWN(HANDLE(MethodID), HANDLE(ModuleID), U32(MethodToken), U32(MethodILSize),
        TEXT(MethodNamespace), TEXT(MethodName), TEXT(MethodSignature), INSTANCE)},
    {RUNTIME, 151, "DomainModuleLoad", SHARED(domain_module)},
    {RUNTIME, 152, "ModuleLoad", SHARED(module)},
    {RUNTIME, 153, "ModuleUnload", SHARED(module)},
    {RUNTIME, 154, "AssemblyLoad", SHARED(assembly)},
    {RUNTIME, 155, "AssemblyUnload", SHARED(assembly)},
    {RUNTIME, 156, "AppDomainLoad", SHARED(app_domain)},
    {RUNTIME, 159, "R2RGetEntryPoint", OWN(HANDLE(MethodID), TEXT(MethodNamespace), TEXT(MethodName),
        TEXT(MethodSignature), HANDLE(EntryPoint), INSTANCE)},
    {RUNTIME, 187, "RuntimeInformationStart", SHARED(information)},
    {RUNTIME, 200, "IncreaseMemoryPressure", OWN(U64(BytesAllocated), INSTANCE)},
    {RUNTIME, 201, "DecreaseMemoryPressure", OWN(U64(BytesFreed), INSTANCE)},
    {RUNTIME, 202, "GCMarkWithType", OWN(U32(HeapNum), INSTANCE, U32(Type), U64(Bytes))},
    {RUNTIME, 204, "GCPerHeapHistory", OWN(INSTANCE, WORD(FreeListAllocated), WORD(FreeListRejected),
        WORD(EndOfSegAllocated), WORD(CondemnedAllocated), WORD(PinnedAllocated), WORD(PinnedAllocatedAdvance),
        U32(RunningFreeListEfficiency), U32(CondemnReasons0), U32(CondemnReasons1), U32(CompactMechanisms),
        U32(ExpandMechanisms), U32(HeapIndex), WORD(ExtraGen0Commit), U32(Count), REST(Values, generation_history))},
    {RUNTIME, 205, "GCGlobalHeapHistory", OWN(U64(FinalYoungestDesired), U32(NumHeaps), U32(CondemnedGeneration),
        U32(Gen0ReductionCount), U32(Reason), U32(GlobalMechanisms), INSTANCE, U32(PauseMode), U32(MemoryPressure))},
    {RUNTIME, 250, "ExceptionCatchStart", SHARED(handler)},
    {RUNTIME, 251, "ExceptionCatchStop", SHARED(instance)},
    {RUNTIME, 252, "ExceptionFinallyStart", SHARED(handler)},
    {RUNTIME, 253, "ExceptionFinallyStop", SHARED(instance)},
    {RUNTIME, 254, "ExceptionFilterStart", SHARED(handler)},
    {RUNTIME, 255, "ExceptionFilterStop", SHARED(instance)},
    {RUNTIME, 256, "ExceptionThrownStop", SHARED(instance)},
    {RUNTIME, 300, "ExecutionCheckpoint", SHARED(checkpoint)},
    {RUNTIME, 301, "WaitHandleWaitStart", OWN(U8(WaitSource), POINTER(AssociatedObjectID), INSTANCE)},
    {RUNTIME, 302, "WaitHandleWaitStop", SHARED(instance)},
    {RUNTIME, 303, "AllocationSampled", OWN(U32(AllocationKind), INSTANCE, POINTER(TypeID), TEXT(TypeName),
        POINTER(Address), U64(ObjectSize), U64(SampledByteOffset))},
    {RUNDOWN, 142, "MethodDCEnd", SHARED(method)},
    {RUNDOWN, 144, "MethodDCEndVerbose", SHARED(named_method)},
    {RUNDOWN, 146, "DCEndComplete", SHARED(instance)},
    {RUNDOWN, 148, "DCEndInit", SHARED(instance)},
    {RUNDOWN, 152, "DomainModuleDCEnd", SHARED(domain_module)},
    {RUNDOWN, 154, "ModuleDCEnd", SHARED(module)},
    {RUNDOWN, 156, "AssemblyDCEnd", SHARED(assembly)},
    {RUNDOWN, 158, "AppDomainDCEnd", SHARED(app_domain)},
    {RUNDOWN, 159, "ThreadDC", SHARED(thread)},
    {RUNDOWN, 187, "RuntimeInformationDCStart", SHARED(information)},
    {RUNDOWN, 300, "ExecutionCheckpointDCEnd", SHARED(checkpoint)},
};
/* clang-format on */

const struct runtime_layout *runtime_layout_find(const struct nettrace_metadata *metadata) {
    if (metadata->provider == NETTRACE_PROVIDER_OTHER || metadata->field_count > 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(layouts); i++)
        if (layouts[i].id == metadata->id && layouts[i].provider == metadata->provider)
            return &layouts[i];
    return NULL;
}
