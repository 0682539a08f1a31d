/* Without a daemon: records as one would, with a capture from start to end, into a history in memory. */
#include "base/log.h"
#include "base/macros.h"
#include "daemon/diagnose/live.h"
#include "daemon/launch/follow.h"
#include "daemon/store/scratch.h"

#define TYPES                                                                                  \
    (PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_ALLOC) | PROFILE_BIT(PROFILE_EXCEPTIONS) | \
     PROFILE_BIT(PROFILE_LOCKS))
#define OVERHEAD 0.05
#define BURST_INTERVAL_NS (2 * NS_PER_SECOND)
#define STACK_TABLE_BYTES (8 * MIB)

enum { WINDOWS = 12 }; /* vitals are read once in each, and a trend takes several */

struct recording {
    struct store *store;
    int64_t duration_ns;
    struct process_life life;
    struct error failure;
};

static void on_listening(void *context, const struct process_status *status) {
    struct recording *recording = context;
    recording->life = (struct process_life){status->identity, true, .seen_unix_ns = clock_unix(), .exit.code = -1};
    if (status->state == PROCESS_HOLDING_BACK)
        log_warn("little can be checked: %s", status->reason);
    log_info("watching %s (pid %d) for %s", status->identity.service, status->identity.pid,
             units_duration(recording->duration_ns).text);
}

static void on_window(void *context, struct window_result *result) {
    struct recording *recording = context;
    struct error err;
    if (store_add_window(recording->store, result, &err) < 0)
        recording->failure = err;
}

static int record(const struct invocation *invocation, struct recording *recording, int64_t window_ns,
                  struct error *err) {
    struct invocation own = *invocation;
    own.settings.types = TYPES;
    own.settings.vitals = own.settings.requests = true;
    own.settings.overhead = OVERHEAD;
    own.settings.burst_interval_ns = BURST_INTERVAL_NS;
    own.settings.stack_table_size = STACK_TABLE_BYTES;
    struct follow_observer observer = {on_listening, .on_window = on_window, .context = recording,
                                       .window_ns = window_ns, .capture_ns = invocation->duration_ns};
    struct follow_outcome outcome;
    if (follow_run(&own, &observer, &outcome, err) < 0)
        return err->code;
    if (recording->life.seen_unix_ns == 0)
        return error_set(err, -ECANCELED, "nothing was recorded: it was over before the session had started");
    recording->life.exit = outcome.exit;
    *err = recording->failure;
    return err->code < 0 ? err->code : store_add_life(recording->store, &recording->life, err);
}

int live_diagnose_alone(const struct invocation *invocation, struct live_diagnosis *live, struct error *err) {
    struct recording recording = {.duration_ns = invocation->duration_ns};
    int64_t window_ns = CLAMP(invocation->duration_ns / WINDOWS / NS_PER_SECOND, 1, 30) * NS_PER_SECOND;
    int code = store_open_scratch(&recording.store, err);
    if (code == 0)
        code = record(invocation, &recording, window_ns, err);
    live->process = recording.life.process;
    int64_t now_ns = clock_unix();
    struct diagnosis_order order = {
        {live->process.service, recording.life.seen_unix_ns, .until_ns = now_ns + NS_PER_MS},
        &invocation->settings,
        invocation->settings.stack_table_size,
        MIN(window_ns, VITALS_INTERVAL_NS) / NS_PER_MS,
        true,
        now_ns};
    if (code == 0)
        code = diagnosis_make(recording.store, &order, &live->diagnosis, err);
    store_close(recording.store);
    return code;
}
