/* Writes a window's profiles where a command line asks. The last three functions report their own errors and return an
 * exit status. */
#ifndef DOTPROF_CLI_RESULT_OUTPUT_H
#define DOTPROF_CLI_RESULT_OUTPUT_H

#include "daemon/cli/command.h"
#include "daemon/format/output.h"
#include "daemon/format/user_code.h"
#include "daemon/profile/window_result.h"

struct output_request result_output_request(const struct invocation *invocation);
struct user_code result_output_user_code(const struct invocation *invocation);

/* Before the work starts, so that none is wasted on a bad name. */
int result_output_check(const struct invocation *invocation);

/* Of `given`, which may hold NULLs, at most PROFILE_TYPE_COUNT are profiles. */
int result_output_show(const struct invocation *invocation, const char *title, struct profile *const *given,
                       size_t count, const struct gc_summary *collections);

int result_output_write(const struct invocation *invocation, const struct window_result *result);

#endif
