#include "daemon/profile/moved_work.h"

#include "base/map.h"

#include <math.h>
#include <stdlib.h>

enum { INLINING_DEPTH = 3 };

/* Methods go by their frames in the base. */
struct moves {
    double *lost;
    double *lost_nearby;
    uint32_t *twins;    /* by frame of the later profile */
    struct map counted; /* the pairs of callee and caller */
};

/* In a process that is always busy, one method's growth makes all others shrink per second. That is no loss. */
static double squeeze(const struct measured *base, const struct measured *now) {
    if (profile_get_info(now->profile)->basis.per == PER_RUN)
        return 1;
    double before = 0, after = 0;
    for (uint32_t frame = 1; frame < profile_frame_count(base->profile); frame++) {
        double left = now->methods[measured_twin(base, frame, now)].amount;
        before += left <= base->methods[frame].amount ? base->methods[frame].amount : 0;
        after += left <= base->methods[frame].amount ? left : 0;
    }
    return before > 0 ? after / before : 1;
}

static void find_losses(const struct measured *base, const struct measured *now, double *lost) {
    double factor = squeeze(base, now);
    for (uint32_t frame = 1; frame < profile_frame_count(base->profile); frame++) {
        struct measure before = base->methods[frame];
        struct measure after = now->methods[measured_twin(base, frame, now)];
        double loss = before.amount * factor - after.amount;
        lost[frame] = loss > 2 * sqrt(before.variance * factor * factor + after.variance) ? loss : 0;
    }
}

static bool link_methods(struct moves *moves, uint32_t callee, uint32_t caller) {
    if (callee == 0 || caller == 0 || callee == caller || moves->lost[callee] + moves->lost[caller] == 0)
        return true;
    uint64_t *is_counted = map_insert(&moves->counted, (uint64_t)callee << 32 | caller);
    if (is_counted != NULL && *is_counted == 0) {
        *is_counted = 1;
        moves->lost_nearby[callee] += moves->lost[caller];
        moves->lost_nearby[caller] += moves->lost[callee];
    }
    return is_counted != NULL;
}

/* `twins` is NULL for the base. */
static bool link_stacks(struct moves *moves, const struct measured *side, const uint32_t *twins) {
    for (size_t i = 0; i < profile_stack_count(side->profile); i++) {
        struct profile_stack stack = profile_stack_at(side->profile, i);
        size_t site = sites_find(&side->sites, &stack);
        for (size_t level = site + 1; level < stack.depth && level <= site + INLINING_DEPTH; level++) {
            uint32_t callee = stack.frames[site], caller = stack.frames[level];
            if (!link_methods(moves, twins != NULL ? twins[callee] : callee, twins != NULL ? twins[caller] : caller))
                return false;
        }
    }
    return true;
}

double *moved_work_find(const struct measured *base, const struct measured *now) {
    size_t count = profile_frame_count(now->profile);
    struct moves moves = {calloc(profile_frame_count(base->profile), sizeof *moves.lost),
                          calloc(profile_frame_count(base->profile), sizeof *moves.lost_nearby),
                          .twins = calloc(count, sizeof *moves.twins)};
    bool is_whole = moves.lost != NULL && moves.lost_nearby != NULL && moves.twins != NULL;
    for (uint32_t frame = 0; is_whole && frame < count; frame++)
        moves.twins[frame] = measured_twin(now, frame, base);
    if (is_whole)
        find_losses(base, now, moves.lost);
    is_whole = is_whole && link_stacks(&moves, base, NULL) && link_stacks(&moves, now, moves.twins);
    double *moved = is_whole ? calloc(count, sizeof *moved) : NULL;
    for (uint32_t frame = 0; moved != NULL && frame < count; frame++)
        moved[frame] = moves.lost_nearby[moves.twins[frame]];
    free(moves.lost);
    free(moves.lost_nearby);
    free(moves.twins);
    map_free(&moves.counted);
    return moved;
}
