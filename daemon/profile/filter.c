#include "daemon/profile/filter.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "daemon/profile/brief_name.h"
#include "daemon/profile/flat.h"
#include "daemon/profile/merge.h"

struct pattern {
    char *text; /* NULL if none was given */
    bool is_regex;
    regex_t regex;
};

struct profile_filter {
    struct pattern focus;
    struct pattern ignore;
};

enum { MARK_FOCUS = 1, MARK_IGNORE = 2 };

/* Frames such as [GC] and Byte[] have brackets in their names. Read as a character class, "[GC]" would match nearly
 * every frame, so a bracket makes a pattern plain text unless something else marks it as an expression. */
static bool looks_like_regex(const char *text) {
    return strchr(text, '[') == NULL || strpbrk(text, "\\^$*") != NULL;
}

static int pattern_init(struct pattern *pattern, const char *flag, const char *text, struct error *err) {
    if (text == NULL)
        return 0;
    if (text[0] == '\0')
        return error_set(err, -EINVAL, "%s is empty; give part of a method's name, or a regular expression", flag);
    pattern->text = strdup(text);
    if (pattern->text == NULL)
        return error_out_of_memory(err);
    pattern->is_regex =
        looks_like_regex(text) && regcomp(&pattern->regex, text, REG_EXTENDED | REG_ICASE | REG_NOSUB) == 0;
    return 0;
}

static void pattern_release(struct pattern *pattern) {
    if (pattern->is_regex)
        regfree(&pattern->regex);
    free(pattern->text);
}

/* Plain text may list alternatives too: "[GC]|[JIT]". */
static bool contains_an_alternative(const char *name, const char *alternatives) {
    for (const char *part = alternatives; *part != '\0';) {
        size_t length = strcspn(part, "|");
        for (const char *at = name; length > 0 && *at != '\0'; at++)
            if (strncasecmp(at, part, length) == 0)
                return true;
        part += length + (part[length] == '|');
    }
    return false;
}

static bool pattern_matches(const struct pattern *pattern, const char *name) {
    if (pattern->text == NULL)
        return false;
    bool may_be_from_table = strstr(pattern->text, "...>") != NULL;
    if (may_be_from_table && contains_an_alternative(brief_name(name).text, pattern->text))
        return true;
    if (pattern->is_regex)
        return strcasestr(name, pattern->text) != NULL || regexec(&pattern->regex, name, 0, NULL, 0) == 0;
    return contains_an_alternative(name, pattern->text);
}

int profile_filter_new(const char *focus, const char *ignore, struct profile_filter **filter, struct error *err) {
    struct profile_filter *made = calloc(1, sizeof *made);
    if (made == NULL)
        return error_out_of_memory(err);
    int rc = pattern_init(&made->focus, "--focus", focus, err);
    if (rc == 0)
        rc = pattern_init(&made->ignore, "--ignore", ignore, err);
    if (rc < 0) {
        profile_filter_free(made);
        return rc;
    }
    *filter = made;
    return 0;
}

void profile_filter_free(struct profile_filter *filter) {
    if (filter == NULL)
        return;
    pattern_release(&filter->focus);
    pattern_release(&filter->ignore);
    free(filter);
}

static uint8_t marks_of(const struct profile_filter *filter, const char *name) {
    return (filter->focus.text == NULL || pattern_matches(&filter->focus, name) ? MARK_FOCUS : 0) |
           (pattern_matches(&filter->ignore, name) ? MARK_IGNORE : 0);
}

struct judge {
    const struct profile_filter *filter;
    const struct profile *profile;
    const uint8_t *marks; /* by frame */
};

static bool stack_passes(const struct profile_stack *stack, const void *context) {
    const struct judge *judge = context;
    unsigned seen = 0;
    for (size_t level = 0; level < stack->depth; level++)
        seen |= judge->marks[stack->frames[level]];
    for (size_t i = 0; i < stack->label_count; i++)
        seen |= marks_of(judge->filter, flat_label_name(profile_stack_label_of(judge->profile, stack->labels[i])).text);
    return seen == MARK_FOCUS;
}

int profile_filter_apply(const struct profile_filter *filter, const struct profile *profile, struct profile **kept,
                         struct error *err) {
    uint8_t *marks = calloc(profile_frame_count(profile), 1);
    /* A part of a profile is no larger than the whole, so it needs no limit of its own. */
    struct profile *result = profile_new(profile_get_type(profile), PROFILE_NO_LIMIT);
    int rc = marks != NULL && result != NULL ? 0 : -ENOMEM;
    for (uint32_t frame = 0; rc == 0 && frame < profile_frame_count(profile); frame++)
        marks[frame] = marks_of(filter, profile_frame_name(profile, frame));
    if (rc == 0)
        rc = profile_merge_chosen(result, profile, stack_passes, &(struct judge){filter, profile, marks}, err);
    free(marks);
    if (rc < 0) {
        profile_free(result);
        return error_set(err, rc, "out of memory filtering a profile");
    }
    profile_edit_info(result)->filtered_out += profile_total_value(profile) - profile_total_value(result);
    *kept = result;
    return 0;
}
