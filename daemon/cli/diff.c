/* `dotprof diff`: what changed between two files, and whether that should fail a build. */
#include "base/log.h"
#include "daemon/cli/file_argument.h"
#include "daemon/cli/result_output.h"
#include "daemon/files/pair.h"
#include "daemon/format/verdict.h"
#include "daemon/profile/filter.h"

static int read_request(const struct invocation *invocation, struct pair_request *request, struct error *err) {
    *request = (struct pair_request){
        {invocation_file_request(invocation, PAIR_BASE), invocation_file_request(invocation, PAIR_NEW)},
        .per = invocation->per,
        .is_strict = invocation->fail_above != NULL};
    if (request->is_strict && invocation->count)
        return error_set(err, -EINVAL, "--fail-above goes by time, bytes or throws; leave out --count");
    if (request->is_strict && value_parse_percent(invocation->fail_above, &request->share, err) < 0)
        return error_prefix(err, "--fail-above");
    return 0;
}

static int show(const struct invocation *invocation, const struct file_pair *pair, struct error *err) {
    struct user_code code = result_output_user_code(invocation);
    for (size_t i = 0; i < pair->count; i++) {
        profile_set_own_code(pair->profiles[PAIR_BASE][i], &code.prefixes);
        if (user_code_apply(&code, pair->profiles[PAIR_NEW][i], err) < 0)
            return err->code;
    }
    struct output_request request = result_output_request(invocation);
    struct profile_set set = {pair->files[PAIR_NEW].title, (const struct profile *const *)pair->profiles[PAIR_NEW],
                              pair->count, .bases = (const struct profile *const *)pair->profiles[PAIR_BASE]};
    return output_write(&request, &set, err);
}

/* A pattern with a typing error would pass every build. */
static bool is_all_filtered_out(struct profile *const kept[PAIR_SIDES]) {
    return profile_stack_count(kept[PAIR_BASE]) + profile_stack_count(kept[PAIR_NEW]) == 0 &&
           profile_get_info(kept[PAIR_NEW])->filtered_out > 0 &&
           profile_type_info(profile_get_type(kept[PAIR_NEW]))->is_thread_time;
}

/* Returns the number of regressions, or -errno. */
static int judge_type(const struct file_pair *pair, size_t index, const struct profile_filter *filter, double share,
                      struct error *err) {
    struct profile *kept[PAIR_SIDES] = {NULL, NULL};
    struct growths growths = {0};
    int code = 0;
    for (size_t side = 0; code == 0 && side < PAIR_SIDES; side++)
        code = profile_filter_apply(filter, pair->profiles[side][index], &kept[side], err);
    if (code == 0 && is_all_filtered_out(kept))
        code = error_set(err, -ENODATA, "no stack of either file passes --focus and --ignore");
    struct regression_rule rule = {share, REGRESSION_FALSE_ALARMS / (double)pair->count};
    if (code == 0)
        code = regression_find(kept[PAIR_BASE], kept[PAIR_NEW], rule, &growths, err);
    if (code == 0) {
        putchar('\n');
        verdict_write(stdout, kept[PAIR_NEW], share, &growths);
        code = (int)growths.regressions;
    }
    growths_free(&growths);
    for (size_t side = 0; side < PAIR_SIDES; side++)
        profile_free(kept[side]);
    return code;
}

static int judge(const struct invocation *invocation, const struct file_pair *pair, double share, struct error *err) {
    struct profile_filter *filter = NULL;
    int regressions = profile_filter_new(invocation->focus, invocation->ignore, &filter, err);
    for (size_t i = 0; regressions >= 0 && i < pair->count; i++) {
        int more = judge_type(pair, i, filter, share, err);
        regressions = more < 0 ? more : regressions + more;
    }
    profile_filter_free(filter);
    return regressions;
}

int command_diff(const struct invocation *invocation) {
    if (result_output_check(invocation) != EXIT_STATUS_DONE)
        return EXIT_STATUS_NOT_COMPARED;
    struct pair_request request;
    struct file_pair pair = {0};
    struct error err;
    int result = read_request(invocation, &request, &err);
    if (result == 0)
        result = file_pair_load(&pair, &request, &err);
    if (result == 0)
        result = show(invocation, &pair, &err);
    if (result == 0 && request.is_strict)
        result = judge(invocation, &pair, request.share, &err);
    file_pair_close(&pair);
    /* main would give this failure the status of a regression. */
    if (result >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        result = error_system(&err, errno != 0 ? -errno : -EIO, "cannot write to standard output");
    if (result < 0)
        log_error("%s", err.text);
    return result < 0 ? EXIT_STATUS_NOT_COMPARED : result > 0 ? EXIT_STATUS_REGRESSED : EXIT_STATUS_DONE;
}
