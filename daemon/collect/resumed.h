/* An async method that goes on after an `await` runs on the stack of whatever completed the task, which did not call
 * it. These tell where its own stack begins. */
#ifndef DOTPROF_COLLECT_RESUMED_H
#define DOTPROF_COLLECT_RESUMED_H

#include <stdbool.h>

#define FRAME_RESUMED "[resumed]"

enum resume_part {
    RESUME_NONE,
    RESUME_BOX,     /* the runtime's holder of a waiting method, which resumes it */
    RESUME_CONTEXT, /* can lie between the box and the method */
};

enum resume_part resume_part_of(const char *frame_name);

/* Whether it is the RESUME_BOX of methods that are compiled with runtime async. It also completes their task. */
bool resume_is_dispatcher(const char *frame_name);

#endif
