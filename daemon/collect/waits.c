#include "daemon/collect/waits.h"

#include "base/macros.h"
#include "daemon/collect/poll.h"

#include <string.h>

/* Beginnings of names. Small methods are inlined into their callers, so a wait has several. */
static const char *const WAITING_METHODS[] = {
    "Interop.Sys.Accept",
    "Interop.Sys.LowLevelFutex_Wait",
    "Interop.Sys.LowLevelMonitor_",
    "Interop.Sys.Poll",
    "Interop.Sys.Read",
    "Interop.Sys.WaitForSocketEvents",
    "Interop.Sys.WaitPid",
    "System.ConsolePal.Read",
    "System.GC.WaitForPendingFinalizers",
    "System.IO.Pipes.PipeStream.ReadCore",
    "System.IO.StdInReader.ReadStdin",
    "System.Net.Sockets.SocketAsyncEngine.EventLoop",
    "System.Net.Sockets.SocketPal.SysRead",
    "System.Net.Sockets.SocketPal.TryCompleteAccept",
    "System.Threading.Condition.Wait",
    "System.Threading.Lock.TryEnterSlow",
    "System.Threading.LowLevelFutex.Wait",
    "System.Threading.LowLevelLifoSemaphore.Block",
    "System.Threading.LowLevelLifoSemaphore.Wait",
    "System.Threading.LowLevelMonitor.Wait",
    "System.Threading.LowLevelThreadBlocker.TimedWait",
    "System.Threading.LowLevelThreadBlocker.Wait",
    "System.Threading.ManualResetEventSlim.Wait",
    "System.Threading.Monitor.Enter_Slowpath",
    "System.Threading.Monitor.ObjWait",
    "System.Threading.Monitor.Wait",
    "System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart",
    "System.Threading.SemaphoreSlim.WaitUntilCountOrTimeout",
    "System.Threading.Thread.Join",
    "System.Threading.Thread.Sleep",
    "System.Threading.WaitHandle.Wait",
    "System.Threading.WaitSubsystem.SignalAndWait",
    "System.Threading.WaitSubsystem.Sleep",
    "System.Threading.WaitSubsystem.ThreadWaitInfo.Sleep",
    "System.Threading.WaitSubsystem.ThreadWaitInfo.Wait",
    "System.Threading.WaitSubsystem.WaitableObject.Wait",
    NULL,
};

/* Many waits spin first. Whether a spin is a wait depends on its caller. */
static const char *const SPINNING_METHODS[] = {
    "System.Threading.Backoff.",        "System.Threading.LowLevelSpinWaiter.",
    "System.Threading.SpinWait.",       "System.Threading.Thread.LongSpinWait",
    "System.Threading.Thread.SpinWait", "System.Threading.Thread.UninterruptibleSleep0",
    "System.Threading.Thread.Yield",    NULL,
};

/* These block only under a synchronous call. Under an asynchronous one they are work. */
static const char *const RECEIVING_METHODS[] = {
    "Interop.Sys.Receive",
    "System.Net.Sockets.SocketPal.Receive",
    "System.Net.Sockets.SocketPal.SysReceive",
    NULL,
};

enum { RECEIVE_CALL_DEPTH = 10 };

void waits_strip_poll(const struct frames *frames, struct named_stack *stack) {
    named_stack_strip(stack, frames, 0, frame_is_poll);
}

static bool is_subsystem(const char *name) {
    return text_starts_with(name, "System.Threading.WaitSubsystem.") ||
           text_starts_with(name, "System.Threading.LowLevelMonitor.") ||
           text_starts_with(name, "Interop.Sys.LowLevelMonitor_");
}

void waits_strip_subsystem(const struct frames *frames, struct named_stack *stack) {
    named_stack_strip(stack, frames, 0, is_subsystem);
}

static bool receives_synchronously(const struct frames *frames, const struct named_stack *stack) {
    for (size_t i = 1; i < MIN(stack->depth, RECEIVE_CALL_DEPTH); i++) {
        const char *name = frames_facts(frames, stack->frames[i]).name;
        if (text_starts_with(name, "System.Net.Sockets.Socket.Receive"))
            return strstr(name, "Async") == NULL;
    }
    return false;
}

bool waits_is_waiting(const struct frames *frames, const struct named_stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) {
        struct frame_facts frame = frames_facts(frames, stack->frames[i]);
        const char *name = frame.name;
        bool may_be_marshalling = i == 0 && frame.kind != SYMBOL_METHOD; /* which no rundown names */
        if (!may_be_marshalling && !text_starts_with_any(name, SPINNING_METHODS))
            return text_starts_with_any(name, WAITING_METHODS) ||
                   strcmp(name, "System.Threading.WaitSubsystem.Wait") == 0 ||
                   (text_starts_with_any(name, RECEIVING_METHODS) && receives_synchronously(frames, stack));
    }
    return false;
}
