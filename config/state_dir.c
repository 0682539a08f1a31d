#include "config/state_dir.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Writes the user's XDG state folder, whose specification has relative paths ignored. */
static bool find_user_dir(char out[SETTINGS_TEXT_SIZE]) {
    const char *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (xdg != NULL && xdg[0] == '/')
        return snprintf(out, SETTINGS_TEXT_SIZE, "%s/dotprof", xdg) < SETTINGS_TEXT_SIZE;
    if (home != NULL && home[0] == '/')
        return snprintf(out, SETTINGS_TEXT_SIZE, "%s/.local/state/dotprof", home) < SETTINGS_TEXT_SIZE;
    return false;
}

static bool serves_command(const char *dir, enum command_id command) {
    char path[2 * SETTINGS_TEXT_SIZE];
    bool reads_history = (command & (COMMAND_REPORT | COMMAND_VITALS | COMMAND_DIAGNOSE)) != 0;
    snprintf(path, sizeof path, "%s/%s", dir, reads_history ? STATE_DATABASE_NAME : STATE_SOCKET_NAME);
    return access(path, F_OK) == 0;
}

int state_dir_resolve(struct settings *settings, enum command_id command, struct error *err) {
    char *dir = settings->state_dir;
    if (dir[0] != '\0')
        return 0;
    if (geteuid() != 0) {
        bool found = find_user_dir(dir);
        if (command == COMMAND_DAEMON)
            return found ? 0 : error_set(err, -EINVAL, "HOME names no folder to keep the history in; give --state-dir");
        if (found && (serves_command(dir, command) || access(STATE_DIR_SYSTEM, F_OK) != 0))
            return 0;
    }
    snprintf(dir, SETTINGS_TEXT_SIZE, "%s", STATE_DIR_SYSTEM);
    return 0;
}
