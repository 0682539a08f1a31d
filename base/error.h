/* Errors are described where they happen and logged once, by whoever knows what to do about them. */
#ifndef DOTPROF_BASE_ERROR_H
#define DOTPROF_BASE_ERROR_H

#include <errno.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))

/* Lives on the caller's stack, so that reporting a failed allocation needs none. */
struct error {
    int code; /* -errno */
    char text[512];
};

/* Fills `err` and returns `code`, which is negative. The text is cleaned, so it may quote a target. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same, followed by ": " and the system's description of `code`. */
int error_system(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Puts "context: " before the text and returns the code. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether a failure is a want of our own, which passes, and says nothing about what was asked for. */
static inline bool error_is_shortage(int code) {
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -ENOBUFS;
}

static inline int error_out_of_memory(struct error *err) {
    error_set(err, -ENOMEM, "out of memory");
    return -ENOMEM;
}

#endif
