#include "daemon/files/load.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/macros.h"
#include "daemon/files/trace.h"
#include "daemon/format/pprof.h"

#include <string.h>

#define WHAT_IS_READ "Give a .nettrace file, or a profile that dotprof saved with -o NAME.pb.gz"

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, LAST_PPROF_FIELD = 15, FIELDS_TO_JUDGE_BY = 4 };

/* pprof has no signature, but text and other binaries do not begin with several fields of it. */
static bool begins_as_pprof(const uint8_t *start, size_t size) {
    struct cursor cursor = cursor_over(start, size);
    for (size_t i = 0; i < FIELDS_TO_JUDGE_BY; i++) {
        uint64_t key = cursor_varint(&cursor);
        uint64_t number = cursor_varint(&cursor);
        if (cursor.failed || key >> 3 == 0 || key >> 3 > LAST_PPROF_FIELD ||
            ((key & 7) != WIRE_NUMBER && (key & 7) != WIRE_BYTES))
            return false;
        if ((key & 7) == WIRE_BYTES)
            cursor_skip(&cursor, number);
    }
    return true;
}

static int claims(const uint8_t *start, size_t size, struct error *err) {
    static const char TRACE[] = "Nettrace";
    static const char OLD_TRACE[] = "\24\0\0\0!FastSerialization";
    if (memcmp(start, TRACE, MIN(size, sizeof TRACE - 1)) == 0 ||
        memcmp(start, OLD_TRACE, MIN(size, sizeof OLD_TRACE - 1)) == 0)
        return 0;
    if (begins_as_pprof(start, size))
        return 1;
    return error_set(err, -ENOEXEC,
                     "not a nettrace trace, nor a pprof file. " WHAT_IS_READ
                     ". No other format can be read back, but for .dotheap by `dotprof snapshot`");
}

/* Another tool's pprof can have the same sample types, but never the comments that these come from. */
static bool is_ours(const struct profile *profile) {
    return profile_label_count(profile) > 0 || profile_get_info(profile)->source[0] != '\0';
}

static int decode(struct file_profiles *file, const struct file_request *request, const struct buffer *content,
                  struct error *err) {
    struct profile *profile = NULL;
    int code = pprof_decode_any(content->bytes, content->size, 2 * request->settings->stack_table_size, &profile, err);
    if (code == 0)
        file->profiles[profile_get_type(profile)] = profile;
    if (code == -EPROTO || (code == 0 && !is_ours(profile)))
        code = error_set(err, -EPROTO, "a pprof file that dotprof did not write, or a damaged one. " WHAT_IS_READ);
    if (code == 0 && request->activities)
        log_warn("--activities adds nothing to a saved profile; give it to `dotprof record`");
    if (code < 0)
        return error_prefix(err, "%s", trace_file_name(request->path));
    const char *service = profile_get_label(profile, "service");
    text_copy(file->title, sizeof file->title, service != NULL ? service : text_base_name(request->path));
    return 0;
}

int file_profiles_load(struct file_profiles *file, const struct file_request *request, struct error *err) {
    *file = (struct file_profiles){0};
    struct other_file pprof = {claims, .limit = PPROF_MAX_BYTES};
    int code = trace_convert(file, request, &pprof, err);
    if (code == 0 && !file->is_trace)
        code = decode(file, request, &pprof.content, err);
    buffer_free(&pprof.content);
    return code;
}

void file_profiles_close(struct file_profiles *file) {
    for (size_t type = 0; type < ARRAY_LENGTH(file->profiles); type++)
        profile_free(file->profiles[type]);
    *file = (struct file_profiles){0};
}

unsigned file_profiles_types(const struct file_profiles *file) {
    unsigned types = 0;
    for (size_t type = 0; type < ARRAY_LENGTH(file->profiles); type++)
        types |= file->profiles[type] != NULL ? PROFILE_BIT(type) : 0;
    return types;
}

static int check_types_of_trace(unsigned asked, struct error *err) {
    if (asked == PROFILE_BIT(PROFILE_NATIVE))
        return error_set(
            err, -EINVAL,
            "a trace holds no page faults, so native cannot be had from it; use `dotprof record -t native`");
    if ((asked & PROFILE_BIT(PROFILE_NATIVE)) != 0 && asked != PROFILE_ALL_TYPES)
        log_warn("a trace holds no page faults, so native is left out");
    return 0;
}

int file_profiles_check_types(const struct file_profiles *file, const struct file_request *request, struct error *err) {
    unsigned held = file_profiles_types(file);
    unsigned asked = request->settings->types;
    if (file->is_trace)
        return check_types_of_trace(asked, err);
    if (!settings_was_given(request->settings, "types") || asked == PROFILE_ALL_TYPES || asked == held)
        return 0;
    error_set(err, -ENOENT,
              "%s has no %s profile, only %s: a pprof file holds one type, and several are saved as "
              "NAME.TYPE.pb.gz",
              trace_file_name(request->path), profile_type_list(asked & ~held).text,
              profile_type_info((enum profile_type)__builtin_ctz(held))->name);
    if ((asked & held) == 0)
        return err->code;
    log_warn("%s", err->text);
    return 0;
}
