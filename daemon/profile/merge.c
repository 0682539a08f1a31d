#include "daemon/profile/merge.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"

static int64_t add_clamped(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static int64_t followed_ns(const struct profile_info *info) {
    return info->followed_ns > 0 ? info->followed_ns : info->duration_ns;
}

static int64_t listened_ns(const struct profile_info *info) {
    return info->in_bursts ? info->observed_ns : followed_ns(info);
}

static void merge_times(struct profile_info *into, const struct profile_info *from) {
    into->observed_ns = add_clamped(listened_ns(into), listened_ns(from));
    into->followed_ns = add_clamped(followed_ns(into), followed_ns(from));
    into->in_bursts |= from->in_bursts;
    into->is_whole_run = false;

    int64_t covered = add_clamped(into->duration_ns - into->gap_ns, from->duration_ns - from->gap_ns);
    int64_t end = add_clamped(into->start_ns, into->duration_ns);
    int64_t from_end = add_clamped(from->start_ns, from->duration_ns);
    if (from->start_ns < into->start_ns)
        into->start_ns = from->start_ns;
    into->duration_ns = (from_end > end ? from_end : end) - into->start_ns;
    into->gap_ns = into->duration_ns > covered ? into->duration_ns - covered : 0;
}

static void merge_sources(char *into, const char *from) {
    if (strstr(from, into) != NULL) {
        snprintf(into, PROFILE_SOURCE_SIZE, "%s", from);
    } else if (strstr(into, from) == NULL) {
        char both[2 * PROFILE_SOURCE_SIZE + 8];
        size_t length = (size_t)snprintf(both, sizeof both, "%s and %s", into, from);
        if (length < PROFILE_SOURCE_SIZE)
            memcpy(into, both, length + 1);
    }
}

static void merge_info(struct profile_info *into, const struct profile_info *from) {
    merge_times(into, from);
    merge_sources(into->source, from->source);
    if (into->period == 0)
        into->period = from->period;
    into->unheard_ns = add_clamped(into->unheard_ns, from->unheard_ns);
    into->error = (int64_t)MIN(hypot((double)into->error, (double)from->error), 0x1p62);
    into->events_lost += from->events_lost;
    into->stacks_overflowed += from->stacks_overflowed;
    into->unoptimized_ns = add_clamped(into->unoptimized_ns, from->unoptimized_ns);
    into->rethrows = add_clamped(into->rethrows, from->rethrows);
    into->filtered_out = add_clamped(into->filtered_out, from->filtered_out);
    into->unattributed_bytes = add_clamped(into->unattributed_bytes, from->unattributed_bytes);
}

static bool is_fresh(const struct profile *profile) {
    const struct profile_info *info = profile_get_info(profile);
    return info->start_ns == 0 && info->duration_ns == 0 && info->events_lost == 0 &&
           profile_stack_count(profile) == 0 && profile_label_count(profile) == 0;
}

static int take_facts(struct profile *into, const struct profile *from, struct error *err) {
    *profile_edit_info(into) = *profile_get_info(from);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < profile_label_count(from); i++) {
        struct profile_label label = profile_label_at(from, i);
        rc = profile_set_label(into, label.key, label.value, err);
    }
    return rc;
}

static int keep_common_labels(struct profile *into, const struct profile *from, struct error *err) {
    int rc = 0;
    for (size_t i = profile_label_count(into); rc == 0 && i-- > 0;) {
        struct profile_label label = profile_label_at(into, i);
        const char *other = profile_get_label(from, label.key);
        if (other == NULL || strcmp(other, label.value) != 0)
            rc = profile_set_label(into, label.key, NULL, err);
    }
    return rc;
}

int profile_merge_facts(struct profile *into, const struct profile *from, struct error *err) {
    int rc = 0;
    if (profile_own_code(into)->count == 0)
        profile_set_own_code(into, profile_own_code(from));
    if (is_fresh(into)) {
        rc = take_facts(into, from, err);
    } else if (!is_fresh(from)) {
        merge_info(profile_edit_info(into), profile_get_info(from));
        rc = keep_common_labels(into, from, err);
    }
    for (size_t i = 0; rc == 0 && i < profile_note_count(from); i++)
        rc = profile_add_note(into, profile_note_at(from, i), err);
    return rc;
}

