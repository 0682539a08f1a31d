/* What is said of methods that are compiled with runtime async, where they cannot be seen. */
#ifndef DOTPROF_PROFILE_RUNTIME_ASYNC_H
#define DOTPROF_PROFILE_RUNTIME_ASYNC_H

#define PROFILE_FRAME_RUNTIME_ASYNC "[runtime async]"

#define RUNTIME_ASYNC_PENDING_NOTE                                                                              \
    PROFILE_FRAME_RUNTIME_ASYNC " stands for one or more methods that are compiled with runtime async, as the " \
                                "framework's are and yours may be. A heap dump does not name them."

#define RUNTIME_ASYNC_AWAIT_NOTE                                                                                 \
    "Awaits in methods that are compiled with runtime async are not seen. The framework's are, so a stack ends " \
    "where your code calls it. If yours are too, their waits are missing: build without runtime-async=on to see them."

#endif
