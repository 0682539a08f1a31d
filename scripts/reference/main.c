#include "scripts/reference/reference.h"

#include <string.h>

const char *reference_change_name(const struct setting *setting) {
    static const char *const names[] = {
        [CHANGE_BY_SET] = "set", [CHANGE_BY_RELOAD] = "reload", [CHANGE_BY_RESTART] = "restart"};
    return setting->commands & COMMAND_DAEMON ? names[setting->change] : "-";
}

int main(int argc, char **argv) {
    const char *format = argc == 2 ? argv[1] : "";
    if (strcmp(format, "man") == 0) {
        reference_write_man();
    } else if (strcmp(format, "bash") == 0) {
        reference_write_bash();
    } else if (strcmp(format, "markdown") == 0) {
        reference_write_markdown();
    } else {
        fputs("usage: reference man|bash|markdown\n", stderr);
        return EXIT_STATUS_USAGE;
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_STATUS_DONE : EXIT_STATUS_FAILED;
}