/* Carries what rounding leaves over to the next amount, so that many small ones keep their sum. */
struct scaling {
    double factor;
    double left_over;
};

static int64_t scale(struct scaling *scaling, int64_t amount) {
    if (scaling->factor == 1)
        return amount;
    double exact = MIN((double)amount * scaling->factor, 0x1p62) + scaling->left_over;
    scaling->left_over = exact - floor(exact);
    return (int64_t)exact;
}

/* A test that is NULL passes everything. */
struct choice {
    profile_stack_test *wants_stack;
    profile_frame_test *wants_frame;
    const void *context;
    struct profile_label added; /* to each stack, if it has a key */
};

static bool add_stacks(struct profile *into, const struct profile *from, struct choice choice, struct scaling counts,
                       struct scaling values) {
    /* For each frame of `from`, its id in `into` plus one; 0 until a wanted stack uses it. */
    uint32_t *ids = calloc(profile_frame_count(from), sizeof *ids);
    if (ids == NULL)
        return false;
    uint32_t frames[PROFILE_MAX_DEPTH];
    for (size_t i = 0; i < profile_stack_count(from); i++) {
        struct profile_stack stack = profile_stack_at(from, i);
        if (choice.wants_stack != NULL && !choice.wants_stack(&stack, choice.context))
            continue;
        size_t depth = 0;
        for (size_t level = 0; level < stack.depth; level++) {
            uint32_t frame = stack.frames[level];
            if (choice.wants_frame != NULL && level + 1 < stack.depth && !choice.wants_frame(frame, choice.context))
                continue;
            if (ids[frame] == 0)
                ids[frame] = 1 + profile_copy_frame(into, from, frame);
            frames[depth++] = ids[frame] - 1;
        }
        uint32_t labels[STACK_MAX_LABELS];
        for (size_t n = 0; n < stack.label_count; n++) {
            struct profile_label label = profile_stack_label_of(from, stack.labels[n]);
            labels[n] = profile_stack_label(into, label.key, label.value);
        }
        if (choice.added.key != NULL && stack.label_count < STACK_MAX_LABELS)
            labels[stack.label_count++] = profile_stack_label(into, choice.added.key, choice.added.value);
        profile_add_stack(into, &(struct profile_stack){frames, depth, scale(&counts, stack.count),
                                                        scale(&values, stack.value), labels, stack.label_count});
    }
    free(ids);
    return true;
}

bool profile_add_scaled(struct profile *into, const struct profile *from, double count_factor, double value_factor) {
    return add_stacks(into, from, (struct choice){0}, (struct scaling){count_factor, 0.5},
                      (struct scaling){value_factor, 0.5});
}

bool profile_add_chosen(struct profile *into, const struct profile *from, profile_stack_test *wanted,
                        const void *context) {
    const struct scaling none = {1, 0};
    return add_stacks(into, from, (struct choice){.wants_stack = wanted, .context = context}, none, none);
}

static int merge_choice(struct profile *into, const struct profile *from, struct choice choice, struct error *err) {
    const struct scaling none = {1, 0};
    int rc = profile_merge_facts(into, from, err);
    return rc < 0 || add_stacks(into, from, choice, none, none) ? rc : error_out_of_memory(err);
}

int profile_merge_labelled(struct profile *into, const struct profile *from, struct profile_label label,
                           struct error *err) {
    return merge_choice(into, from, (struct choice){.added = label}, err);
}

int profile_merge_chosen(struct profile *into, const struct profile *from, profile_stack_test *wanted,
                         const void *context, struct error *err) {
    return merge_choice(into, from, (struct choice){.wants_stack = wanted, .context = context}, err);
}

int profile_merge_frames(struct profile *into, const struct profile *from, profile_frame_test *wanted,
                         const void *context, struct error *err) {
    return merge_choice(into, from, (struct choice){.wants_frame = wanted, .context = context}, err);
}

int profile_merge(struct profile *into, const struct profile *from, struct error *err) {
    return profile_merge_chosen(into, from, NULL, NULL, err);
}
