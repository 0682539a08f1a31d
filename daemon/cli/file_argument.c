#include "daemon/cli/file_argument.h"

#include "daemon/format/format.h"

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

static bool shows_lines(const struct invocation *invocation) {
    bool shows = invocation->lines || invocation->output_count == 0;
    for (size_t i = 0; i < invocation->output_count; i++) {
        const struct profile_format *format = profile_format_of_path(invocation->outputs[i], NULL);
        shows |= format != profile_format_named("folded") && format != profile_format_named("speedscope");
    }
    return shows;
}

struct file_request invocation_file_request(const struct invocation *invocation, size_t argument) {
    return (struct file_request){invocation->arguments[argument], &invocation->settings, invocation->settings.types,
                                 invocation->activities, shows_lines(invocation)};
}
