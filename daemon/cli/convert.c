/* `dotprof convert`: the profiles of a file, in other formats. */
#include "base/macros.h"
#include "daemon/cli/file_argument.h"
#include "daemon/cli/result_output.h"
#include "daemon/files/load.h"

int command_convert(const struct invocation *invocation) {
    int status = result_output_check(invocation);
    if (status != EXIT_STATUS_DONE)
        return status;
    struct file_request request = invocation_file_request(invocation, 0);
    struct file_profiles file;
    struct error err;
    if (file_profiles_load(&file, &request, &err) < 0 || file_profiles_check_types(&file, &request, &err) < 0)
        status = command_conclude(err.code, &err);
    else
        status =
            result_output_show(invocation, file.title, file.profiles, ARRAY_LENGTH(file.profiles), &file.collections);
    file_profiles_close(&file);
    return status;
}
