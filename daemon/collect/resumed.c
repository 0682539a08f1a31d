#include "daemon/collect/resumed.h"

#include "base/text.h"

#include <string.h>

enum resume_part resume_part_of(const char *frame_name) {
    if (text_starts_with(frame_name, "System.Threading.ExecutionContext.Run"))
        return RESUME_CONTEXT;
    bool is_box = text_starts_with(frame_name, "System.Runtime.CompilerServices.") &&
                  strstr(frame_name, "StateMachineBox") != NULL;
    return is_box && (text_ends_with(frame_name, ".MoveNext") ||
                      text_ends_with(frame_name, ".ExecutionContextCallback") ||
                      text_ends_with(frame_name, ".ExecuteFromThreadPool") || text_ends_with(frame_name, ".Execute"))
               ? RESUME_BOX
               : RESUME_NONE;
}
