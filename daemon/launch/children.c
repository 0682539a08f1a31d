#include "daemon/launch/children.h"

#include "base/log.h"

#include <stdlib.h>

struct child {
    struct children *children;
    LIST_ENTRY(child) link;
    struct target *target;
    const struct ipc_endpoint *endpoint; /* the target holds the reference */
    bool is_at_rest;
};

static void leave_out(struct children *children, const struct process_identity *process, const char *reason) {
    log_warn("%s (pid %d) is missing from the profile: %s", process->service, process->pid, reason);
    children->left_out++;
}

static void on_listening(void *context) {
    const struct child *child = context;
    foreground_release(child->children->foreground, child->endpoint);
}

static void on_window(void *context, struct window_result *result) {
    const struct children *children = ((const struct child *)context)->children;
    children->on_window(children->context, result);
}

static void on_paused(void *context) {
    struct child *child = context;
    child->is_at_rest = true;
    child->children->on_rest(child->children->context);
}

static void on_ended(void *context, const struct error *failure) {
    struct child *child = context;
    struct children *children = child->children;
    struct process_status status;
    target_read_status(child->target, &status);
    children->events_lost += status.events_lost;
    if (failure != NULL)
        leave_out(children, &status.identity, failure->text);
    foreground_release(children->foreground, child->endpoint);
    LIST_REMOVE(child, link);
    children->count--;
    free(child);
    children->on_rest(children->context);
}

static int start_child(struct children *children, const struct candidate *candidate, struct error *err) {
    if (children->count >= CHILDREN_MAX_AT_ONCE)
        return error_set(err, -E2BIG, "%d others are being followed, which is the limit", CHILDREN_MAX_AT_ONCE);
    struct child *child = malloc(sizeof *child);
    if (child == NULL)
        return error_out_of_memory(err);
    struct target_options options = children->options;
    options.candidate = candidate;
    struct target_listener listener = {on_listening, on_window, on_ended, child};
    *child = (struct child){children, .endpoint = candidate->endpoint,
                            .target = target_start(children->group, &options, &listener, err)};
    if (child->target == NULL) {
        free(child);
        return err->code;
    }
    LIST_INSERT_HEAD(&children->running, child, link);
    children->count++;
    if (children->are_paused)
        target_pause(child->target, on_paused);
    return 0;
}

void children_follow(struct children *children, const struct candidate *candidate) {
    struct error err;
    if (!children->are_stopped && start_child(children, candidate, &err) == 0)
        return;
    if (!children->are_stopped)
        leave_out(children, &candidate->identity, err.text);
    foreground_release(children->foreground, candidate->endpoint);
}

void children_stop(struct children *children, int64_t patience_ns) {
    children->are_stopped = true;
    for (struct child *child = LIST_FIRST(&children->running); child != NULL; child = LIST_NEXT(child, link))
        target_stop(child->target, patience_ns);
}

void children_pause(struct children *children) {
    children->are_paused = true;
    for (struct child *child = LIST_FIRST(&children->running); child != NULL; child = LIST_NEXT(child, link))
        target_pause(child->target, on_paused);
}

void children_resume(struct children *children) {
    children->are_paused = false;
    for (struct child *child = LIST_FIRST(&children->running); child != NULL; child = LIST_NEXT(child, link)) {
        child->is_at_rest = false;
        target_resume(child->target);
    }
}

bool children_are_at_rest(const struct children *children) {
    for (const struct child *child = LIST_FIRST(&children->running); child != NULL; child = LIST_NEXT(child, link))
        if (!child->is_at_rest)
            return false;
    return true;
}
