#include "daemon/findings/blocking.h"

#include "daemon/profile/profile.h"

/* The first that fits counts, since the earlier kinds wait by means of the later ones. */
static const struct {
    const char *text;
    const char *remedy;
    const char *methods[7]; /* beginnings of names */
} KINDS[BLOCKING_COUNT] = {
    [BLOCKING_IO] = {"on synchronous I/O",
                     "Use the call's async form, and await it.",
                     {"System.Net.Sockets.SocketAsyncContext.PerformSyncOperation", "System.Net.Sockets.Socket.Poll",
                      "System.Net.Sockets.SocketPal.Receive", "System.Net.Sockets.SocketPal.Connect",
                      "System.Diagnostics.Process.WaitForExitCore"}},
    [BLOCKING_TASK] = {"on a task, as with .Result, .Wait() or .GetResult()",
                       "Await it instead, and make its callers async too.",
                       {"System.Threading.Tasks.Task.SpinThenBlockingWait", "System.Threading.Tasks.Task.InternalWait",
                        "System.Threading.Tasks.Task.WaitAll", "System.Threading.Tasks.Task.WaitAny"}},
    [BLOCKING_LOCK] = {"on a lock",
                       "Hold the lock for less time, and never while waiting for I/O.",
                       {"System.Threading.Monitor.Enter", "System.Threading.Monitor.ReliableEnter",
                        "System.Threading.Monitor.TryEnter", "System.Threading.Lock.",
                        "System.Threading.ReaderWriterLockSlim."}},
    [BLOCKING_SEMAPHORE] = {"on SemaphoreSlim.Wait",
                            "Use await WaitAsync instead.",
                            {"System.Threading.SemaphoreSlim.WaitUntilCountOrTimeout"}},
    [BLOCKING_SLEEP] = {"in Thread.Sleep", "Use await Task.Delay instead.", {"System.Threading.Thread.Sleep"}},
    [BLOCKING_SIGNAL] = {"on an event or another thread",
                         "Wait asynchronously, as with a TaskCompletionSource or a Channel.",
                         {"System.Threading.Monitor.Wait", "System.Threading.Monitor.ObjWait",
                          "System.Threading.ManualResetEventSlim.Wait", "System.Threading.WaitHandle.Wait",
                          "System.Threading.Thread.Join"}},
    [BLOCKING_UNKNOWN] = {"in native code or on a lock",
                          "Make that call asynchronous, or give it threads of its own outside the pool.",
                          {NULL}},
};

enum blocking blocking_of(const struct placed_stack *placed) {
    size_t depth = placed->is_own ? placed->level : placed->stack.depth;
    for (enum blocking kind = 0; kind < BLOCKING_UNKNOWN; kind++)
        for (const char *const *method = KINDS[kind].methods; *method != NULL; method++)
            if (stack_has_frame(placed, depth, *method))
                return kind;
    return BLOCKING_UNKNOWN;
}

const char *blocking_text(enum blocking blocking) {
    return KINDS[blocking].text;
}

const char *blocking_remedy(enum blocking blocking) {
    return KINDS[blocking].remedy;
}

bool stack_may_be_blocked(const struct placed_stack *placed) {
    return placed->is_own &&
           (placed->level == 0 || stack_has_frame(placed, 1, "Interop.") || stack_has_frame(placed, 1, "IL_STUB"));
}

/* A request's stack can be deeper than the runtime records, and then has lost its root. */
bool stack_is_pool_work(const struct placed_stack *placed) {
    return stack_has_frame(placed, SIZE_MAX, "System.Threading.ThreadPoolWorkQueue.Dispatch") ||
           (stack_has_frame(placed, SIZE_MAX, PROFILE_FRAME_TRUNCATED) &&
            stack_has_frame(placed, SIZE_MAX, "Microsoft.AspNetCore."));
}
