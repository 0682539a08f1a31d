#include "scripts/reference/reference.h"

/* Prints the words that can be the flag's value. Returns false if it has no fixed ones. */
static bool print_choices(const struct flag *flag) {
    if (flag->setting == NULL || (flag->setting->kind != SETTING_TYPES && flag->setting->choices == NULL))
        return false;
    fputs("words='", stdout);
    if (flag->setting->kind == SETTING_TYPES) {
        for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
            printf("%s ", profile_type_info(type)->name);
        fputs("all", stdout);
    }
    for (const char *const *choice = flag->setting->choices; choice != NULL && *choice != NULL; choice++)
        printf("%s ", *choice);
    fputs("'", stdout);
    return true;
}

/* After a flag that takes a path, no words are offered, so that bash falls back to file names. */
static void print_value_case(const struct flag *flag) {
    printf("    --%s", flag->name);
    if (flag->letter)
        printf(" | -%c", flag->letter);
    fputs(") ", stdout);
    if (!print_choices(flag))
        fputs("return", stdout);
    puts(" ;;");
}

static void print_command_case(const struct command *command) {
    printf("    %s) words='", command->name);
    struct flag flag;
    for (size_t cursor = 0; flag_next(command->id, &cursor, &flag);)
        printf("--%s ", flag.name);
    puts("' ;;");
}

void reference_write_bash(void) {
    puts("# shellcheck shell=bash\n_dotprof() {\n    local current=$2 previous=$3 words='' prefix=''\n"
         "    case ${COMP_WORDS[1]} in");
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        print_command_case(command);
    fputs("    esac\n    [[ $current == -* ]] || words=\n    ((COMP_CWORD > 1)) || words='--help --version", stdout);
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        printf(" %s", command->name);
    puts("'\n    case $previous in");
    struct flag flag;
    for (size_t cursor = 0; flag_next(COMMAND_ANY, &cursor, &flag);)
        if (flag.value_name != NULL)
            print_value_case(&flag);
    puts("    esac\n    [[ $current != *,* ]] || prefix=${current%,*},\n"
         "    mapfile -t COMPREPLY < <(compgen -P \"$prefix\" -W \"$words\" -- \"${current##*,}\")\n"
         "}\ncomplete -o default -F _dotprof dotprof");
}
