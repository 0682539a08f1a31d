#include "daemon/profile/idle.h"

#include "base/error.h"
#include "base/text.h"
#include "daemon/profile/merge.h"

#include <string.h>

/* Beginnings of names. In these, threads of .NET and of ASP.NET Core wait for work, or for the end. */
static const char *const LOOPS[] = {
    "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Infrastructure.Heartbeat.TimerLoop",
    "Microsoft.AspNetCore.Builder.WebApplication.Run",
    "Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.",
    "Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.TryDequeue",
    "System.Diagnostics.Tracing.CounterGroup.PollForValues",
    "System.IO.FileSystemWatcher.",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop",
    "System.Threading.PortableThreadPool.GateThread.",
    "System.Threading.PortableThreadPool.WaitThread.",
    "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart",
    "System.Threading.TimerQueue.TimerThread",
    NULL,
};

/* What lies between such a loop and the kernel. */
static const char *const WAITS[] = {
    "Interop.Sys.",
    "System.Runtime.CompilerServices.TaskAwaiter",
    "System.Threading.Condition.Wait",
    "System.Threading.LowLevel",
    "System.Threading.ManualResetEventSlim.Wait",
    "System.Threading.Monitor.",
    "System.Threading.Tasks.Task.InternalWait",
    "System.Threading.Tasks.Task.SpinThenBlockingWait",
    "System.Threading.Thread.Sleep",
    "System.Threading.WaitHandle.",
    "System.Threading.WaitSubsystem.",
    "[",
    NULL,
};

/* <Main> is the compiler's entry point for an async Main, and does nothing but wait for it. */
static bool waits_for_work(const struct profile *profile, const struct profile_stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) {
        const char *name = profile_frame_name(profile, stack->frames[i]);
        if (!text_starts_with_any(name, WAITS))
            return text_starts_with_any(name, LOOPS) || text_ends_with(name, ".<Main>");
    }
    return false;
}

static bool is_idle(const struct profile *profile, const struct profile_stack *stack) {
    if (profile_get_type(profile) == PROFILE_WALL)
        return waits_for_work(profile, stack);
    return stack->depth > 0 &&
           strcmp(profile_frame_name(profile, stack->frames[stack->depth - 1]), PROFILE_FRAME_IDLE) == 0;
}

const char *profile_idle_text(const struct profile *profile) {
    return profile_get_type(profile) == PROFILE_WALL
               ? "threads of .NET that wait for work; a flame graph has them"
               : "idle connections and timers' loops; --focus '" PROFILE_FRAME_IDLE "' lists them";
}

int64_t profile_idle_value(const struct profile *profile) {
    bool may_idle = profile_get_type(profile) == PROFILE_AWAIT || profile_get_type(profile) == PROFILE_WALL;
    int64_t value = 0;
    for (size_t i = 0; i < profile_stack_count(profile) && may_idle; i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        if (is_idle(profile, &stack) && __builtin_add_overflow(value, stack.value, &value))
            return INT64_MAX;
    }
    return value;
}

static bool is_busy(const struct profile_stack *stack, const void *profile) {
    return !is_idle(profile, stack);
}

int profile_without_idle(const struct profile *profile, struct profile **rest, struct error *err) {
    *rest = NULL;
    int64_t idle = profile != NULL ? profile_idle_value(profile) : 0;
    if (idle == 0)
        return 0;
    if (idle == profile_total_value(profile) &&
        (profile_get_type(profile) == PROFILE_AWAIT || profile_get_info(profile)->filtered_out > 0))
        return 0;
    *rest = profile_new(profile_get_type(profile), PROFILE_NO_LIMIT);
    if (*rest != NULL && profile_merge_chosen(*rest, profile, is_busy, profile, err) == 0)
        return 0;
    profile_free(*rest);
    *rest = NULL;
    return error_out_of_memory(err);
}
