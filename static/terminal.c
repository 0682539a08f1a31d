/* A terminal that the machine has no description of gets that of `screen`, which all in use today understand. */
#include "static/stand_ins.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>

extern const char SPARE_TERMINFO[]; /* data.S */

SCREEN *open_described(const char *type, FILE *out, FILE *in) THE_LIBRARYS(newterm);
SCREEN *open_terminal(const char *type, FILE *out, FILE *in) IN_PLACE_OF(newterm);

SCREEN *open_terminal(const char *type, FILE *out, FILE *in) {
    SCREEN *screen = open_described(type, out, in);
    const char *name = type != NULL ? type : getenv("TERM");
    if (screen != NULL || name == NULL || *name == '\0' || strcmp(name, "dumb") == 0)
        return screen;
    /* ncurses takes a whole description in place of a folder's name. */
    return setenv("TERMINFO", SPARE_TERMINFO, 1) == 0 ? open_described("screen", out, in) : NULL;
}
