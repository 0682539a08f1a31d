#include "scripts/reference/reference.h"

/* Prints a table cell with its opening bar. */
static void print_cell(const char *text, bool is_code) {
    fputs(is_code ? "| `" : "| ", stdout);
    for (; *text != '\0'; text++)
        printf("%s%c", *text == '|' || (!is_code && (*text == '*' || *text == '~')) ? "\\" : "", *text);
    fputs(is_code ? "` " : " ", stdout);
}

static void print_command(const struct command *command) {
    printf("\n## %s\n\n`dotprof %s %s`\n\n%s. %s\n\n```sh\n", command->name, command->name, command->usage,
           command->summary, command->details);
    for (const struct example *example = command->examples; example->command_line != NULL; example++)
        printf("# %s\n%s\n", example->purpose, example->command_line);
    puts("```\n\n| Option | Meaning |\n|---|---|");
    struct flag flag;
    for (size_t cursor = 0; flag_next(command->id, &cursor, &flag);) {
        char synopsis[HELP_TEXT_SIZE];
        if (flag.setting != NULL || flag.commands == COMMAND_ANY)
            continue;
        print_cell(help_flag_synopsis(&flag, synopsis), true);
        print_cell(flag.help, false);
        puts("|");
    }
}

static void print_setting(const struct setting *setting) {
    print_cell(setting->key, true);
    print_cell(setting->help, false);
    fputs("| ", stdout);
    if (setting->fallback != NULL)
        printf("`%s` ", setting->fallback);
    if (setting->one_off_fallback != NULL)
        printf("in the daemon, else `%s` ", setting->one_off_fallback);
    if (setting->least != NULL)
        printf("| %s to %s ", setting->least, setting->most);
    else
        print_cell(setting->value_name != NULL ? setting->value_name : "true|false", true);
    fputs("|", stdout);
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        if (setting->commands & command->id)
            printf(" %s", command->name);
    printf(" | %s |\n", reference_change_name(setting));
}

static void print_settings(const char *title, bool advanced) {
    printf("\n## %s\n\n| Key | Meaning | Default | Values | Commands | Changed by |\n|---|---|---|---|---|---|\n",
           title);
    for (const struct setting *setting = SETTINGS_TABLE; setting->key != NULL; setting++)
        if (setting->advanced == advanced)
            print_setting(setting);
}

void reference_write_markdown(void) {
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        print_command(command);
    print_settings("Settings", false);
    print_settings("Limits and seldom used settings", true);
}
