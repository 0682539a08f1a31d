#include "daemon/profile/window_result.h"

#include <stdlib.h>

#include "base/error.h"
#include "daemon/profile/profile.h"
#include "daemon/profile/thread_dump.h"

void window_result_note(struct window_result *result, unsigned types, const char *note) {
    struct error ignored;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if ((types & PROFILE_BIT(type)) != 0 && result->profiles[type] != NULL)
            (void)profile_add_note(result->profiles[type], note, &ignored);
}

void window_result_add_dump(struct window_result *result, enum dump_kind kind, struct thread_dump *dump) {
    if (dump != NULL && result->dump_count < WINDOW_MAX_DUMPS)
        result->dumps[result->dump_count++] = (struct window_dump){kind, dump};
    else
        thread_dump_free(dump);
}

void window_result_free(struct window_result *result) {
    if (result == NULL)
        return;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        profile_free(result->profiles[type]);
    thread_dump_free(result->threads);
    for (size_t i = 0; i < result->dump_count; i++)
        thread_dump_free(result->dumps[i].threads);
    series_set_free(&result->series);
    free(result);
}
