/* How an error's code crosses HTTP, so that the daemon and its commands agree. */
#ifndef DOTPROF_HTTP_STATUS_H
#define DOTPROF_HTTP_STATUS_H

unsigned http_status_of_code(int code);   /* 500 for a code without a status of its own */
int http_code_of_status(unsigned status); /* likewise -EIO */

#endif
