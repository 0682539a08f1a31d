#include "daemon/launch/family.h"

#include "base/log.h"

#include <stdlib.h>

struct relative {
    struct family *family;
    LIST_ENTRY(relative) link;
    struct target *target;
    const struct ipc_endpoint *endpoint; /* the target holds the reference */
    bool is_at_rest;
};

static void leave_out(struct family *family, const struct process_identity *process, const char *reason) {
    log_warn("%s (pid %d) is missing from the profile: %s", process->service, process->pid, reason);
    family->left_out++;
}

static void on_listening(void *context) {
    const struct relative *relative = context;
    const struct family *family = relative->family;
    if (relative->target == family->first)
        family->listener.on_listening(family->listener.context);
    else
        foreground_release(family->foreground, relative->endpoint);
}

static void on_window(void *context, struct window_result *result) {
    const struct target_listener *listener = &((const struct relative *)context)->family->listener;
    listener->on_window(listener->context, result);
}

static void on_paused(void *context) {
    struct relative *relative = context;
    relative->is_at_rest = true;
    relative->family->on_rest(relative->family->listener.context);
}

static void end_child(const struct relative *child, const struct error *failure) {
    struct family *family = child->family;
    struct process_status status;
    target_read_status(child->target, &status);
    family->events_lost += status.events_lost;
    if (failure != NULL)
        leave_out(family, &status.identity, failure->text);
    foreground_release(family->foreground, child->endpoint);
    family->child_count--;
}

static void on_ended(void *context, const struct error *failure) {
    struct relative *relative = context;
    struct family *family = relative->family;
    if (relative->target == family->first) {
        family->listener.on_ended(family->listener.context, failure);
        family->first = NULL;
    } else {
        end_child(relative, failure);
    }
    LIST_REMOVE(relative, link);
    free(relative);
    family->on_rest(family->listener.context);
}

static struct target *follow(struct family *family, const struct candidate *candidate, struct error *err) {
    struct relative *relative = malloc(sizeof *relative);
    if (relative == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    struct target_options options = family->options;
    options.candidate = candidate;
    struct target_listener listener = {on_listening, on_window, on_ended, relative};
    *relative = (struct relative){family, .endpoint = candidate->endpoint,
                                  .target = target_start(family->group, &options, &listener, err)};
    if (relative->target == NULL) {
        free(relative);
        return NULL;
    }
    LIST_INSERT_HEAD(&family->running, relative, link);
    if (family->are_paused)
        target_pause(relative->target, on_paused);
    return relative->target;
}

int family_start(struct family *family, struct error *err) {
    family->first = follow(family, family->options.candidate, err);
    return family->first != NULL ? 0 : err->code;
}

void family_add_child(struct family *family, const struct candidate *candidate) {
    struct error err;
    if (family->child_count >= FAMILY_MAX_CHILDREN) {
        error_set(&err, -E2BIG, "%d others are being followed, which is the limit", FAMILY_MAX_CHILDREN);
    } else if (!family->are_stopped && follow(family, candidate, &err) != NULL) {
        family->child_count++;
        return;
    }
    if (!family->are_stopped)
        leave_out(family, &candidate->identity, err.text);
    foreground_release(family->foreground, candidate->endpoint);
}

void family_stop(struct family *family, int64_t patience_ns) {
    family->are_stopped = true;
    for (struct relative *each = LIST_FIRST(&family->running); each != NULL; each = LIST_NEXT(each, link))
        target_stop(each->target, patience_ns);
}

void family_pause(struct family *family) {
    family->are_paused = true;
    for (struct relative *each = LIST_FIRST(&family->running); each != NULL; each = LIST_NEXT(each, link))
        target_pause(each->target, on_paused);
}

void family_resume(struct family *family) {
    family->are_paused = false;
    for (struct relative *each = LIST_FIRST(&family->running); each != NULL; each = LIST_NEXT(each, link)) {
        each->is_at_rest = false;
        target_resume(each->target);
    }
}

bool family_is_at_rest(const struct family *family) {
    for (const struct relative *each = LIST_FIRST(&family->running); each != NULL; each = LIST_NEXT(each, link))
        if (!each->is_at_rest)
            return false;
    return true;
}
