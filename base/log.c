#include "base/log.h"

#include "base/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { MAX_MESSAGE = 1024 }; /* well under PIPE_BUF, so a writable pipe takes a line whole */

static void write_unless_blocked(const char *line) {
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, 0) == 1 && (output.revents & POLLOUT) != 0) {
        ssize_t written = write(STDERR_FILENO, line, strlen(line));
        (void)written; /* there is nowhere to report this */
    }
}

/* systemd names the journal's socket by device and inode; the variable alone may be merely inherited. */
static bool writes_to_journal(void) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat output;
    if (journal == NULL || fstat(STDERR_FILENO, &output) != 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%llu:%llu", (unsigned long long)output.st_dev,
             (unsigned long long)output.st_ino);
    return strcmp(identity, journal) == 0;
}

PRINTF_LIKE(3, 0) static void log_line(int priority, const char *label, const char *format, va_list arguments) {
    int saved_errno = errno;
    char message[MAX_MESSAGE];
    vsnprintf(message, sizeof message, format, arguments);
    text_clean(message);
    char line[MAX_MESSAGE + 64];
    if (writes_to_journal())
        snprintf(line, sizeof line, "<%d>%s\n", priority, message);
    else
        snprintf(line, sizeof line, "%sdotprof: %s%s\n", isatty(STDERR_FILENO) ? ERASE_LINE : "", label, message);
    write_unless_blocked(line);
    errno = saved_errno;
}

void log_info(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_INFO, "", format, arguments);
    va_end(arguments);
}

void log_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_WARNING, "warning: ", format, arguments);
    va_end(arguments);
}

void log_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_ERR, "error: ", format, arguments);
    va_end(arguments);
}

void log_progress(const char *format, ...) {
    struct winsize terminal;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0)
        return;
    char line[MAX_MESSAGE] = ERASE_LINE;
    char *message = line + strlen(ERASE_LINE);
    size_t room = sizeof line - strlen(ERASE_LINE);
    if (terminal.ws_col > 0 && terminal.ws_col < room)
        room = terminal.ws_col; /* a line that wraps cannot be erased */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, room, format, arguments);
    va_end(arguments);
    text_clean(message);
    write_unless_blocked(line);
}

void log_progress_clear(void) {
    log_progress("%s", "");
}
