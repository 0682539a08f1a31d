#include "daemon/files/pair.h"

#include "base/log.h"
#include "daemon/events/trace_file.h"
#include "daemon/files/fitness.h"
#include "daemon/files/load.h"
#include "daemon/profile/diff.h"

#include <string.h>

static const char *name_of(const struct pair_request *request, size_t side) {
    return trace_file_name(request->files[side].path);
}

static const char *first_type_name(const struct file_profiles *file) {
    return profile_type_info((enum profile_type)__builtin_ctz(file_profiles_types(file)))->name;
}

/* Without -t, a saved profile decides what is made of a trace, and that may have been read by then. */
static int load_files(struct file_pair *pair, const struct pair_request *request, struct error *err) {
    for (size_t side = 0; side < PAIR_SIDES; side++) {
        struct file_request file = request->files[side];
        if (!settings_was_given(file.settings, "types"))
            file.types = PROFILE_ALL_TYPES;
        if (file_profiles_load(&pair->files[side], &file, err) < 0 ||
            file_profiles_check_types(&pair->files[side], &file, err) < 0)
            return err->code;
    }
    return 0;
}

static int choose_types(struct file_pair *pair, const struct pair_request *request, struct error *err) {
    const struct file_profiles *base = &pair->files[PAIR_BASE], *now = &pair->files[PAIR_NEW];
    unsigned types = file_profiles_types(base) & file_profiles_types(now);
    if (types == 0)
        return error_set(err, -ENOENT, "%s is %s%s and %s is %s%s; only profiles of one type can be compared",
                         name_of(request, PAIR_BASE), base->is_trace ? "a trace" : "of the type ",
                         base->is_trace ? "" : first_type_name(base), name_of(request, PAIR_NEW),
                         now->is_trace ? "a trace" : "of the type ", now->is_trace ? "" : first_type_name(now));
    unsigned asked = request->files[PAIR_NEW].settings->types;
    bool are_traces = base->is_trace && now->is_trace;
    for (enum profile_type type = 0; type < PROFILE_SNAPSHOT_TYPES_END; type++) {
        if (((are_traces ? types & asked : types) & PROFILE_BIT(type)) == 0 ||
            (asked == PROFILE_ALL_TYPES && fitness_lacks_events(base->profiles[type]) &&
             fitness_lacks_events(now->profiles[type])))
            continue;
        pair->profiles[PAIR_BASE][pair->count] = base->profiles[type];
        pair->profiles[PAIR_NEW][pair->count++] = now->profiles[type];
    }
    return pair->count > 0 ? 0 : error_set(err, -ENODATA, "neither file has events that make a profile");
}

static int doubt(const struct pair_request *request, const struct error *reason) {
    if (request->is_strict)
        return reason->code;
    log_warn("%s", reason->text);
    return 0;
}

/* A program that has become slower runs longer at the same rate, so whole runs go by their totals. */
static int choose_basis(const struct file_pair *pair, const struct pair_request *request, enum profile_per *per,
                        struct error *err) {
    bool is_base_whole = profile_get_info(pair->profiles[PAIR_BASE][0])->is_whole_run;
    bool is_new_whole = profile_get_info(pair->profiles[PAIR_NEW][0])->is_whole_run;
    *per = is_base_whole && is_new_whole ? PER_RUN : PER_SECOND;
    if (is_base_whole == is_new_whole || profile_type_info(profile_get_type(pair->profiles[PAIR_NEW][0]))->is_level)
        return 0;
    error_set(
        err, -ENODATA, "%s covers a whole run of a program and %s only a stretch of time%s --per second or --per run",
        name_of(request, is_base_whole ? PAIR_BASE : PAIR_NEW), name_of(request, is_base_whole ? PAIR_NEW : PAIR_BASE),
        request->is_strict ? "; record both in the same way, or choose"
                           : ", so they are compared per second; to choose, give");
    return doubt(request, err);
}

static int parse_basis(const char *text, enum profile_per *per, struct error *err) {
    if (diff_parse_per(text, per, err) < 0 || (*per != PER_RUN && *per != PER_SECOND))
        return error_set(err, -EINVAL, "--per: files are compared per run or per second, not per '%.40s'", text);
    return 0;
}

static int check_fitness(const struct file_pair *pair, const struct pair_request *request, size_t index,
                         struct error *err) {
    for (size_t side = 0; side < PAIR_SIDES && request->is_strict; side++)
        if (fitness_check(pair->profiles[side][index], request->share, err) < 0)
            return error_prefix(err, "--fail-above cannot go by %s", name_of(request, side));
    return fitness_check_pair(pair->profiles[PAIR_BASE][index], pair->profiles[PAIR_NEW][index], err) < 0
               ? doubt(request, err)
               : 0;
}

int file_pair_load(struct file_pair *pair, const struct pair_request *request, struct error *err) {
    *pair = (struct file_pair){0};
    enum profile_per per = PER_SECOND;
    if (strcmp(request->files[PAIR_BASE].path, "-") == 0 && strcmp(request->files[PAIR_NEW].path, "-") == 0)
        return error_set(err, -EINVAL, "only one of the two files can be standard input");
    if ((request->per != NULL && parse_basis(request->per, &per, err) < 0) || load_files(pair, request, err) < 0 ||
        choose_types(pair, request, err) < 0)
        return err->code;
    for (size_t i = 0; i < pair->count; i++)
        if (check_fitness(pair, request, i, err) < 0)
            return err->code;
    if (request->per == NULL && choose_basis(pair, request, &per, err) < 0)
        return err->code;
    for (size_t side = 0; side < PAIR_SIDES; side++)
        for (size_t i = 0; i < pair->count; i++)
            profile_edit_info(pair->profiles[side][i])->basis.per = per;
    return 0;
}

void file_pair_close(struct file_pair *pair) {
    for (size_t side = 0; side < PAIR_SIDES; side++)
        file_profiles_close(&pair->files[side]);
    pair->count = 0;
}
