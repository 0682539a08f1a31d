#include "daemon/top/daemon_source.h"

#include "base/macros.h"
#include "daemon/api/client.h"

#include <signal.h>
#include <stdio.h>

struct feed {
    struct top_display *display;
    char pid[24];
    unsigned types;   /* those that are on: a slice of another would open and close a session every second */
    sigset_t signals; /* blocked, and taken on each tick */
    bool interrupted;
};

static bool find_process(struct control_client *client, const struct invocation *invocation, struct feed *feed) {
    struct error ignored;
    json_t *process = NULL;
    if (control_client_process(client, invocation->arguments[0], &process, &ignored) < 0)
        return false;
    snprintf(feed->pid, sizeof feed->pid, "%lld", json_integer_value(json_object_get(process, "pid")));
    feed->types = control_process_types(process);
    json_decref(process);
    return (feed->types & top_display_types(feed->display)) != 0;
}

static void do_nothing(int signal_number) {
    (void)signal_number;
}

/* The handler never runs. It only keeps ncurses from installing its own. */
static void block_signals(struct feed *feed, sigset_t *before) {
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};
    sigemptyset(&feed->signals);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        if (signal(numbers[i], do_nothing) == SIG_IGN && numbers[i] == SIGHUP)
            signal(SIGHUP, SIG_IGN); /* under nohup */
        else
            sigaddset(&feed->signals, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &feed->signals, before);
}

/* So that a second Ctrl-C ends a `top` whose output is blocked. */
static void restore_signals(const sigset_t *before) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

static enum control_wait on_tick(void *context) {
    struct feed *feed = context;
    int signal_number = sigtimedwait(&feed->signals, NULL, &(struct timespec){0});
    if (signal_number == SIGTSTP) {
        top_display_suspend(feed->display);
        raise(SIGSTOP);
        top_display_resume(feed->display);
    } else if (signal_number > 0) {
        feed->interrupted = true;
    }
    return feed->interrupted || !top_display_is_wanted(feed->display) ? CONTROL_ABANDON : CONTROL_WAIT;
}

static int take_slices(struct control_client *client, struct feed *feed, int64_t duration_ns, struct error *err) {
    struct control_slice slice = {.target = feed->pid, .tick = on_tick, .user = feed};
    for (int64_t left = duration_ns > 0 ? duration_ns : INT64_MAX; left > 0; left -= slice.duration_ns) {
        slice.types = top_display_types(feed->display);
        slice.duration_ns = MIN(left, TOP_WINDOW_NS);
        struct window_result *window = NULL;
        int result = control_client_slice(client, &slice, &window, err);
        if (result < 0)
            return result == -ECANCELED || result == -ESRCH ? 0 : result;
        bool is_last = window->is_last;
        top_display_post(feed->display, window);
        if (is_last)
            break;
    }
    return 0;
}

int top_daemon_feed(const struct invocation *invocation, struct top_display *display, struct error *err) {
    struct control_client *client = NULL;
    struct feed feed = {.display = display};
    struct error ignored;
    int result = 1;
    if (control_client_open(&invocation->settings, &client, &ignored) == 0 && find_process(client, invocation, &feed)) {
        sigset_t before;
        block_signals(&feed, &before);
        top_display_start(display, feed.types, true);
        result = take_slices(client, &feed, invocation->duration_ns, err);
        restore_signals(&before);
    }
    control_client_close(client);
    return result;
}
