#include "daemon/push/backlog.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "daemon/push/message.h"
#include "daemon/store/store.h"

#include <stdlib.h>
#include <string.h>

#define LOG_INTERVAL NS_PER_MINUTE
/* Far above any window's table, so that decoding never moves a stack to [overflow]. */
#define DECODE_LIMIT_BYTES GIB

#define FIRST_PARKED_RETRY_NS (500 * NS_PER_MS)
#define LONGEST_PARKED_RETRY_NS (5 * NS_PER_MINUTE)

/* A status of 500 can mean an outage, or a profile that the server cannot digest. After this many, the profile is
 * parked and the next one is tried. It is given up only if it keeps failing while the server takes others.
 * A 429 can be about one profile too, as at a limit on series. That one is parked at once, and kept while there is
 * room. */
enum { SERVER_ERRORS_BEFORE_PARKING = 4, TRIES_WHILE_PARKED = 2 };

int backlog_open(struct backlog *backlog, const struct settings *settings, struct error *err) {
    *backlog = (struct backlog){.settings = settings, .file = {settings->state_dir, -1}, .health.enabled = true};
    if (sender_open(settings, &backlog->sender, err) < 0)
        return err->code;
    return push_progress_open(&backlog->file, &backlog->progress, err);
}

void backlog_close(struct backlog *backlog) {
    sender_close(backlog->sender);
    push_progress_close(&backlog->file);
}

static void save_progress(struct backlog *backlog) {
    struct error err;
    bool failed = push_progress_save(&backlog->file, &backlog->progress, &err) < 0;
    if (failed && !backlog->save_failing)
        log_warn("push: %s; after a restart, some profiles may be sent again", err.text);
    backlog->save_failing = failed;
    backlog->health.backlog = backlog->rows_ahead + backlog->progress.parked_count;
}

void backlog_count(struct backlog *backlog) {
    struct store *store;
    struct error err;
    int64_t count, last_id;
    if (store_open_reader(backlog->settings->state_dir, &store, &err) < 0)
        return;
    if (store_count_rows_after(store, backlog->progress.next.row - 1, &count, &last_id, &err) == 0) {
        /* The history was replaced by one whose ids are lower. */
        if (last_id > 0 && backlog->progress.next.row > last_id + 1)
            backlog->progress = (struct push_progress){0};
        backlog->rows_ahead = (uint64_t)count;
        backlog->last_counted_row = last_id;
        backlog->health.backlog = backlog->rows_ahead + backlog->progress.parked_count;
    }
    store_close(store);
}

static void report_failure(struct backlog *backlog, const struct error *problem, const char *consequence) {
    text_copy(backlog->health.problem, sizeof backlog->health.problem, problem->text);
    if (clock_monotonic() < backlog->quiet_until)
        return;
    backlog->quiet_until = clock_monotonic() + LOG_INTERVAL;
    backlog->failure_logged = true;
    log_warn("push: %s; %s", problem->text, consequence);
}

static enum backlog_step report_blocked(struct backlog *backlog, const struct error *problem) {
    backlog->health.retries++;
    report_failure(backlog, problem, "profiles wait in the history and will be tried again");
    return BACKLOG_BLOCKED;
}

static void report_refused(struct backlog *backlog, const struct error *problem) {
    if (backlog->health.refused++ == 0)
        backlog->quiet_until = 0;
    report_failure(backlog, problem, "the profile stays in the history but is not pushed");
}

static void report_sent(struct backlog *backlog) {
    /* Said once for each failure that was logged, however often the server wavers. */
    if (backlog->failure_logged)
        log_info("push: the server takes profiles again");
    backlog->failure_logged = false;
    backlog->health.problem[0] = '\0';
    backlog->health.sent++;
}

