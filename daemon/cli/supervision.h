/* Finding `daemon --supervise` before anything can fail. */
#ifndef DOTPROF_CLI_SUPERVISION_H
#define DOTPROF_CLI_SUPERVISION_H

#include <stdbool.h>

/* `argv` begins with the command's name. Wrong words are passed over, for the supervised daemon to refuse. False beside
 * a flag with which no daemon runs, such as --help. */
bool supervision_is_asked_for(int argc, char **argv);

#endif
