/* A profile: a plain value of stacks, each with labels, a count and a value, and the facts on how they were gathered.
 * It has no lock. Any number of threads may read one that nobody changes. */
#ifndef DOTPROF_PROFILE_PROFILE_H
#define DOTPROF_PROFILE_PROFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/profile_type.h"
#include "base/source_lines.h"
#include "base/text_list.h"

struct error;
struct process_identity;
struct profile;

#define PROFILE_FRAME_OVERFLOW "[overflow]"
#define PROFILE_FRAME_TRUNCATED "[truncated]"
#define PROFILE_FRAME_NOT_SAMPLED "[not sampled]"
#define PROFILE_FRAME_UNKNOWN "[unknown]"

/* The keys of a stack's labels. */
#define STACK_LABEL_THREAD "thread"     /* the name of one that runs no managed code */
#define STACK_LABEL_ACTIVITY "activity" /* a request, or another activity */
#define STACK_LABEL_PROCESS "process"   /* in a profile of several: "shop, pid 4242" */

#define PROFILE_LABEL_WHERE "where" /* the profile's own: how its processes were chosen */

/* For a profile made from others, which have had their limits. */
#define PROFILE_NO_LIMIT ((size_t)1 << 34)

enum {
    PROFILE_MAX_DEPTH = 4096,      /* a deeper stack keeps its leaf end, under [truncated] */
    PROFILE_MAX_NAME_BYTES = 4096, /* a longer name, module, label or note is cut */
    PROFILE_MAX_LABELS = 64,
    STACK_MAX_LABELS = 4,
    PROFILE_MAX_NOTES = 16,
    PROFILE_SOURCE_SIZE = 48,
    PROFILE_SOURCE_TEXT_SIZE = 240, /* a longer line of source is cut */
};

enum profile_per { PER_SECOND, PER_PROCESS, PER_REQUEST, PER_RUN };

/* What amounts are divided by before they are compared. */
struct profile_basis {
    enum profile_per per;
    double amount;     /* the requests; or the processes, times their seconds unless it is a level. Else 0 */
    int64_t processes; /* these three are counted for history that is per process or request */
    double process_seconds;
    double requests;
};

/* A new profile's fields are all zero, and zero always means "none" or "unknown". */
struct profile_info {
    int64_t start_ns;    /* Unix time */
    int64_t duration_ns; /* from the first window's start to the last one's end */
    int64_t gap_ns;      /* the part of the duration that no window covers */
    int64_t ragged_ns;   /* what to take off the rest, because only some processes' windows reach its ends */
    int64_t followed_ns; /* the sum of the merged windows' durations; leave 0 in a single window */
    bool is_whole_run;   /* it covers one process from its start to its end */
    bool in_bursts;      /* the source was listened to part of the time; the values are already scaled up */
    int64_t observed_ns; /* with in_bursts: for how long it was listened to */
    int64_t unheard_ns;  /* of the time followed: neither listened to nor estimated */
    int64_t error;       /* the standard error of a total that is estimated from bursts */
    int64_t period;      /* between two samples, in the type's unit */
    uint64_t events_lost;
    uint64_t stacks_overflowed; /* profile_add adds to it too */
    int64_t unattributed_bytes; /* heap, native: the rest, from before profiling began */
    int64_t unoptimized_ns;     /* cpu: the part in methods that the JIT has not optimised yet */
    int64_t rethrows;           /* exceptions: left out of the stacks, where each counts once */
    int64_t filtered_out;       /* the value of the stacks that a filter took out; the last two still include them */
    struct profile_basis basis; /* never stored */
    char source[PROFILE_SOURCE_SIZE]; /* reads well after "source: ", like "kernel" or "runtime" */
};

struct time_covered {
    int64_t covered_ns;  /* by any window */
    int64_t followed_ns; /* summed over the processes */
};

struct profile_stack {
    const uint32_t *frames; /* leaf first; borrowed until the profile changes */
    size_t depth;           /* at least 1, unless it has a label */
    int64_t count;          /* samples, objects, throws or waits */
    int64_t value;          /* nanoseconds, bytes or throws */
    const uint32_t *labels; /* from profile_stack_label; borrowed likewise */
    size_t label_count;
};

struct profile_label {
    const char *key;
    const char *value;
};

/* Memory is taken as needed, up to about `limit_bytes`. NULL if there is no memory. */
struct profile *profile_new(enum profile_type type, size_t limit_bytes);
void profile_free(struct profile *profile);

enum profile_type profile_get_type(const struct profile *profile);
size_t profile_memory_bytes(const struct profile *profile);
const struct profile_info *profile_get_info(const struct profile *profile);
struct profile_info *profile_edit_info(struct profile *profile);

/* The namespaces and assemblies that are the user's: see sites.h. The strings are borrowed, also by every profile made
 * from this one, and are never stored. */
void profile_set_own_code(struct profile *profile, const struct text_list *prefixes);
const struct text_list *profile_own_code(const struct profile *profile);

