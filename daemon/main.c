#include "base/log.h"
#include "config/sources.h"
#include "daemon/cli/command.h"
#include "daemon/cli/help.h"
#include "daemon/cli/supervision.h"
#include "daemon/supervise/supervisor.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Otherwise a socket or the database would get a closed stream's number, and then our messages. */
static void reserve_standard_streams(void) {
    int fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO)
        fd = dup(fd);
    if (fd >= 0)
        close(fd);
}

static int fail(const struct error *err) {
    return command_conclude(err->code, err);
}

static int check_config(const struct invocation *invocation) {
    const struct settings *settings = &invocation->settings;
    const char *files[] = {settings->listen_token_file, settings->push_basic_auth_file, settings->push_token_file,
                           settings->push_ca_file};
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (files[i][0] != '\0' && access(files[i], R_OK) != 0) {
            error_system(&err, -errno, "cannot read %s, which the settings name", files[i]);
            return fail(&err);
        }
    }
    return settings_write_file(settings, stdout, &err) < 0 ? fail(&err) : EXIT_STATUS_DONE;
}

static int dispatch(const struct invocation *invocation, int pulse_fd) {
    /* These must stop their sessions even when their reader has gone. The others may end as any filter does. */
    if (invocation->id & (COMMAND_RECORD | COMMAND_EVENTS | COMMAND_DAEMON | COMMAND_TOP | COMMAND_STACKS |
                          COMMAND_SNAPSHOT | COMMAND_DIAGNOSE))
        signal(SIGPIPE, SIG_IGN);
    switch (invocation->id) {
    case COMMAND_PS:
        return command_ps(invocation);
    case COMMAND_RECORD:
        return command_record(invocation);
    case COMMAND_CONVERT:
        return command_convert(invocation);
    case COMMAND_DIFF:
        return command_diff(invocation);
    case COMMAND_EVENTS:
        return command_events(invocation);
    case COMMAND_DAEMON:
        return invocation->check_config ? check_config(invocation) : command_daemon(invocation, pulse_fd);
    case COMMAND_STATUS:
        return command_status(invocation);
    case COMMAND_SET:
        return command_set(invocation);
    case COMMAND_REPORT:
        return command_report(invocation);
    case COMMAND_TOP:
        return command_top(invocation);
    case COMMAND_DIAGNOSE:
        return command_diagnose(invocation);
    case COMMAND_VITALS:
        return command_vitals(invocation);
    case COMMAND_STACKS:
        return command_stacks(invocation);
    case COMMAND_SNAPSHOT:
        return command_snapshot(invocation);
    }
    return EXIT_STATUS_USAGE;
}

static int print_help(const char *name, bool all) {
    if (name == NULL) {
        help_print_overview(stdout);
        return EXIT_STATUS_DONE;
    }
    struct error err;
    const struct command *command = command_find(name, &err);
    if (command == NULL)
        return fail(&err);
    help_print_command(stdout, command, all);
    return EXIT_STATUS_DONE;
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_STATUS_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        puts("dotprof " DOTPROF_VERSION);
        return EXIT_STATUS_DONE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0)
        return print_help(argv[2], false);

    int pulse_fd = supervision_is_asked_for(argc - 1, argv + 1) ? supervisor_start() : -1;
    struct invocation invocation = {0};
    struct error err;
    if (invocation_parse(&invocation, argc - 1, argv + 1, &err) < 0) {
        int status = fail(&err);
        return invocation.id == COMMAND_DIFF ? EXIT_STATUS_NOT_COMPARED : status;
    }
    if (invocation.help || invocation.help_all)
        return print_help(argv[1], invocation.help_all);
    return dispatch(&invocation, pulse_fd);
}

int main(int argc, char **argv) {
    reserve_standard_streams();
    setlocale(LC_CTYPE, "");
    int status = run(argc, argv);
    errno = 0;
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status == EXIT_STATUS_DONE) {
        log_error("cannot write to standard output: %s", strerror(errno != 0 ? errno : EIO));
        return EXIT_STATUS_FAILED;
    }
    return status;
}
