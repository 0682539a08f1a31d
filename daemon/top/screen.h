/* `top` on a terminal: drawing and keys. One thread at a time may call it, and any call may block on the terminal. */
#ifndef DOTPROF_TOP_SCREEN_H
#define DOTPROF_TOP_SCREEN_H

#include "daemon/top/view.h"

struct top_screen;

/* Takes over the terminal. The type key goes through `types`. NULL if the terminal is unknown or memory is short.
 * ncurses claims SIGINT, SIGTERM and SIGTSTP unless they already have a handler. */
struct top_screen *top_screen_open(struct top_view *view, unsigned types);
void top_screen_close(struct top_screen *screen);

/* Takes the windows in `arrived`, obeys the keys that are waiting, and draws what has changed.
 * Returns 1 when the user quits, else 0 or -ENOMEM. */
int top_screen_update(struct top_screen *screen, struct top_windows *arrived, struct error *err);

/* Gives the terminal back until the next update. */
void top_screen_leave(struct top_screen *screen);

#endif
