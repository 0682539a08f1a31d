#include "daemon/heap/summary.h"

#include "daemon/heap/awaits.h"
#include "daemon/heap/retention.h"
#include "daemon/symbols/csharp_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct type_sums {
    int64_t objects;
    int64_t bytes;
};

static int start_profile(struct profile **profile, enum profile_type type, const struct heap_origin *origin,
                         struct error *err) {
    *profile = profile_new(type, PROFILE_NO_LIMIT);
    if (*profile == NULL)
        return error_out_of_memory(err);
    profile_edit_info(*profile)->start_ns = origin->taken_ns;
    char pid[16] = "";
    if (origin->pid > 0)
        snprintf(pid, sizeof pid, "%d", origin->pid);
    if (profile_set_label(*profile, "service", origin->service, err) < 0 ||
        profile_set_label(*profile, "pid", pid, err) < 0)
        return err->code;
    return profile_set_label(*profile, "runtime", origin->runtime, err);
}

/* A nested type whose classes are not known has their type arguments before its own. Without its arity it shows
 * them all, so that an async call's box says whose it is. Returns false if there is no name. */
static bool spell_type(const char *type, char spelled[CSHARP_NAME_MAX]) {
    size_t name_length = strcspn(type, ".+[`");
    const char *arguments = type + name_length + strspn(type + name_length, "`0123456789");
    if (type[name_length] != '`' || *arguments != '[')
        return csharp_type_name(type, spelled) > 0;
    char without_arity[4 * CSHARP_NAME_MAX];
    snprintf(without_arity, sizeof without_arity, "%.*s%s", (int)name_length, type, arguments);
    return csharp_type_name(without_arity, spelled) > 0;
}

/* Fills the profile of types, and `frames` with each type's frame in the profile of holders. */
static bool add_types(struct heap_summary *summary, const struct heap_graph *graph, uint32_t *frames) {
    struct type_sums *sums = calloc(graph->names.count, sizeof *sums);
    bool has_memory = sums != NULL;
    for (uint32_t object = 0; has_memory && object < graph->object_count; object++) {
        sums[graph->types[object]].objects++;
        sums[graph->types[object]].bytes += (int64_t)heap_graph_size(graph, object);
    }
    for (uint32_t type = 0; has_memory && type < graph->names.count; type++) {
        if (sums[type].objects == 0)
            continue;
        char spelled[CSHARP_NAME_MAX];
        bool has_name = type != 0 && spell_type(heap_graph_name(graph, type), spelled);
        const char *name = has_name ? spelled : PROFILE_FRAME_UNKNOWN;
        uint32_t frame = profile_frame(summary->types, name, NULL);
        profile_add(summary->types, &frame, 1, sums[type].objects, sums[type].bytes);
        frames[type] = profile_frame(summary->profile, name, NULL);
        has_memory = frame != FRAME_OVERFLOW && frames[type] != FRAME_OVERFLOW;
    }
    free(sums);
    return has_memory && profile_get_info(summary->types)->stacks_overflowed == 0;
}

static int note_unnamed(struct profile *profile, const struct heap_graph *graph, struct error *err) {
    static const char NOTE[] =
        "Some objects are of " HEAP_UNKNOWN_TYPE ": while another tool listens for types, the runtime "
        "names each only once. Stop that tool, and take the snapshot again.";
    return heap_graph_count_unnamed(graph) > 0 ? profile_add_note(profile, NOTE, err) : 0;
}

static int find_holders(struct heap_summary *summary, const struct heap_graph *graph, struct error *err) {
    if (start_profile(&summary->profile, PROFILE_HOLDERS, &graph->origin, err) < 0 ||
        start_profile(&summary->types, PROFILE_HOLDERS, &graph->origin, err) < 0)
        return err->code;
    uint32_t *frames = calloc(graph->names.count, sizeof *frames);
    int rc = frames != NULL && add_types(summary, graph, frames)
                 ? heap_add_retention(summary->profile, graph, frames, err)
                 : error_out_of_memory(err);
    free(frames);
    return rc;
}

static int find_awaits(struct heap_summary *summary, const struct heap_graph *graph, struct error *err) {
    int rc = start_profile(&summary->profile, PROFILE_PENDING, &graph->origin, err);
    return rc < 0 ? rc : heap_add_awaits(summary->profile, graph, err);
}

int heap_summary_open(struct heap_summary *summary, const struct heap_graph *graph, enum heap_view view,
                      struct error *err) {
    *summary = (struct heap_summary){.origin = graph->origin};
    int rc = view == HEAP_VIEW_HOLDERS ? find_holders(summary, graph, err) : find_awaits(summary, graph, err);
    return rc < 0 ? rc : note_unnamed(summary->profile, graph, err);
}

void heap_summary_close(struct heap_summary *summary) {
    profile_free(summary->profile);
    profile_free(summary->types);
    *summary = (struct heap_summary){0};
}
