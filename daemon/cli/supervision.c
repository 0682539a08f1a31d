#include "daemon/cli/supervision.h"

#include "base/error.h"
#include "daemon/cli/command_words.h"

#include <string.h>

bool supervision_is_asked_for(int argc, char **argv) {
    struct error err;
    struct word_reader reader = {command_find(argv[0], &err), argv + 1, argv + argc};
    if (reader.command == NULL || reader.command->id != COMMAND_DAEMON)
        return false;
    bool is_asked_for = false;
    struct word word;
    for (int result; (result = word_next(&reader, &word, &err)) != 0;) {
        bool is_on = false;
        if (result < 0 || !word.is_flag || word.flag.kind != FLAG_SWITCH ||
            value_parse_bool(word.value, &is_on, &err) < 0)
            continue;
        if (strcmp(word.flag.name, "supervise") == 0)
            is_asked_for = is_on;
        else if (is_on && (strncmp(word.flag.name, "help", 4) == 0 || strcmp(word.flag.name, "check-config") == 0))
            return false;
    }
    return is_asked_for;
}
