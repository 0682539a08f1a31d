/* Shows `top`'s windows from a thread of its own, so that a blocked terminal or pipe never holds up the thread that
 * reads the process's streams. While the output is blocked, only the latest windows are kept. */
#ifndef DOTPROF_TOP_DISPLAY_H
#define DOTPROF_TOP_DISPLAY_H

#include "base/clock.h"
#include "config/invocation.h"
#include "daemon/profile/window_result.h"

#define TOP_WINDOW_NS NS_PER_SECOND

struct top_display;

/* Shows nothing yet. Returns 0, -EINVAL for a bad --focus or --ignore, or another -errno. */
int top_display_new(const struct invocation *invocation, struct top_display **display, struct error *err);

/* Waits until all is written, gives the terminal back and frees the display. Returns why it failed, if it did. */
int top_display_close(struct top_display *display, struct error *err);

/* The next four never block. */

/* Call it once SIGINT, SIGTERM and SIGTSTP have their handlers. The user may choose among `types`. */
void top_display_start(struct top_display *display, unsigned types, bool through_daemon);
void top_display_post(struct top_display *display, struct window_result *window); /* takes ownership */
/* The one type that the user wants to see now, as a mask. */
unsigned top_display_types(const struct top_display *display);
/* False once the user has quit or the output has failed. */
bool top_display_is_wanted(const struct top_display *display);

/* Around Ctrl-Z. These block, so no session may be open. */
void top_display_suspend(struct top_display *display);
void top_display_resume(struct top_display *display);

#endif
