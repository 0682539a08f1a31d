#include "scripts/reference/reference.h"

/* Prints a line of text, with the characters that roff would change or obey escaped. */
static void print_line(const char *text) {
    fputs("\\&", stdout);
    for (; *text != '\0'; text++) {
        if (*text == '-' || *text == '\'' || *text == '~')
            fputs(*text == '-' ? "\\-" : *text == '~' ? "\\(ti" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_entry(const char *term, const char *description) {
    fputs(".TP\n.B ", stdout);
    print_line(term);
    print_line(description);
}

static void print_command(const struct command *command) {
    char text[HELP_TEXT_SIZE];
    snprintf(text, sizeof text, "dotprof %s %s", command->name, command->usage);
    fputs(".SS ", stdout);
    print_line(text);
    snprintf(text, sizeof text, "%s.", command->summary);
    print_line(text);
    print_line(command->details);
    struct flag flag;
    for (size_t cursor = 0; flag_next(command->id, &cursor, &flag);)
        if (flag.setting == NULL && flag.commands != COMMAND_ANY)
            print_entry(help_flag_synopsis(&flag, text), flag.help);
}

static void print_setting(const struct flag *flag) {
    const struct setting *setting = flag->setting;
    char synopsis[HELP_TEXT_SIZE];
    char text[2 * HELP_TEXT_SIZE];
    snprintf(text, sizeof text, "%s: %s", setting->key, help_flag_synopsis(flag, synopsis));
    print_entry(text, setting->help);
    puts(".br");
    if (setting->fallback != NULL)
        printf("Default: %s%s%s.\n", setting->fallback, setting->one_off_fallback ? "; outside the daemon, " : "",
               setting->one_off_fallback ? setting->one_off_fallback : "");
    if (setting->commands & COMMAND_DAEMON)
        printf("Changed by: %s.\n", reference_change_name(setting));
}

static void print_settings(void) {
    puts(".SH SETTINGS");
    print_line(
        "A setting comes from the JSON file that --config or DOTPROF_CONFIG names, from the variable "
        "DOTPROF_KEY, or from its flag; the later of these wins. 'dotprof COMMAND --help-all' lists those that a "
        "command takes. In a running daemon, a setting is changed by 'dotprof set' (or a reload), by a reload "
        "(SIGHUP), or only by a restart.");
    struct flag flag;
    for (size_t cursor = 0; flag_next(COMMAND_ANY, &cursor, &flag);)
        if (flag.setting != NULL)
            print_setting(&flag);
}

void reference_write_man(void) {
    puts(".TH DOTPROF 1 \"\" \"dotprof " DOTPROF_VERSION "\"\n.nh\n.ad l\n.SH NAME\ndotprof \\- " HELP_TAGLINE
         "\n.SH SYNOPSIS\n.B dotprof\nCOMMAND [ARGUMENTS] [OPTIONS]\n.SH COMMANDS");
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        print_command(command);
    print_settings();
    puts(".SH EXIT STATUS\n0 when done, 1 after a failure, and 2 for wrong usage or a bad setting.\n.SH FILES");
    print_entry("/etc/dotprof/config.json", "The settings of the service");
    print_entry("/var/lib/dotprof", "The history and the control socket of the service");
    puts(".SH EXAMPLES");
    for (const struct command *command = COMMANDS; command->name != NULL; command++)
        for (const struct example *example = command->examples; example->command_line != NULL; example++)
            print_entry(example->command_line, example->purpose);
}
