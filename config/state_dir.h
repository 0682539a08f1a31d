/* The state folder, which holds the history and the control socket. */
#ifndef DOTPROF_CONFIG_STATE_DIR_H
#define DOTPROF_CONFIG_STATE_DIR_H

#include "config/settings.h"

#define STATE_DIR_SYSTEM "/var/lib/dotprof"
#define STATE_DATABASE_NAME "profiles.db"
#define STATE_SOCKET_NAME "control.sock"

/* Fills in settings->state_dir if it is empty, and creates nothing. Root gets the system's folder, and other users
 * their XDG state folder. A command other than `daemon` gets the system's folder too, if that exists and the user's
 * own lacks what the command reads. */
int state_dir_resolve(struct settings *settings, enum command_id command, struct error *err);

#endif
