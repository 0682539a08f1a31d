#include "daemon/cli/file_argument.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool file_has_ending(const char *name, const char *const *endings) {
    const char *ending = strrchr(name, '.');
    for (; ending != NULL && *endings != NULL; endings++)
        if (strcasecmp(ending, *endings) == 0)
            return true;
    return false;
}

/* `shop` and `shop.dll` name a process even where they are files too, as in the application's own folder. */
bool invocation_names_file(const struct invocation *invocation, const char *const *endings) {
    static const char *const program_endings[] = {".dll", ".exe", NULL};
    if (invocation->argument_count == 0 || invocation->target_is_process)
        return false;
    const char *name = invocation->arguments[0];
    if (strcmp(name, "-") == 0 || file_has_ending(name, endings))
        return true;
    if (file_has_ending(name, program_endings))
        return false;
    struct stat file;
    if (stat(name, &file) != 0)
        return strchr(name, '/') != NULL;
    return !S_ISDIR(file.st_mode) && !(S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR));
}
