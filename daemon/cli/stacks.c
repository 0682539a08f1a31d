/* `dotprof stacks`: every managed thread now, from the daemon that follows the process or from sessions of our own. */
#include "daemon/api/client.h"
#include "daemon/cli/command.h"
#include "daemon/format/json_put.h"
#include "daemon/format/thread_dump_json.h"
#include "daemon/format/thread_dump_text.h"
#include "daemon/launch/follow.h"

#define PATIENCE_NS (500 * NS_PER_MS) /* for a daemon that is just attaching */

static int ask_patiently(struct control_client *client, const char *target, json_t **document, struct error *err) {
    int64_t give_up_ns = clock_monotonic() + PATIENCE_NS;
    while (control_client_stacks(client, target, document, err) == -EAGAIN && clock_monotonic() < give_up_ns)
        uv_sleep(50);
    return *document != NULL ? 0 : err->code;
}

/* If no daemon gives the stacks, that is no failure: `*dump` stays NULL, and `err` has the reason. */
static int ask_daemon(const struct invocation *invocation, struct thread_dump **dump, struct error *err) {
    struct control_client *client = NULL;
    json_t *document = NULL;
    int code = control_client_open(&invocation->settings, &client, err);
    if (code == 0)
        code = ask_patiently(client, invocation->arguments[0], &document, err);
    control_client_close(client);
    if (code < 0)
        return 0;
    *dump = thread_dump_from_json(document);
    json_decref(document);
    return *dump != NULL ? 0
                         : error_set(err, -EPROTO,
                                     "the daemon's answer cannot be read; restart the daemon if dotprof was upgraded");
}

struct own_stacks {
    bool is_done;
    struct thread_dump *dump;
};

static void on_stacks(void *context, struct window_result *result, const struct error *err) {
    (void)err;
    struct own_stacks *own = context;
    own->is_done = true;
    if (result == NULL)
        return;
    own->dump = result->threads;
    result->threads = NULL;
    window_result_free(result);
}

static bool on_tick(void *context, const struct process_status *status) {
    (void)status;
    return !((const struct own_stacks *)context)->is_done;
}

static int explain_absence(struct thread_dump *dump, const struct error *reason, struct error *err) {
    char note[sizeof reason->text + 32];
    snprintf(note, sizeof note, "As for the daemon: %s.", reason->text);
    if (profile_add_note(
            dump->names,
            "No daemon gave these stacks, so lock owners, deadlocks and the times of earlier waits are not known.",
            err) < 0)
        return err->code;
    return reason->code == -ENOENT ? 0 : profile_add_note(dump->names, note, err);
}

/* The cheapest type keeps the main session open, which names the code, after the sampler has been stopped.
 * `err` arrives with the reason why no daemon gave the stacks. */
static int take_directly(const struct invocation *invocation, struct thread_dump **dump, struct error *err) {
    struct error reason = *err;
    struct invocation with_locks = *invocation;
    with_locks.settings.types = PROFILE_BIT(PROFILE_LOCKS);
    struct own_stacks own = {0};
    struct slice_options slice = {PROFILE_BIT(PROFILE_WALL) | PROFILE_BIT(PROFILE_LOCKS), THREAD_DUMP_PATIENCE_NS,
                                  on_stacks, &own};
    struct follow_observer observer = {.on_tick = on_tick, .context = &own, .stacks = &slice};
    struct follow_outcome outcome;
    int code = follow_run(&with_locks, &observer, &outcome, err);
    *dump = own.dump;
    if (code == 0 && !own.is_done)
        return error_set(err, -ECANCELED, "no stacks were taken: it was over before the session had started");
    if (code == 0)
        code = thread_dump_check(own.dump, err);
    return code < 0 ? code : explain_absence(own.dump, &reason, err);
}

int command_stacks(const struct invocation *invocation) {
    struct error err;
    struct text_list own_code = setting_list_texts(&invocation->settings.own_code);
    struct thread_dump *dump = NULL;
    int code = ask_daemon(invocation, &dump, &err);
    if (code == 0 && dump == NULL)
        code = take_directly(invocation, &dump, &err);
    if (code == 0) {
        profile_set_own_code(dump->names, &own_code);
        code = invocation->json ? put_print(stdout, thread_dump_to_json(dump), &err)
                                : thread_dump_write_text(stdout, dump, &err);
    }
    thread_dump_free(dump);
    return command_conclude(code, &err);
}
