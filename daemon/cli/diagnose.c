/* `dotprof diagnose`: what went wrong, from the history or from a running process. */
#include "base/macros.h"
#include "daemon/cli/command.h"
#include "daemon/cli/service_choice.h"
#include "daemon/diagnose/holders.h"
#include "daemon/findings/report.h"
#include "daemon/format/json_put.h"

#define LAST_NIGHT_NS NS_PER_DAY

static int diagnose_services(const struct invocation *invocation, struct store *store, struct service_list list,
                             struct diagnosis *diagnosis, struct error *err) {
    const struct settings *settings = &invocation->settings;
    struct store_service extent = {0};
    if (service_choice_extent(list, invocation, &extent, err) < 0)
        return err->code;
    int64_t now_ns = clock_unix();
    struct store_range range = {extent.name, invocation->since_ns,
                                invocation->until_ns != 0 ? invocation->until_ns : MAX(now_ns, extent.last_ns + 1),
                                .where = &invocation->where};
    if (range.since_ns == 0)
        range.since_ns = MIN(MIN(range.until_ns, extent.last_ns), now_ns) - LAST_NIGHT_NS;
    struct diagnosis_order order = {range, settings, settings->stack_table_size, .now_ns = now_ns};
    if (store_check_where(store, &range, err) < 0 || diagnosis_make(store, &order, diagnosis, err) < 0)
        return err->code;
    return diagnosis->processes > 0 ? 0 : service_choice_refuse_nothing(store, settings, &extent, &range, err);
}

static int diagnose_history(const struct invocation *invocation, struct diagnosis *diagnosis, struct error *err) {
    struct store *store = NULL;
    struct store_service *services = NULL;
    size_t count = 0;
    int code = store_open_reader(invocation->settings.state_dir, &store, err);
    if (code == 0)
        code = store_list_lived_services(store, &services, &count, err);
    if (code == 0)
        code = diagnose_services(invocation, store, (struct service_list){services, count}, diagnosis, err);
    store_free_services(services, count);
    store_close(store);
    if (code == -ENOENT) {
        struct error cause = *err;
        error_set(err, code, "%s. With -d, as in `dotprof diagnose TARGET -d 15s`, it looks at a running process",
                  cause.text);
    }
    return code;
}

/* A snapshot that is refused costs only what it would have told. */
static bool take_holders(const struct invocation *invocation, struct heap_summary *summary, struct error *refusal) {
    return invocation->snapshot && refusal->code == 0 && holders_take(invocation, summary, refusal) == 0;
}

static int diagnose_live(const struct invocation *typed, struct live_diagnosis *live, struct error *err) {
    if (typed->duration_ns > LIVE_LONGEST_NS)
        return error_set(err, -EINVAL, "-d is at most an hour; for longer, run `dotprof daemon` and leave -d out");
    struct invocation invocation = *typed;
    invocation.duration_ns = MAX(typed->duration_ns, LIVE_SHORTEST_NS);
    struct heap_summary before = {0}, after = {0};
    struct error refusal = {0};
    (void)take_holders(&invocation, &before, &refusal);
    int code = refusal.code == -EINTR ? (*err = refusal).code : live_diagnose_by_daemon(&invocation, live, err);
    if (code == 0 && !live->is_in_history)
        code = live_diagnose_alone(&invocation, live, err);
    if (code == 0 && take_holders(&invocation, &after, &refusal))
        code = holders_tell(&before, &after, &invocation.settings, live, err);
    if (refusal.code != 0)
        diagnosis_note(&live->diagnosis, "The holders are not known: %s.", refusal.text);
    heap_summary_close(&before);
    heap_summary_close(&after);
    return code;
}

int command_diagnose(const struct invocation *invocation) {
    const struct settings *settings = &invocation->settings;
    bool is_live = invocation->duration_ns != 0;
    struct live_diagnosis live = {0};
    struct error err;
    int code = is_live ? diagnose_live(invocation, &live, &err) : diagnose_history(invocation, &live.diagnosis, &err);
    struct evidence_source source = {!is_live || live.is_in_history,
                                     settings_was_given(settings, "state_dir") ? settings->state_dir : NULL};
    if (code == 0 && invocation->json)
        code = put_print(stdout, diagnosis_json(&live.diagnosis, &source), &err);
    else if (code == 0)
        diagnosis_print(stdout, &live.diagnosis, &source);
    diagnosis_free(&live.diagnosis);
    return command_conclude(code, &err);
}
