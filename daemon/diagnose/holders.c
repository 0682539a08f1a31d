#include "daemon/diagnose/holders.h"

#include "base/map.h"
#include "base/units.h"
#include "daemon/findings/ranking.h"
#include "daemon/profile/brief_name.h"
#include "daemon/snapshot/take.h"

#include <string.h>
#include <sys/resource.h>
#include <xxhash.h>

enum { BRIEF_PARTS = 20 }; /* of the threshold, which is meant for minutes and for a heap with garbage in it */

int holders_take(const struct invocation *invocation, struct heap_summary *summary, struct error *err) {
    struct invocation untimed = *invocation;
    untimed.duration_ns = 0;
    struct rlimit unconfined;
    getrlimit(RLIMIT_DATA, &unconfined);
    struct snapshot snapshot = {0};
    int code = snapshot_take(&untimed, &snapshot, err);
    if (code == 0)
        code = heap_summary_open(summary, snapshot.graph, HEAP_VIEW_HOLDERS, err);
    snapshot_close(&snapshot);
    setrlimit(RLIMIT_DATA, &unconfined);
    return code;
}

struct gainer {
    const char *name; /* borrowed from the later profile; NULL if none gained */
    int64_t bytes;
};

static const char *root_of(const struct profile *profile, struct profile_stack stack) {
    return profile_frame_name(profile, stack.frames[stack.depth - 1]);
}

/* Without `root`, the root's name; with it, the type's, or NULL for another root's stack. */
static const char *name_in(const struct profile *profile, struct profile_stack stack, const char *root) {
    if (stack.depth == 0 || (root != NULL && strcmp(root_of(profile, stack), root) != 0))
        return NULL;
    return root != NULL ? profile_frame_name(profile, stack.frames[0]) : root_of(profile, stack);
}

static void sum_by_name(const struct profile *profile, const char *root, int64_t sign, struct map *sums) {
    for (size_t i = 0; profile != NULL && i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        const char *name = name_in(profile, stack, root);
        uint64_t *sum = name != NULL ? map_insert(sums, XXH3_64bits(name, strlen(name))) : NULL;
        if (sum != NULL)
            *sum += (uint64_t)(sign * stack.value);
    }
}

/* `before` may be NULL. */
static struct gainer find_gainer(const struct profile *before, const struct profile *after, const char *root) {
    struct map sums = {0};
    sum_by_name(after, root, 1, &sums);
    sum_by_name(before, root, -1, &sums);
    struct gainer best = {0};
    for (size_t i = 0; i < profile_stack_count(after); i++) {
        const char *name = name_in(after, profile_stack_at(after, i), root);
        const uint64_t *sum = name != NULL ? map_find(&sums, XXH3_64bits(name, strlen(name))) : NULL;
        if (sum != NULL && (int64_t)*sum > best.bytes)
            best = (struct gainer){name, (int64_t)*sum};
    }
    map_free(&sums);
    return best;
}

static struct finding *find_leak(const struct findings *findings) {
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].kind == FINDING_MANAGED_LEAK)
            return &findings->items[i];
    return NULL;
}

static struct finding new_leak(const struct live_diagnosis *live, const struct profile *before,
                               const struct profile *after) {
    struct finding leak =
        finding_new(FINDING_MANAGED_LEAK, &live->process, live->diagnosis.since_ms, live->diagnosis.until_ms);
    leak.is_open = leak.is_suspected = true;
    finding_say(&leak, "Between two snapshots, the live objects grew from %s to %s.",
                units_bytes(profile_total_value(before)).text, units_bytes(profile_total_value(after)).text);
    finding_show(&leak, "So short a growth could also be a cache that is still filling.");
    return leak;
}

static void name_holder(struct finding *leak, const struct profile *before, const struct profile *after) {
    struct gainer root = find_gainer(before, after, NULL);
    if (root.name == NULL)
        return;
    struct gainer type = find_gainer(before, after, root.name);
    finding_say(leak, " %s holds %s%s.", brief_name(root.name).text, units_bytes(root.bytes).text,
                before != NULL ? " more than in the first snapshot" : ", more than any other root");
    if (type.name != NULL)
        finding_show(leak, "%s of that is %s.", units_bytes(type.bytes).text, brief_name(type.name).text);
    leak->remedy[0] = '\0';
    finding_advise(leak, "See why %s never lets go. `dotprof snapshot %d` shows the chain down to the objects.",
                   brief_name(root.name).text, leak->pid);
}

int holders_tell(const struct heap_summary *before, const struct heap_summary *after, const struct settings *settings,
                 struct live_diagnosis *live, struct error *err) {
    struct diagnosis *diagnosis = &live->diagnosis;
    int64_t least_bytes = (int64_t)settings->thresholds.leak_bytes / BRIEF_PARTS;
    bool has_grown = profile_total_value(after->profile) - profile_total_value(before->profile) >= least_bytes &&
                     find_gainer(before->profile, after->profile, NULL).bytes >= least_bytes;
    struct finding *known = find_leak(&diagnosis->findings);
    if (known != NULL) {
        name_holder(known, has_grown ? before->profile : NULL, after->profile);
    } else if (has_grown) {
        struct finding leak = new_leak(live, before->profile, after->profile);
        name_holder(&leak, before->profile, after->profile);
        if (!ranking_add(&diagnosis->findings, &leak))
            return error_out_of_memory(err);
        ranking_sort(&diagnosis->findings);
    } else {
        struct gainer root = find_gainer(NULL, after->profile, NULL);
        diagnosis_note(diagnosis, "The live objects hardly grew between two snapshots. Of their %s, %s holds most: %s.",
                       units_bytes(profile_total_value(after->profile)).text,
                       root.name != NULL ? brief_name(root.name).text : "no root", units_bytes(root.bytes).text);
    }
    return 0;
}
