/* speedscope's JSON: one sampled profile per type, over one list of frames. The lists are streamed, since as a tree
 * of JSON values they would take many times the profile's memory. */
#include <inttypes.h>
#include <jansson.h>

#include "base/error.h"
#include "daemon/format/decimal.h"
#include "daemon/format/format.h"

/* Takes the value, which is NULL if it could not be made. */
static bool put_json(FILE *out, const char *before, json_t *value) {
    fputs(before, out);
    bool written = value != NULL && (json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY) == 0 || ferror(out));
    json_decref(value);
    return written;
}

static bool put_frames(FILE *out, const struct profile *profile, bool first) {
    bool ok = true;
    for (uint32_t frame = 0; ok && frame < profile_frame_count(profile); frame++) {
        const char *module = profile_frame_module(profile, frame);
        ok = put_json(out, first && frame == 0 ? "\n" : ",\n",
                      json_pack("{s:s, s:s*}", "name", profile_frame_name(profile, frame), "file",
                                module[0] != '\0' ? module : NULL));
    }
    return ok;
}

static void put_samples(FILE *out, const struct profile *profile, size_t first_frame) {
    char line[PROFILE_MAX_DEPTH * sizeof "4294967295" + 4];
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        char *at = line;
        *at++ = '[';
        for (size_t level = stack.depth; level-- > 0;) {
            at = decimal_put(at, (uint32_t)(first_frame + stack.frames[level]));
            *at++ = level > 0 ? ',' : ']';
        }
        fputs(i > 0 ? ",\n" : "\n", out);
        fwrite(line, 1, (size_t)(at - line), out);
    }
}

/* speedscope shows no comments, so the warnings are only there for programs that read the file. */
static json_t *warnings_json(const struct profile *profile) {
    struct profile_warnings warnings;
    profile_get_warnings(profile, &warnings);
    json_t *list = json_array();
    for (size_t i = 0; i < warnings.count; i++)
        json_array_append_new(list, json_string(warnings.text[i]));
    return list;
}

static bool put_profile(FILE *out, const struct profile *profile, size_t first_frame, bool by_count) {
    static const char *const UNITS[] = {
        [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "none"};
    const struct profile_type_info *type = profile_type_info(profile_get_type(profile));
    fprintf(out, "{\"type\":\"sampled\",\"name\":\"%s\",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRId64,
            type->name, UNITS[by_count ? UNIT_COUNT : type->unit],
            by_count ? profile_total_count(profile) : profile_total_value(profile));
    bool ok = put_json(out, ",\"warnings\":", warnings_json(profile));
    fputs(",\"samples\":[", out);
    put_samples(out, profile, first_frame);
    fputs("],\n\"weights\":[", out);
    for (size_t i = 0; i < profile_stack_count(profile); i++) {
        struct profile_stack stack = profile_stack_at(profile, i);
        fprintf(out, "%s%" PRId64, i > 0 ? "," : "", by_count ? stack.count : stack.value);
    }
    fputs("]}", out);
    return ok;
}

static int write_flat(FILE *out, const struct profile_set *set, struct error *err) {
    char title[PROFILE_TITLE_SIZE];
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",", out);
    bool ok = put_json(out, "\"exporter\":\"dotprof\",\"name\":", json_string(profile_set_title(set, title)));
    fputs(",\"activeProfileIndex\":0,\"shared\":{\"frames\":[", out);
    for (size_t i = 0; ok && i < set->profile_count; i++)
        ok = put_frames(out, set->profiles[i], i == 0);
    fputs("]},\n\"profiles\":[", out);
    size_t first_frame = 0;
    for (size_t i = 0; ok && i < set->profile_count; i++) {
        fputs(i > 0 ? ",\n" : "\n", out);
        ok = put_profile(out, set->profiles[i], first_frame, set->by_count);
        first_frame += profile_frame_count(set->profiles[i]);
    }
    fputs("]}\n", out);
    return ok ? 0 : error_out_of_memory(err);
}

int speedscope_write(FILE *out, const struct profile_set *set, struct error *err) {
    struct flat_profile flats[PROFILE_TYPE_COUNT] = {0};
    const struct profile *profiles[PROFILE_TYPE_COUNT];
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < set->profile_count; i++) {
        rc = flat_profile_open(&flats[i], set->profiles[i], profile_set_detail(set), err);
        profiles[i] = flats[i].profile;
    }
    struct profile_set flat_set = *set;
    flat_set.profiles = profiles;
    if (rc == 0)
        rc = write_flat(out, &flat_set, err);
    for (size_t i = 0; i < set->profile_count; i++)
        flat_profile_close(&flats[i]);
    return rc;
}
