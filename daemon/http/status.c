#include "daemon/http/status.h"

#include "base/macros.h"

#include <errno.h>

static const struct {
    int code;
    unsigned status;
} pairs[] = {{-EINVAL, 400}, {-EPERM, 403}, {-ESRCH, 404}, {-ENOTUNIQ, 409}, {-EBUSY, 429}, {-EAGAIN, 503}};

unsigned http_status_of_code(int code) {
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        if (pairs[i].code == code)
            return pairs[i].status;
    return 500;
}

int http_code_of_status(unsigned status) {
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        if (pairs[i].status == status)
            return pairs[i].code;
    return -EIO;
}
