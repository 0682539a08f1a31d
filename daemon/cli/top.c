/* `dotprof top`: a live table of methods, from the daemon that follows the process or else from sessions of its own. */
#include "base/log.h"
#include "daemon/cli/command.h"
#include "daemon/launch/follow.h"
#include "daemon/top/daemon_source.h"

static void on_listening(void *display, const struct process_status *status) {
    (void)status;
    top_display_start(display, PROFILE_ALL_TYPES, false);
}

static bool on_tick(void *display, const struct process_status *status) {
    (void)status;
    return top_display_is_wanted(display);
}

static unsigned wanted_types(void *display) {
    return top_display_types(display);
}

static void on_window(void *display, struct window_result *window) {
    top_display_post(display, window);
}

static void before_suspend(void *display) {
    top_display_suspend(display);
}

static void after_suspend(void *display) {
    top_display_resume(display);
}

static int feed_directly(const struct invocation *invocation, struct top_display *display, struct error *err) {
    struct follow_observer observer = {.on_listening = on_listening,
                                       .on_tick = on_tick,
                                       .wanted_types = wanted_types,
                                       .on_window = on_window,
                                       .before_suspend = before_suspend,
                                       .after_suspend = after_suspend,
                                       .context = display,
                                       .window_ns = TOP_WINDOW_NS};
    struct follow_outcome outcome;
    return follow_run(invocation, &observer, &outcome, err);
}

/* The daemon's slices are sampled its way, so a flag about sampling asks for sessions of our own. */
static bool may_use_daemon(const struct settings *settings) {
    return settings->cpu_source == CPU_SOURCE_AUTO;
}

int command_top(const struct invocation *invocation) {
    struct error err;
    struct top_display *display = NULL;
    int result = top_display_new(invocation, &display, &err);
    if (result < 0)
        return command_conclude(result, &err);
    if (invocation->settings.types != top_display_types(display))
        log_warn("top shows one type at a time, and starts with %s",
                 profile_type_list(top_display_types(display)).text);
    result = may_use_daemon(&invocation->settings) ? top_daemon_feed(invocation, display, &err) : 1;
    if (result == 1)
        result = feed_directly(invocation, display, &err);
    if (top_display_close(display, &err) < 0 || result < 0) {
        log_error("%s", err.text);
        return EXIT_STATUS_FAILED;
    }
    return EXIT_STATUS_DONE;
}
