/* The tables of the stacks whose live bytes keep growing over a range, or grew and stayed. */
#include <string.h>

#include "base/error.h"
#include "base/macros.h"
#include "daemon/format/table_parts.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/sites.h"

enum { GROWTH_ROWS = 10, GROWTH_CALLERS = 3 };

/* Fills `top` with the stacks of the greatest value, in order, and returns how many there are. */
static size_t find_fastest(const struct profile *rates, struct profile_stack top[GROWTH_ROWS + 1]) {
    size_t count = 0;
    for (size_t i = 0; i < profile_stack_count(rates); i++) {
        struct profile_stack stack = profile_stack_at(rates, i);
        size_t place = count;
        for (; place > 0 && top[place - 1].value < stack.value; place--)
            top[place] = top[place - 1];
        top[place] = stack;
        count = MIN(count + 1, GROWTH_ROWS);
    }
    return count;
}

static void put_rate(FILE *out, int64_t bytes_per_hour) {
    fprintf(out, "%+12.*f MB/h",
            bytes_per_hour < 1000000     ? 3
            : bytes_per_hour < 100000000 ? 1
                                         : 0,
            (double)bytes_per_hour / 1e6);
}

/* The rest of a row, after its first column. */
static void put_growing_stack(FILE *out, const struct sites *sites, const struct profile_stack *stack) {
    const struct profile *rates = sites->profile;
    size_t site = sites_find(sites, stack);
    fprintf(out, " %11s  %s", units_bytes(stack->count).text,
            brief_name(profile_frame_name(rates, stack->frames[0])).text);
    if (site > 0)
        fprintf(out, "  <- %s", brief_name(profile_frame_name(rates, stack->frames[site])).text);
    fputc('\n', out);
    if (site > 1)
        fprintf(out, "%33s through %s\n", "", brief_name(profile_frame_name(rates, stack->frames[site - 1])).text);
    size_t callers = 0;
    for (size_t level = site + 1; level < stack->depth && callers < GROWTH_CALLERS; level++) {
        if (level == site + 1 || profile_frame_is_own(rates, stack->frames[level])) {
            fprintf(out, "%33s under %s\n", "", brief_name(profile_frame_name(rates, stack->frames[level])).text);
            callers++;
        }
    }
}

static const char *names_heading(const struct profile *profile) {
    return profile_type_info(profile_get_type(profile))->ends_in_type ? "TYPE  <- ALLOCATED BY"
                                                                      : "FIRST TOUCHED IN  <- FOR";
}

static void put_growth(FILE *out, const struct heap_growth *growth, const struct sites *sites) {
    const struct profile *rates = sites->profile;
    struct units_text span = units_duration(profile_get_info(rates)->duration_ns);
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(rates, top);
    if (heap_growth_window_count(growth) < HEAP_GROWTH_MIN_WINDOWS)
        fprintf(out, "\nIt takes %d windows to tell what keeps growing; this range has %zu.\n", HEAP_GROWTH_MIN_WINDOWS,
                heap_growth_window_count(growth));
    else if (count == 0 && profile_stack_count(heap_growth_stopped(growth)) > 0)
        fprintf(out, "\nNo stack's live bytes were still growing at the end of these %s.\n", span.text);
    else if (count == 0)
        fprintf(out, "\nNo stack's live bytes kept growing over %s.%s\n", span.text,
                heap_growth_has_past(growth) ? " For a leak that stopped before that, give an earlier --since." : "");
    else
        fprintf(out, "\n%17s %11s  %s (judged over %s)\n", "KEEPS GROWING", "LIVE NOW", names_heading(rates),
                span.text);
    for (size_t i = 0; i < count; i++) {
        put_rate(out, top[i].value);
        put_growing_stack(out, sites, &top[i]);
    }
}

static bool has_same_names(const struct sites *sites, const struct profile_stack *stack,
                           const struct sites *other_sites, const struct profile_stack *other) {
    return strcmp(profile_frame_name(sites->profile, stack->frames[0]),
                  profile_frame_name(other_sites->profile, other->frames[0])) == 0 &&
           strcmp(profile_frame_name(sites->profile, stack->frames[sites_find(sites, stack)]),
                  profile_frame_name(other_sites->profile, other->frames[sites_find(other_sites, other)])) == 0;
}

/* When the JIT optimises a method, its leak goes on under a stack with other frames inlined. */
static bool goes_on(const struct sites *sites, const struct profile_stack *stack, const struct sites *growing) {
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(growing->profile, top);
    for (size_t i = 0; i < count; i++)
        if (has_same_names(sites, stack, growing, &top[i]))
            return true;
    return false;
}

static void put_stopped(FILE *out, const struct sites *sites, const struct sites *growing) {
    struct profile_stack top[GROWTH_ROWS + 1];
    size_t count = find_fastest(sites->profile, top);
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        if (goes_on(sites, &top[i], growing))
            continue;
        if (shown++ == 0)
            fprintf(out, "\n%17s %11s  %s (a leak that gets no work now, or a cache that has filled)\n",
                    "GREW AND STAYED", "LIVE NOW", names_heading(sites->profile));
        fprintf(out, "%17s", units_bytes(top[i].value).text);
        put_growing_stack(out, sites, &top[i]);
    }
}

int table_write_growth(FILE *out, const struct heap_growth *growth, enum flat_detail detail, struct error *err) {
    struct flat_profile rates, stopped = {0};
    struct sites growing_sites = {0}, stopped_sites = {0};
    int rc = flat_profile_open(&rates, heap_growth_rates(growth), detail, err);
    if (rc == 0)
        rc = flat_profile_open(&stopped, heap_growth_stopped(growth), detail, err);
    if (rc == 0 && !(sites_open(&growing_sites, rates.profile) && sites_open(&stopped_sites, stopped.profile)))
        rc = error_out_of_memory(err);
    if (rc == 0) {
        put_growth(out, growth, &growing_sites);
        put_stopped(out, &stopped_sites, &growing_sites);
    }
    sites_close(&growing_sites);
    sites_close(&stopped_sites);
    flat_profile_close(&rates);
    flat_profile_close(&stopped);
    return rc;
}
