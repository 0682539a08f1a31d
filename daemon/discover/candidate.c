#include "daemon/discover/candidate.h"

#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

pid_t candidate_parse_pid(const char *pattern) {
    char *end = NULL;
    long number = strtol(pattern, &end, 10);
    end += strspn(end, " \t\r\n");
    return *end == '\0' && number > 0 && number <= INT32_MAX ? (pid_t)number : 0;
}

void candidate_program_name(char name[CANDIDATE_NAME_SIZE], const char *path) {
    text_copy(name, CANDIDATE_NAME_SIZE, text_base_name(path));
    char *ending = strrchr(name, '.');
    if (ending != NULL && (strcasecmp(ending, ".dll") == 0 || strcasecmp(ending, ".exe") == 0))
        *ending = '\0';
}

static bool name_matches(const char *pattern, const char *name) {
    return *name != '\0' && (strcasecmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_CASEFOLD) == 0);
}

bool candidate_matches(const char *pattern, pid_t pid, const struct candidate_names *names) {
    pid_t wanted = candidate_parse_pid(pattern);
    if (wanted != 0)
        return wanted == pid;
    char program[CANDIDATE_NAME_SIZE];
    candidate_program_name(program, pattern);
    return name_matches(pattern, names->service) || name_matches(program, names->assembly) ||
           name_matches(program, names->program);
}
