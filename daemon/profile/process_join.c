#include "daemon/profile/process_join.h"

#include "base/error.h"
#include "base/macros.h"
#include "daemon/profile/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int process_join_profile(struct profile *whole, const struct profile *part, const char *name, int64_t pid,
                         struct error *err) {
    char label[PROFILE_MAX_NAME_BYTES];
    snprintf(label, sizeof label, "%s%spid %" PRId64, name, name[0] != '\0' ? ", " : "", pid);
    return profile_merge_labelled(whole, part, (struct profile_label){STACK_LABEL_PROCESS, label}, err);
}

static int join_profile(struct profile **whole, const struct profile *part, const struct process_identity *process,
                        size_t limit_bytes, struct error *err) {
    if (*whole == NULL)
        *whole = profile_new(profile_get_type(part), limit_bytes);
    if (*whole == NULL)
        return error_out_of_memory(err);
    return process_join_profile(*whole, part, process->service, process->pid, err);
}

static void join_facts(struct window_result *whole, const struct window_result *part) {
    int64_t end_ns = MAX(whole->start_unix_ns + whole->duration_ns, part->start_unix_ns + part->duration_ns);
    whole->start_unix_ns = MIN(whole->start_unix_ns, part->start_unix_ns);
    whole->duration_ns = end_ns - whole->start_unix_ns;
    whole->process_exited &= part->process_exited;
    gc_summary_append(&whole->gc, &part->gc);
    memset(whole->gc.heap_bytes, 0, sizeof whole->gc.heap_bytes); /* they were not alive at one time */
}

static int join_part(struct process_join *join, struct window_result *part, struct error *err) {
    int code = 0;
    for (enum profile_type type = 0; code == 0 && type < PROFILE_TYPE_COUNT; type++)
        if (part->profiles[type] != NULL)
            code = join_profile(&join->result->profiles[type], part->profiles[type], &part->process, join->limit_bytes,
                                err);
    join_facts(join->result, part);
    window_result_free(part);
    return code;
}

/* The first part has no label until a second one comes. */
static int label_first_part(struct process_join *join, struct error *err) {
    struct window_result *first = join->result;
    struct window_result *whole = malloc(sizeof *whole);
    if (whole == NULL)
        return error_out_of_memory(err);
    *whole = (struct window_result){.start_unix_ns = first->start_unix_ns, .is_last = true, .process_exited = true};
    join->result = whole;
    return join_part(join, first, err);
}

int process_join_add(struct process_join *join, struct window_result *part, struct error *err) {
    if (join->count == 1 && label_first_part(join, err) < 0) {
        window_result_free(part);
        return err->code;
    }
    if (join->count++ > 0)
        return join_part(join, part, err);
    join->result = part;
    return 0;
}

struct window_result *process_join_finish(struct process_join *join, const struct process_identity *first) {
    struct window_result *result = join->result;
    join->result = NULL;
    if (join->count < 2)
        return result;
    result->process = *first;
    snprintf(result->process.service, sizeof result->process.service, "%.80s and %zu more process%s", first->service,
             join->count - 1, join->count > 2 ? "es" : "");
    struct error ignored;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (result->profiles[type] != NULL)
            (void)profile_set_label(result->profiles[type], "service", first->service, &ignored);
    return result;
}
