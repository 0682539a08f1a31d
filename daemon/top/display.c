#include "daemon/top/display.h"

#include "daemon/top/screen.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

enum { TURN_MS = 50 };

struct top_display {
    pthread_t thread;
    bool started;
    bool suspended; /* the feeding thread holds screen_lock */
    bool interactive;
    unsigned offered_types;
    struct profile_filter *filter;

    /* The thread's own, until it is joined. */
    struct top_view view;
    struct error failure; /* its code is 0 if there is none */

    pthread_mutex_t screen_lock; /* held while the terminal is used, which can be for ever */
    struct top_screen *screen;

    pthread_mutex_t inbox_lock; /* never held across I/O */
    struct top_windows inbox;

    atomic_uint types;
    atomic_bool wanted;
    atomic_bool closing;
};

/* A job in the background is stopped when it touches the terminal. This lets that happen while no session is open. */
static void wait_for_foreground(const struct top_display *display) {
    if (display->interactive)
        tcdrain(STDOUT_FILENO);
}

int top_display_new(const struct invocation *invocation, struct top_display **display, struct error *err) {
    struct top_display *made = calloc(1, sizeof *made);
    if (made == NULL)
        return error_out_of_memory(err);
    if ((invocation->focus != NULL || invocation->ignore != NULL) &&
        profile_filter_new(invocation->focus, invocation->ignore, &made->filter, err) < 0) {
        free(made);
        return err->code;
    }
    const char *terminal = getenv("TERM");
    made->interactive =
        isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal != NULL && strcmp(terminal, "dumb") != 0;
    made->view.type = invocation->settings.types == 0 ? PROFILE_CPU : __builtin_ctz(invocation->settings.types);
    made->view.by_count = invocation->count;
    made->view.by_line = invocation->lines;
    made->view.own_prefixes = setting_list_texts(&invocation->settings.own_code);
    made->view.filter = made->filter;
    pthread_mutex_init(&made->screen_lock, NULL);
    pthread_mutex_init(&made->inbox_lock, NULL);
    atomic_init(&made->types, PROFILE_BIT(made->view.type));
    atomic_init(&made->wanted, true);
    atomic_init(&made->closing, false);
    wait_for_foreground(made);
    *display = made;
    return 0;
}

static struct top_windows take_inbox(struct top_display *display) {
    pthread_mutex_lock(&display->inbox_lock);
    struct top_windows taken = display->inbox;
    display->inbox.count = 0;
    pthread_mutex_unlock(&display->inbox_lock);
    return taken;
}

/* Returns 1 if the reader has left, as `head` does, else 0 or -errno. */
static int print_view(const struct top_view *view, struct error *err) {
    struct buffer text = {0};
    top_view_print(view, &text);
    int result = 0;
    if (dprintf(STDOUT_FILENO, "%s", buffer_text(&text)) < 0)
        result = errno == EPIPE ? 1 : error_system(err, -errno, "cannot write to standard output");
    if (text.failed)
        result = error_out_of_memory(err);
    buffer_free(&text);
    return result;
}

/* One table for what has arrived since the last one. */
static int print_turn(struct top_display *display) {
    poll(NULL, 0, TURN_MS);
    top_windows_clear(&display->view.windows);
    display->view.windows = take_inbox(display);
    int result = top_view_rebuild(&display->view, &display->failure);
    return result < 0 ? result : print_view(&display->view, &display->failure);
}

static int screen_turn(struct top_display *display) {
    struct pollfd keys = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&keys, 1, TURN_MS) > 0 && (keys.revents & (POLLHUP | POLLERR)))
        return 1;
    struct top_windows arrived = take_inbox(display);
    pthread_mutex_lock(&display->screen_lock);
    int result = top_screen_update(display->screen, &arrived, &display->failure);
    pthread_mutex_unlock(&display->screen_lock);
    display->types = PROFILE_BIT(display->view.type);
    return result;
}

static void *run_display(void *context) {
    struct top_display *display = context;
    pthread_mutex_lock(&display->screen_lock);
    if (display->interactive)
        display->screen = top_screen_open(&display->view, display->offered_types);
    pthread_mutex_unlock(&display->screen_lock);
    for (bool last_turn = false; !last_turn;) {
        last_turn = display->closing;
        if ((display->screen != NULL ? screen_turn(display) : print_turn(display)) != 0)
            break;
    }
    display->wanted = false;
    return NULL;
}

void top_display_start(struct top_display *display, unsigned types, bool through_daemon) {
    if (display->started)
        return;
    display->offered_types = types;
    display->view.through_daemon = through_daemon;
    /* The thread takes no signal. With SIGTTOU blocked, using the terminal can never stop the process. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&display->thread, NULL, run_display, display);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    display->started = code == 0;
    if (code != 0) {
        error_system(&display->failure, -code, "cannot start a thread");
        display->wanted = false;
    }
}

void top_display_post(struct top_display *display, struct window_result *window) {
    pthread_mutex_lock(&display->inbox_lock);
    top_windows_add(&display->inbox, window);
    pthread_mutex_unlock(&display->inbox_lock);
}

unsigned top_display_types(const struct top_display *display) {
    return display->types;
}

bool top_display_is_wanted(const struct top_display *display) {
    return display->wanted;
}

void top_display_suspend(struct top_display *display) {
    pthread_mutex_lock(&display->screen_lock);
    display->suspended = true;
    if (display->screen != NULL)
        top_screen_leave(display->screen);
}

void top_display_resume(struct top_display *display) {
    if (!display->suspended)
        return;
    wait_for_foreground(display);
    display->suspended = false;
    pthread_mutex_unlock(&display->screen_lock);
}

int top_display_close(struct top_display *display, struct error *err) {
    top_display_resume(display);
    display->closing = true;
    if (display->started)
        pthread_join(display->thread, NULL);
    if (display->screen != NULL) {
        top_screen_close(display->screen);
        if (display->failure.code == 0)
            print_view(&display->view, &display->failure); /* the last table stays in the scrollback */
    }
    int result = display->failure.code;
    if (result < 0)
        *err = display->failure;
    top_windows_clear(&display->inbox);
    top_view_free(&display->view);
    profile_filter_free(display->filter);
    pthread_mutex_destroy(&display->screen_lock);
    pthread_mutex_destroy(&display->inbox_lock);
    free(display);
    return result;
}
