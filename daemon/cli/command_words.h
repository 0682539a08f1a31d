/* Splitting a command line into flags with their values, and other words.
 *
 * getopt_long is not used: it keeps global state, which a reload would share with other threads, and takes
 * abbreviations, which every new flag could then break. */
#ifndef DOTPROF_CLI_COMMAND_WORDS_H
#define DOTPROF_CLI_COMMAND_WORDS_H

#include "daemon/cli/command_table.h"

struct word_reader {
    const struct command *command;
    char **next; /* once the end is reached: what follows `--`, which may be nothing */
    char **end;
};

struct word {
    bool is_flag;
    struct flag flag;
    const char *value; /* the flag's value ("true" or "false" for one that takes none), or the word itself */
};

/* Takes `--flag value`, `--flag=value`, `-f value`, `-fvalue` and `--no-flag`.
 * Returns 1, 0 at the end or at `--`, or -EINVAL. */
int word_next(struct word_reader *reader, struct word *word, struct error *err);

#endif
