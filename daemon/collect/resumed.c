#include "daemon/collect/resumed.h"

#include "base/text.h"

#include <string.h>

bool resume_is_dispatcher(const char *frame_name) {
    return text_starts_with(frame_name, "System.Runtime.CompilerServices.AsyncHelpers.RuntimeAsyncTask<") &&
           text_ends_with(frame_name, "DispatchContinuations");
}

enum resume_part resume_part_of(const char *frame_name) {
    if (text_starts_with(frame_name, "System.Threading.ExecutionContext.Run") ||
        text_starts_with(frame_name, "IL_STUB_AsyncResume"))
        return RESUME_CONTEXT;
    if (resume_is_dispatcher(frame_name))
        return RESUME_BOX;
    bool is_box = text_starts_with(frame_name, "System.Runtime.CompilerServices.") &&
                  strstr(frame_name, "StateMachineBox") != NULL;
    return is_box && (text_ends_with(frame_name, ".MoveNext") ||
                      text_ends_with(frame_name, ".ExecutionContextCallback") ||
                      text_ends_with(frame_name, ".ExecuteFromThreadPool") || text_ends_with(frame_name, ".Execute"))
               ? RESUME_BOX
               : RESUME_NONE;
}
