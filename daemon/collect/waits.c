#include "daemon/collect/waits.h"

#include "base/macros.h"

#include <string.h>

/* Beginnings of names. Small methods are inlined into their callers, so a wait has several. */
static const char *const WAITING_METHODS[] = {
    "Interop.Sys.Accept",
    "Interop.Sys.LowLevelMonitor_",
    "Interop.Sys.Poll",
    "Interop.Sys.Read",
    "Interop.Sys.WaitForSocketEvents",
    "Interop.Sys.WaitPid",
    "System.GC.WaitForPendingFinalizers",
    "System.IO.StdInReader.ReadStdin",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop",
    "System.Threading.Lock.TryEnterSlow",
    "System.Threading.LowLevelLifoSemaphore.Wait",
    "System.Threading.LowLevelMonitor.Wait",
    "System.Threading.ManualResetEventSlim.Wait",
    "System.Threading.Monitor.Enter_Slowpath",
    "System.Threading.Monitor.ObjWait",
    "System.Threading.Monitor.Wait",
    "System.Threading.SemaphoreSlim.WaitUntilCountOrTimeout",
    "System.Threading.Thread.Join",
    "System.Threading.Thread.Sleep",
    "System.Threading.WaitHandle.Wait",
};

static bool is_poll(const char *name) {
    return text_starts_with(name, "System.Threading.Thread.") && strstr(name, "PollGC") != NULL;
}

void waits_strip_poll(const struct frames *frames, struct named_stack *stack) {
    named_stack_strip(stack, frames, 0, is_poll);
}

bool waits_is_waiting(const struct frames *frames, const struct named_stack *stack) {
    const char *leaf = stack->depth > 0 ? frames_facts(frames, stack->frames[0]).name : "";
    for (size_t i = 0; i < ARRAY_LENGTH(WAITING_METHODS); i++)
        if (text_starts_with(leaf, WAITING_METHODS[i]))
            return true;
    return false;
}
