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
    struct error err;
    int code = invocation->settings.types != 0 ? output_check(&request, &err)
                                               : error_set(&err, -EINVAL, "-t none leaves nothing to show");
    struct user_code user_code = result_output_user_code(invocation);
    if (code == 0)
        code = user_code_check(&user_code, &err);
    if (code == 0)
        return EXIT_STATUS_DONE;
    log_error("%s", err.text);
    return code == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
}

int result_output_write(const struct invocation *invocation, const struct window_result *result) {
    const struct profile *profiles[PROFILE_TYPE_COUNT];
    struct profile_set set = {.title = result->process.service, .profiles = profiles, .collections = &result->gc};
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        if (result->profiles[type] != NULL)
            profiles[set.profile_count++] = result->profiles[type];
    struct output_request request = result_output_request(invocation);
    struct error err;
    struct user_code user_code = result_output_user_code(invocation);
    int code = 0;
    for (enum profile_type type = 0; code == 0 && type < PROFILE_TYPE_COUNT; type++)
        code = user_code_apply(&user_code, result->profiles[type], &err);
    if (code == 0 && output_write(&request, &set, &err) == 0)
        return EXIT_STATUS_DONE;
    log_error("%s", err.text);
    return EXIT_STATUS_FAILED;
}
