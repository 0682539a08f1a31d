/* The commands and their flags, as data for the parser, the help, the man page and the shell completion. */
#ifndef DOTPROF_CLI_COMMAND_TABLE_H
#define DOTPROF_CLI_COMMAND_TABLE_H

#include "config/invocation.h"
#include "config/table.h"

#define COMMAND_MAX_EXAMPLES 5
#define COMMAND_ANY (~0U) /* as a mask of commands */

struct example {
    const char *command_line;
    const char *purpose;
};

struct command {
    const char *name;
    enum command_id id;
    const char *usage; /* what follows the name */
    const char *summary;
    const char *details;
    size_t max_arguments;
    struct example examples[COMMAND_MAX_EXAMPLES + 1]; /* ends in a NULL command line */
};

/* Ends in a row whose name is NULL. */
extern const struct command COMMANDS[];

/* What a flag does with its value. */
enum flag_kind {
    FLAG_SWITCH,   /* sets a bool of the invocation */
    FLAG_TEXT,     /* a const char * */
    FLAG_DURATION, /* an int64_t */
    FLAG_WHEN,     /* an int64_t */
    FLAG_WHERE,    /* adds to a struct where */
    FLAG_BASE_WHERE,
    FLAG_OUTPUT,
    FLAG_PID,
    FLAG_NAME,
    FLAG_SETTING,
};

#define FLAG_NAME_SIZE 40

/* A flag of a command's own, or one that stands for a setting. */
struct flag {
    char name[FLAG_NAME_SIZE]; /* without the leading dashes */
    char letter;               /* or 0 */
    enum flag_kind kind;
    size_t offset; /* in struct invocation */
    unsigned commands;
    const char *value_name; /* NULL if it takes no value */
    const char *help;
    const struct setting *setting;
};

/* The command of this name; else NULL, with an error that gives the nearest one. */
const struct command *command_find(const char *name, struct error *err);

/* Steps through the flags of some commands (a mask), their own before the settings. Start with *cursor at 0. */
bool flag_next(unsigned commands, size_t *cursor, struct flag *flag);

#endif
