#include "daemon/cli/help.h"

#include <string.h>

#define WIDTH 100
#define DESCRIPTION_COLUMN 32

/* Prints `text` from column `indent`, where the cursor is, breaking lines between words. */
static void print_wrapped(FILE *out, const char *text, int indent) {
    int column = indent;
    while (*text != '\0') {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > WIDTH)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', out);
}

static void print_entry(FILE *out, int indent, const char *term, const char *description) {
    int column = fprintf(out, "%*s%s", indent, "", term);
    if (column + 2 > DESCRIPTION_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", DESCRIPTION_COLUMN - column, "");
    print_wrapped(out, description, DESCRIPTION_COLUMN);
}

const char *help_flag_synopsis(const struct flag *flag, char out[HELP_TEXT_SIZE]) {
    const char letter[] = {'-', flag->letter, ',', ' ', '\0'};
    bool negatable = flag->setting != NULL && flag->setting->kind == SETTING_BOOL;
    snprintf(out, HELP_TEXT_SIZE, "%s--%s%s%s%s", flag->letter ? letter : "", negatable ? "[no-]" : "", flag->name,
             flag->value_name != NULL ? " " : "", flag->value_name != NULL ? flag->value_name : "");
    return out;
}

static void print_flag(FILE *out, const struct flag *flag, enum command_id command) {
    char synopsis[HELP_TEXT_SIZE];
    char description[HELP_TEXT_SIZE];
    const char *fallback = flag->setting != NULL ? setting_default(flag->setting, command) : NULL;
    if (fallback != NULL)
        snprintf(description, sizeof description, "%s (default: %s)", flag->help, fallback);
    else
        snprintf(description, sizeof description, "%s%s", flag->help,
                 flag->setting != NULL && setting_is_list(flag->setting) ? "; may be repeated" : "");
    print_entry(out, flag->letter ? 2 : 6, help_flag_synopsis(flag, synopsis), description);
}

/* The help flags come last, though the table has them before the settings. */
static void print_flags(FILE *out, enum command_id command, bool all) {
    struct flag flag;
    for (size_t cursor = 0; flag_next(command, &cursor, &flag);)
        if (strncmp(flag.name, "help", 4) != 0 && (all || flag.setting == NULL || !flag.setting->advanced))
            print_flag(out, &flag, command);
    for (size_t cursor = 0; flag_next(command, &cursor, &flag);)
        if (strncmp(flag.name, "help", 4) == 0)
            print_flag(out, &flag, command);
}

static void print_keys_of_set(FILE *out) {
    fputs("\nKeys:\n", out);
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++) {
        char term[HELP_TEXT_SIZE];
        snprintf(term, sizeof term, "%s=%s", setting->key, setting->value_name ? setting->value_name : "true|false");
        if (setting->change == CHANGE_BY_SET)
            print_entry(out, 2, term, setting->help);
    }
}

static void print_example(FILE *out, const struct example *example) {
    fprintf(out, "  # %s\n  %s\n", example->purpose, example->command_line);
}

void help_print_command(FILE *out, const struct command *command, bool all) {
    fprintf(out, "Usage: dotprof %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    print_wrapped(out, command->details, 0);
    if (command->id == COMMAND_SET)
        print_keys_of_set(out);
    fputs("\nOptions:\n", out);
    print_flags(out, command->id, all);
    fputs("\nExamples:\n", out);
    for (const struct example *example = command->examples; example->command_line != NULL; example++)
        print_example(out, example);
}

void help_print_overview(FILE *out) {
    fputs("dotprof, " HELP_TAGLINE "\n\nUsage: dotprof COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n", out);
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\n'dotprof COMMAND --help' describes a command, and 'dotprof --version' gives the version.\n"
          "The exit status is 0 when done, 1 after a failure, and 2 for wrong usage.\n\nExamples:\n",
          out);
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        if (command->id & (COMMAND_PS | COMMAND_RECORD | COMMAND_DAEMON | COMMAND_REPORT))
            print_example(out, command->examples);
}
