#include "daemon/cli/result_output.h"

#include "base/log.h"

struct output_request result_output_request(const struct invocation *invocation) {
    return (struct output_request){invocation->outputs, invocation->output_count, invocation->count,
                                   invocation->focus,   invocation->ignore,       invocation->lines};
}

struct user_code result_output_user_code(const struct invocation *invocation) {
    return (struct user_code){setting_list_texts(&invocation->settings.own_code),
                              setting_list_texts(&invocation->settings.source_dirs)};
}

int result_output_check(const struct invocation *invocation) {
    struct output_request request = result_output_request(invocation);
    struct user_code user_code = result_output_user_code(invocation);
    struct error err;
    int code = output_check(&request, &err);
    if (code == 0)
        code = user_code_check(&user_code, &err);
    return command_conclude(code, &err);
}

int result_output_show(const struct invocation *invocation, const char *title, struct profile *const *given,
                       size_t count, const struct gc_summary *collections) {
    const struct profile *profiles[PROFILE_TYPE_COUNT];
    struct profile_set set = {.title = title, .profiles = profiles, .collections = collections};
    struct output_request request = result_output_request(invocation);
    struct error err;
    struct user_code user_code = result_output_user_code(invocation);
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++) {
        if (given[i] != NULL)
            profiles[set.profile_count++] = given[i];
        code = user_code_apply(&user_code, given[i], &err);
    }
    if (code == 0 && output_write(&request, &set, &err) == 0)
        return EXIT_STATUS_DONE;
    log_error("%s", err.text);
    return EXIT_STATUS_FAILED;
}

int result_output_write(const struct invocation *invocation, const struct window_result *result) {
    return result_output_show(invocation, result->process.service, result->profiles, PROFILE_TYPE_COUNT, &result->gc);
}