/* Sends the parts from `position` on, until one fails. A refused part does not keep the others back. */
static void send_parts(struct backlog *backlog, struct profile *profile, struct push_position *position,
                       struct delivery *delivery) {
    const struct push_limits limits = {.max_bytes = backlog->settings->push_max_profile_size,
                                       .max_stacks = backlog->settings->push_max_samples};
    int64_t start_ns = profile_get_info(profile)->start_ns;
    *delivery = (struct delivery){.outcome = DELIVERY_TAKEN};
    while ((size_t)position->stack < push_message_stack_count(profile, backlog->settings->push_grafana_ids)) {
        /* A receiver may take profiles with the same labels and time for copies of one. */
        profile_edit_info(profile)->start_ns = start_ns + position->part * NS_PER_MS;
        struct buffer body = {0};
        struct delivery part = {.outcome = DELIVERY_FAILED};
        size_t stack_count = 0;
        if (push_message_encode(profile, (size_t)position->stack, &limits, &body, &stack_count, &part.problem) == 0)
            sender_post(backlog->sender, &body, &part);
        buffer_free(&body);
        backlog->server_works = part.outcome == DELIVERY_TAKEN;
        if (part.outcome != DELIVERY_TAKEN)
            *delivery = part;
        if (part.outcome != DELIVERY_TAKEN && part.outcome != DELIVERY_REFUSED)
            return;
        position->stack += (int64_t)stack_count;
        position->part++;
        save_progress(backlog);
    }
}

/* Reports the outcome, except for a server error, which the caller judges. */
static void send_row(struct backlog *backlog, const struct store_row *row, struct push_position *position,
                     struct delivery *delivery) {
    *delivery = (struct delivery){.outcome = DELIVERY_TAKEN};
    if (row->stack_count == 0)
        return;
    struct profile *profile;
    int code = pprof_decode(row->pprof.data, row->pprof.size, DECODE_LIMIT_BYTES, &profile, &delivery->problem);
    if (code == 0) {
        send_parts(backlog, profile, position, delivery);
        profile_free(profile);
    } else {
        delivery->outcome = code == -ENOMEM ? DELIVERY_FAILED : DELIVERY_REFUSED;
    }
    backlog->retry_after_ns = delivery->retry_after_ns;
    if (delivery->outcome == DELIVERY_TAKEN)
        report_sent(backlog);
    else if (delivery->outcome == DELIVERY_REFUSED)
        report_refused(backlog, &delivery->problem);
    else if (delivery->outcome != DELIVERY_SERVER_ERROR)
        report_blocked(backlog, &delivery->problem);
}

/* The store is open only for the moment of reading: a reader that lingers would keep its log from being folded in. */
static int read_row(const struct backlog *backlog, int64_t from_id, struct store_row *row, int64_t *skipped,
                    struct error *err) {
    struct store *store;
    if (store_open_reader(backlog->settings->state_dir, &store, err) < 0)
        return err->code;
    int code =
        store_read_row_after(store, from_id - 1, clock_unix() - backlog->settings->push_max_age_ns, row, skipped, err);
    store_close(store);
    return code;
}

static void report_expired(struct backlog *backlog, int64_t count) {
    if (backlog->health.expired == 0 && count > 0)
        log_warn("push: profiles have grown older than push_max_age, and are not pushed; `dotprof status` counts them");
    backlog->health.expired += (uint64_t)count;
}

static void park(struct backlog *backlog, struct push_position position, struct parked_tries tries) {
    backoff_extend(&tries.retry, clock_monotonic(), FIRST_PARKED_RETRY_NS, LONGEST_PARKED_RETRY_NS);
    backlog->tries[backlog->progress.parked_count] = tries;
    backlog->progress.parked[backlog->progress.parked_count++] = position;
}

static void unpark(struct backlog *backlog, size_t place) {
    size_t later = --backlog->progress.parked_count - place;
    memmove(&backlog->progress.parked[place], &backlog->progress.parked[place + 1],
            later * sizeof(struct push_position));
    memmove(&backlog->tries[place], &backlog->tries[place + 1], later * sizeof(struct parked_tries));
}

