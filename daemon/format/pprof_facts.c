#include "daemon/format/pprof_facts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/text.h"

/* A fact is this, a name and one or two values, parted by tabs, which clean text never holds. */
#define FACT_PREFIX "#dotprof\t"

/* The 64-bit fields of struct profile_info that are left out when 0. */
static const struct {
    const char *name;
    size_t offset;
} NUMBERS[] = {
    {"gap_ns", offsetof(struct profile_info, gap_ns)},
    {"ragged_ns", offsetof(struct profile_info, ragged_ns)},
    {"unheard_ns", offsetof(struct profile_info, unheard_ns)},
    {"error", offsetof(struct profile_info, error)},
    {"followed_ns", offsetof(struct profile_info, followed_ns)},
    {"events_lost", offsetof(struct profile_info, events_lost)},
    {"stacks_overflowed", offsetof(struct profile_info, stacks_overflowed)},
    {"unattributed_bytes", offsetof(struct profile_info, unattributed_bytes)},
    {"unoptimized_ns", offsetof(struct profile_info, unoptimized_ns)},
    {"rethrows", offsetof(struct profile_info, rethrows)},
    {"filtered_out", offsetof(struct profile_info, filtered_out)},
};

static void write_for_people(const struct profile *profile, const char *source, struct buffer *comments) {
    if (source[0] != '\0')
        buffer_printf(comments, "Source: %s%c", source, '\0');
    struct profile_warnings warnings;
    profile_get_warnings(profile, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        buffer_printf(comments, "Warning: %s%c", warnings.text[i], '\0');
    profile_get_remarks(profile, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        buffer_printf(comments, "Note: %s%c", warnings.text[i], '\0');
}

void pprof_facts_write(const struct profile *profile, struct buffer *comments) {
    const struct profile_info *info = profile_get_info(profile);
    write_for_people(profile, info->source, comments);
    for (size_t i = 0; i < ARRAY_LENGTH(NUMBERS); i++) {
        int64_t number;
        memcpy(&number, (const char *)info + NUMBERS[i].offset, sizeof number);
        if (number != 0)
            buffer_printf(comments, FACT_PREFIX "%s\t%" PRId64 "%c", NUMBERS[i].name, number, '\0');
    }
    if (info->is_whole_run)
        buffer_printf(comments, FACT_PREFIX "whole_run\t1%c", '\0');
    if (info->in_bursts)
        buffer_printf(comments, FACT_PREFIX "observed_ns\t%" PRId64 "%c", info->observed_ns, '\0');
    if (info->source[0] != '\0')
        buffer_printf(comments, FACT_PREFIX "source\t%s%c", info->source, '\0');
    for (size_t i = 0; i < profile_label_count(profile); i++) {
        struct profile_label label = profile_label_at(profile, i);
        buffer_printf(comments, FACT_PREFIX "label\t%s\t%s%c", label.key, label.value, '\0');
    }
    for (size_t i = 0; i < profile_note_count(profile); i++)
        buffer_printf(comments, FACT_PREFIX "note\t%s%c", profile_note_at(profile, i), '\0');
}

void pprof_facts_write_file(const struct source_file *file, int64_t path_string, struct buffer *comments) {
    buffer_printf(comments, FACT_PREFIX "file\t%" PRId64 "\t%s\t%s%c", path_string, file->checksum, file->link, '\0');
}

uint64_t pprof_facts_read_file(char *comment, struct source_file *file) {
    if (!text_starts_with(comment, FACT_PREFIX "file\t"))
        return 0;
    char *rest = comment + strlen(FACT_PREFIX "file\t");
    uint64_t path_string = strtoull(strsep(&rest, "\t"), NULL, 10);
    file->checksum = strsep(&rest, "\t");
    file->link = rest;
    return rest != NULL ? path_string : 0;
}

void pprof_facts_write_text(const char *text, uint64_t location_id, struct buffer *comments) {
    buffer_printf(comments, FACT_PREFIX "text\t%" PRIu64 "\t%s%c", location_id, text, '\0');
}

const char *pprof_facts_read_text(const char *comment, uint64_t *location_id) {
    if (!text_starts_with(comment, FACT_PREFIX "text\t"))
        return NULL;
    char *end = NULL;
    *location_id = strtoull(comment + strlen(FACT_PREFIX "text\t"), &end, 10);
    return *end == '\t' ? end + 1 : NULL;
}

static void read_number(struct profile_info *info, const char *name, const char *text) {
    int64_t number = strtoll(text, NULL, 10);
    number = MAX(number, 0);
    info->is_whole_run |= strcmp(name, "whole_run") == 0;
    if (strcmp(name, "observed_ns") == 0) {
        info->in_bursts = true;
        info->observed_ns = number;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(NUMBERS); i++)
        if (strcmp(name, NUMBERS[i].name) == 0)
            memcpy((char *)info + NUMBERS[i].offset, &number, sizeof number);
}

int pprof_facts_read(struct profile *profile, char *comment, struct error *err) {
    if (!text_starts_with(comment, FACT_PREFIX) || text_starts_with(comment, FACT_PREFIX "file\t") ||
        text_starts_with(comment, FACT_PREFIX "text\t"))
        return 0;
    char *rest = comment + strlen(FACT_PREFIX);
    const char *name = strsep(&rest, "\t");
    const char *value = strsep(&rest, "\t");
    if (value == NULL)
        return 0;
    if (strcmp(name, "label") == 0)
        return profile_set_label(profile, value, rest, err);
    if (strcmp(name, "note") == 0)
        return profile_add_note(profile, value, err);
    if (strcmp(name, "source") == 0)
        text_copy(profile_edit_info(profile)->source, PROFILE_SOURCE_SIZE, value);
    else
        read_number(profile_edit_info(profile), name, value);
    return 0;
}
