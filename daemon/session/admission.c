#include "daemon/session/admission.h"

#include "base/macros.h"
#include "base/runtime_traits.h"

/* Where the process's limits are out of sight, unless the user has chosen the size. */
#define BLIND_BUFFER_BYTES (4 * MIB)
#define BLIND_RUNDOWN_BUFFER_BYTES (16 * MIB)

/* With less than this free, the maps of newly compiled methods could use it up. */
#define IL_MAPS_FREE_BYTES (32 * MIB)

/* A buffer is a cap that is seldom reached, and a process holds several. A rundown fills its own, once. */
enum { SESSION_MEMORY_PARTS = 8, RUNDOWN_MEMORY_PARTS = 2 };

static struct session_needs needs_of_session(struct session_spec spec, const struct settings *settings, bool is_blind) {
    bool is_capped = is_blind && !settings_was_given(settings, "buffer_size");
    uint64_t bytes = is_capped ? MIN(settings->buffer_size, BLIND_BUFFER_BYTES) : settings->buffer_size;
    if ((spec.variants & VARIANT_EVERY_ALLOCATION) != 0)
        return (struct session_needs){settings->every_allocation_buffer_size, 0, RUNDOWN_MEMORY_PARTS};
    return (struct session_needs){spec.role == ROLE_RESET ? MIB : bytes, 0, SESSION_MEMORY_PARTS};
}

static bool may_list_jitted(enum jitted_listing listing, const struct admission *admission) {
    if (listing == JITTED_AT_ANY_RISK)
        return true;
    return listing != JITTED_NOT_LISTED && !admission->map_warns &&
           (listing == JITTED_UNLESS_MAP_WARNS || !admission->map_is_silent);
}

static int plan_rundown(const struct rundown_request *request, const struct settings *settings,
                        const struct runtime_traits *traits, const struct headroom *headroom,
                        struct admission *admission, struct session_needs *needs) {
    admission->map_is_silent = !headroom->knows_code || !traits->shows_collectible_code;
    admission->map_warns = !admission->map_is_silent && headroom->code.has_collectible;
    admission->lists_jitted = may_list_jitted(request->jitted, admission);
    bool is_capped = !headroom->is_known && !settings_was_given(settings, "rundown_buffer_size") &&
                     !settings_was_given(settings, "max_rundown_buffer_size");
    *needs = (struct session_needs){
        .buffer_bytes = is_capped ? MIN(request->buffer_bytes, BLIND_RUNDOWN_BUFFER_BYTES) : request->buffer_bytes,
        .other_bytes = admission->lists_jitted ? headroom->code.bytes * traits->rundown_bytes_per_code_byte : 0,
        .memory_parts = RUNDOWN_MEMORY_PARTS,
    };
    return admission->lists_jitted || (traits->chooses_rundown && request->wants_precompiled) ? 0 : -ECANCELED;
}

/* Names come before lines: maps are listed only if they take nothing from the buffer. */
static bool has_room_for_maps(const struct runtime_traits *traits, const struct headroom *headroom,
                              struct session_needs needs) {
    uint64_t buffer_bytes = needs.buffer_bytes;
    needs.other_bytes = headroom->code.bytes * traits->mapped_rundown_bytes_per_code_byte;
    return headroom_fit_session(headroom, &needs, &(struct error){0}) == 0 && needs.buffer_bytes == buffer_bytes;
}

int admit_session(struct session_spec spec, const struct session_request *request, const struct settings *settings,
                  int runtime_major, const struct headroom *headroom, struct admission *admission, struct error *err) {
    *admission = (struct admission){0};
    const struct rundown_request *rundown = &request->rundown;
    struct session_needs needs = spec.role == ROLE_DIRECT ? (struct session_needs){request->direct.buffer_bytes, 0, 1}
                                                          : needs_of_session(spec, settings, !headroom->is_known);
    uint64_t wanted_bytes = spec.role == ROLE_RUNDOWN ? rundown->buffer_bytes : needs.buffer_bytes;
    if (spec.role == ROLE_RUNDOWN &&
        plan_rundown(rundown, settings, runtime_traits(runtime_major), headroom, admission, &needs) < 0)
        return error_set(err, -ECANCELED, "a rundown could list nothing safely");
    if (headroom_fit_session(headroom, &needs, err) < 0)
        return err->code;
    const struct runtime_traits *traits = runtime_traits(runtime_major);
    if (spec.role == ROLE_RUNDOWN)
        admission->has_il_maps = admission->lists_jitted && rundown->wants_il_maps && traits->chooses_rundown &&
                                 has_room_for_maps(traits, headroom, needs);
    else
        admission->has_il_maps =
            traits->forgets_il_maps || !headroom->is_known || headroom->memory.free >= (int64_t)IL_MAPS_FREE_BYTES;
    admission->buffer_bytes = needs.buffer_bytes;
    admission->is_buffer_cut = needs.buffer_bytes < wanted_bytes;
    return 0;
}
