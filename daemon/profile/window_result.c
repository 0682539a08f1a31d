#include "daemon/profile/window_result.h"

#include <stdlib.h>

#include "daemon/profile/profile.h"

void window_result_free(struct window_result *result) {
    if (result == NULL)
        return;
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        profile_free(result->profiles[type]);
    free(result);
}