/* One that fails goes to the end of the line. */
static enum backlog_step step_parked(struct backlog *backlog, size_t place) {
    struct push_position *position = &backlog->progress.parked[place];
    struct parked_tries tries = backlog->tries[place];
    tries.failures += backlog->server_works;
    struct store_row row = {0};
    struct delivery delivery = {.outcome = DELIVERY_TAKEN};
    int code = read_row(backlog, position->row, &row, NULL, &delivery.problem);
    if (code < 0 && code != -ENOENT)
        return report_blocked(backlog, &delivery.problem);
    if (code == 0 && row.id == position->row)
        send_row(backlog, &row, position, &delivery);
    else
        report_expired(backlog, 1);
    free(row.pprof.data);
    if (delivery.outcome == DELIVERY_FAILED)
        return BACKLOG_BLOCKED;
    bool is_hopeless = delivery.outcome == DELIVERY_SERVER_ERROR && tries.failures >= TRIES_WHILE_PARKED;
    if (is_hopeless)
        report_refused(backlog, &delivery.problem);
    else if (delivery.outcome == DELIVERY_SERVER_ERROR)
        report_blocked(backlog, &delivery.problem);
    struct push_position reached = *position;
    unpark(backlog, place);
    bool stays = !is_hopeless && (delivery.outcome == DELIVERY_SERVER_ERROR || delivery.outcome == DELIVERY_LIMITED);
    if (stays)
        park(backlog, reached, tries);
    save_progress(backlog);
    return stays ? BACKLOG_PARKED : BACKLOG_ADVANCED;
}

static void pass_row(struct backlog *backlog) {
    backlog->progress.next = (struct push_position){.row = backlog->progress.next.row + 1};
    backlog->rows_ahead -= MIN(backlog->rows_ahead, 1);
    backlog->server_errors = 0;
    save_progress(backlog);
}

static void move_to_row(struct backlog *backlog, int64_t id, int64_t skipped) {
    struct push_position *next = &backlog->progress.next;
    /* History from before the first push was never due. */
    if (next->row != 0)
        report_expired(backlog, skipped);
    backlog->rows_ahead -= MIN(backlog->rows_ahead, (uint64_t)skipped);
    if (next->row != id) {
        *next = (struct push_position){.row = id};
        save_progress(backlog);
    }
}

static enum backlog_step judge_not_taken(struct backlog *backlog, const struct delivery *delivery) {
    bool is_limited = delivery->outcome == DELIVERY_LIMITED;
    bool is_full = backlog->progress.parked_count == PUSH_MAX_PARKED;
    if (!is_limited)
        report_blocked(backlog, &delivery->problem);
    bool is_to_blame = is_limited && (!is_full || backlog->tries[0].failures > 0);
    if (++backlog->server_errors < SERVER_ERRORS_BEFORE_PARKING && !is_to_blame)
        return BACKLOG_BLOCKED;
    if (is_full) {
        unpark(backlog, 0);
        report_refused(backlog, &delivery->problem);
    }
    park(backlog, backlog->progress.next, (struct parked_tries){0});
    pass_row(backlog);
    return is_limited ? BACKLOG_PARKED : BACKLOG_BLOCKED;
}

static enum backlog_step step_next(struct backlog *backlog) {
    struct store_row row = {0};
    struct delivery delivery;
    int64_t skipped = 0;
    int code = read_row(backlog, backlog->progress.next.row, &row, &skipped, &delivery.problem);
    /* Rows that were counted and cannot be found have expired. */
    if (code == -ENOENT && backlog->progress.next.row <= backlog->last_counted_row)
        move_to_row(backlog, backlog->last_counted_row + 1, (int64_t)backlog->rows_ahead);
    if (code < 0)
        return code == -ENOENT ? BACKLOG_EMPTY : report_blocked(backlog, &delivery.problem);
    move_to_row(backlog, row.id, skipped);
    send_row(backlog, &row, &backlog->progress.next, &delivery);
    free(row.pprof.data);
    if (delivery.outcome == DELIVERY_FAILED)
        return BACKLOG_BLOCKED;
    if (delivery.outcome == DELIVERY_SERVER_ERROR || delivery.outcome == DELIVERY_LIMITED)
        return judge_not_taken(backlog, &delivery);
    pass_row(backlog);
    return BACKLOG_ADVANCED;
}

enum backlog_step backlog_step(struct backlog *backlog, bool may_probe) {
    backlog->retry_after_ns = 0;
    for (size_t place = 0; place < backlog->progress.parked_count && backlog->server_works; place++)
        if (backoff_is_over(&backlog->tries[place].retry, clock_monotonic()))
            return step_parked(backlog, place);
    enum backlog_step step = step_next(backlog);
    bool needs_probe = step == BACKLOG_EMPTY && backlog->progress.parked_count > 0 && !backlog->server_works;
    return needs_probe && may_probe ? step_parked(backlog, 0) : step;
}