/* The time that the values were gathered over, to turn them into rates: the duration less its gaps. */
int64_t profile_covered_ns(const struct profile *profile);
/* The sum of its windows' durations. */
int64_t profile_followed_ns(const struct profile *profile);
/* Whether nothing at all was heard or estimated, so that a total of 0 means nothing. */
bool profile_is_unheard(const struct profile *profile);
/* From 0 to 1; 1 unless in bursts. */
double profile_observed_fraction(const struct profile *profile);

/* The id of a function's frame, the same for the same name and module (NULL means ""). The strings are copied, and any
 * bytes will do: invalid UTF-8 and control characters become "?", so that no output needs to care. Past the limit, or
 * without memory, the result is the id of [overflow]. Ids count up from 0. */
uint32_t profile_frame(struct profile *profile, const char *name, const char *module);
/* The id of a location in a function; the function's own if there is no file, or no room. The strings are copied.
 * A link is kept only if it is http or https. */
uint32_t profile_locate(struct profile *profile, uint32_t function, struct source_lines lines);
/* For a location that has no text yet. The lines of a range are joined into one. */
void profile_set_source_text(struct profile *profile, uint32_t location, const char *text);
void profile_drop_source_text(struct profile *profile);
/* The id of a function's frame; 0, which is that of [overflow], if the profile has none such. */
uint32_t profile_find_frame(const struct profile *profile, const char *name, const char *module);
/* The id in `into` of a frame of `from`. */
uint32_t profile_copy_frame(struct profile *into, const struct profile *from, uint32_t frame);
size_t profile_frame_count(const struct profile *profile);
/* Borrowed until the profile is freed. */
const char *profile_frame_name(const struct profile *profile, uint32_t frame);
const char *profile_frame_module(const struct profile *profile, uint32_t frame);
struct source_lines profile_frame_lines(const struct profile *profile, uint32_t frame);
uint32_t profile_frame_function(const struct profile *profile, uint32_t frame);

/* The id of a label for stacks. Past the labels' own limit it is 0, which stands for none. */
uint32_t profile_stack_label(struct profile *profile, const char *key, const char *value);
struct profile_label profile_stack_label_of(const struct profile *profile, uint32_t id);
bool profile_has_stack_labels(const struct profile *profile);

/* Adds to the stack `frames` (leaf first); an empty stack counts as [unknown]. Neither number may be negative, and
 * for exceptions both are the throws. It cannot fail: past the limit, or without memory, the amounts go to the leaf
 * under [overflow], or at worst to [overflow] alone, so the totals always add up. */
void profile_add(struct profile *profile, const uint32_t *frames, size_t depth, int64_t count, int64_t value);
/* The same with labels, which must come in one order for all stacks. */
void profile_add_stack(struct profile *profile, const struct profile_stack *stack);
/* Stacks are distinct, and numbered in the order of their first addition, but for a lone [overflow], which is last. */
size_t profile_stack_count(const struct profile *profile);
struct profile_stack profile_stack_at(const struct profile *profile, size_t index);
int64_t profile_total_count(const struct profile *profile);
int64_t profile_total_value(const struct profile *profile);

/* The profile's own labels describe the process: "service", "pid", "host" and so on. Setting a key again replaces its
 * value, and an empty or NULL value removes it. Returns 0, -ENOMEM, or -E2BIG past PROFILE_MAX_LABELS. */
int profile_set_label(struct profile *profile, const char *key, const char *value, struct error *err);
const char *profile_get_label(const struct profile *profile, const char *key); /* NULL if absent */
size_t profile_label_count(const struct profile *profile);
struct profile_label profile_label_at(const struct profile *profile, size_t index);

/* Sets "service", "pid", "runtime" and the process's own labels. */
int profile_set_process(struct profile *profile, const struct process_identity *process, struct error *err);

/* A note is a warning in one fixed sentence, with no number in it, so that merging can drop repeats. It starts with
 * a capital and ends with a full stop. Repeats, and notes past PROFILE_MAX_NOTES, are ignored. 0 or -ENOMEM. */
int profile_add_note(struct profile *profile, const char *note, struct error *err);
size_t profile_note_count(const struct profile *profile);
const char *profile_note_at(const struct profile *profile, size_t index);

enum { PROFILE_MAX_WARNINGS = PROFILE_MAX_NOTES + 8, PROFILE_WARNING_SIZE = 400 };

struct profile_warnings {
    size_t count;
    char text[PROFILE_MAX_WARNINGS][PROFILE_WARNING_SIZE];
};

/* The sentences that every output shows with a profile: what was lost, scaled, cut or left unnamed, then the notes. */
void profile_get_warnings(const struct profile *profile, struct profile_warnings *warnings);

/* The sentences that tables and the viewer add: what is worth knowing, though nothing is wrong with the profile. */
void profile_get_remarks(const struct profile *profile, struct profile_warnings *remarks);

/* From 0 to 1: the part of the CPU time in code that was not optimised yet; 0 if it is too small to matter. */
double profile_unoptimized_share(const struct profile *profile);

#endif
