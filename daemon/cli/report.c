/* dotprof report: a range of history as a profile. It reads the store itself, so it needs no daemon. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/cli/open_window.h"
#include "daemon/cli/result_output.h"
#include "daemon/cli/service_choice.h"
#include "daemon/format/output.h"
#include "daemon/profile/amount.h"
#include "daemon/profile/heap_growth.h"
#include "daemon/profile/process.h"
#include "daemon/store/question.h"

struct report {
    const struct invocation *invocation;
    struct store *store;
    struct store_service *services;
    size_t service_count;
    const struct store_service *service;
    struct store_question question;

    struct profile *profiles[PROFILE_TYPE_COUNT];
    struct profile *bases[PROFILE_TYPE_COUNT];
    struct profile_groups *groups[PROFILE_TYPE_COUNT]; /* by type */
    size_t profile_count;
    struct heap_growth *growths[PROFILE_TYPE_COUNT];
    struct gc_summary collections;
    struct time_covered collections_time;
};

/* The only service with profiles, or the only one of those with history in the range. */
static const struct store_service *find_only(const struct report *report) {
    const struct invocation *invocation = report->invocation;
    int64_t until_ns = invocation->until_ns != 0 ? invocation->until_ns : clock_unix();
    int64_t since_ns = invocation->since_ns != 0 ? invocation->since_ns : until_ns - DEFAULT_SPAN_NS;
    const struct store_service *found = NULL;
    size_t fits = 0;
    size_t profiled = 0;
    for (size_t i = 0; i < report->service_count; i++)
        profiled += report->services[i].types != 0;
    for (size_t i = 0; i < report->service_count; i++) {
        const struct store_service *service = &report->services[i];
        bool is_in_range = service->last_ns > since_ns && service->first_ns < until_ns;
        if (report->service_count == 1 || (service->types != 0 && (profiled == 1 || is_in_range))) {
            found = service;
            fits++;
        }
    }
    return fits == 1 ? found : NULL;
}

static bool has_windows(const struct report *report, const char *name) {
    for (size_t i = 0; i < report->service_count; i++)
        if (strcmp(report->services[i].name, name) == 0)
            return true;
    return false;
}

/* The daemon tells of a process at once, and stores its first window up to a window's length later. */
static int refuse_if_windowless(const struct report *report, struct error *err) {
    const struct invocation *invocation = report->invocation;
    struct store_service *lived = NULL;
    size_t count = 0;
    int rc = store_list_lived_services(report->store, &lived, &count, err);
    const struct store_service *meant = NULL;
    if (rc == 0 && invocation->argument_count > 0)
        meant = service_choice_find((struct service_list){lived, count}, invocation->arguments[0], &(struct error){0});
    for (size_t i = 0; rc == 0 && invocation->argument_count == 0 && report->service_count == 0 && i < count; i++)
        meant = meant == NULL || lived[i].last_ns > meant->last_ns ? &lived[i] : meant;
    if (meant != NULL && !has_windows(report, meant->name)) {
        rc = error_set(err, -ENOENT, "history holds no window of %s yet", meant->name);
        if (!open_window_explain(&invocation->settings, meant->name, err))
            error_set(
                err, rc,
                "history holds no window of %s, which was last seen at %s; `dotprof vitals` shows its start and end",
                meant->name, amount_time_text(meant->last_ns).text);
    }
    store_free_services(lived, count);
    return rc;
}

static int choose_service(struct report *report, struct error *err) {
    const struct invocation *invocation = report->invocation;
    int rc = store_list_services(report->store, &report->services, &report->service_count, err);
    if (rc == 0)
        rc = refuse_if_windowless(report, err);
    if (rc < 0)
        return rc;
    if (report->services == NULL)
        return service_choice_refuse_empty(invocation->settings.state_dir, err);
    struct service_list list = {report->services, report->service_count};
    if (invocation->argument_count > 0)
        report->service = service_choice_find(list, invocation->arguments[0], err);
    else if ((report->service = find_only(report)) == NULL)
        service_choice_refuse(list, NULL, 0, err);
    return report->service != NULL ? 0 : err->code;
}

/* Without --since: the last hour that the service has. Without --base-until: up to the start of the range. */
static int choose_ranges(struct report *report, struct error *err) {
    const struct invocation *invocation = report->invocation;
    struct store_question *question = &report->question;
    struct store_range range = {report->service->name, invocation->since_ns,
                                .until_ns = invocation->until_ns != 0 ? invocation->until_ns : INT64_MAX};
    if (range.since_ns == 0 && invocation->base_until_ns != 0 && invocation->base_until_ns < range.until_ns)
        range.since_ns = invocation->base_until_ns;
    if (range.since_ns == 0 &&
        service_choice_default_since(report->store, report->service, &invocation->where, &range, err) < 0)
        return err->code;
    question->range = range;
    question->has_base = invocation->base_since_ns != 0;
    question->base =
        (struct store_range){range.service, invocation->base_since_ns,
                             .until_ns = invocation->base_until_ns != 0 ? invocation->base_until_ns : range.since_ns};
    if (question->has_base && question->base.since_ns >= question->base.until_ns)
        return error_set(err, -EINVAL,
                         "the base ends where the range starts (%s), so --base-since must be earlier than that; "
                         "try --since 5m --base-since 10m, or give --base-until",
                         amount_time_text(range.since_ns).text);
    struct store_choices choices = {&invocation->where, &invocation->base_where, invocation->by, invocation->per};
    int rc = store_question_choose(question, &choices, err);
    return rc < 0 ? rc : store_question_check(report->store, question, err);
}

static const char *name_of(const struct report *report, const struct store_range *range) {
    return range == &report->question.base ? "base range" : "range";
}

static int refuse_range(const struct report *report, const struct store_range *range, unsigned types,
                        struct error *err) {
    const struct store_service *service = report->service;
    if ((service->types & types) == 0)
        return error_set(err, -ENOENT,
                         "history holds no %s profile of %s, only %s; choose with -t, or have the daemon "
                         "record it (dotprof set TARGET types=...)",
                         profile_type_list(types).text, service->name, profile_type_list(service->types).text);
    error_set(err, -ENOENT, "history holds no %s profile of %s", profile_type_list(types).text, service->name);
    int rc = service_choice_refuse_range(report->store, service, range, name_of(report, range), err);
    if (rc == -ENOENT && range->until_ns > service->last_ns)
        (void)open_window_explain(&report->invocation->settings, service->name, err);
    return rc;
}

static int read_type(struct report *report, enum profile_type type, struct error *err) {
    size_t limit = report->invocation->settings.stack_table_size;
    size_t index = report->profile_count;
    struct store_answer answer;
    int rc = store_answer_read(report->store, &report->question, type, limit, &answer, err);
    if (rc < 0) {
        store_answer_free(&answer);
        return rc == -ENOENT ? 0 : rc;
    }
    report->profiles[index] = answer.profile;
    report->bases[index] = answer.base;
    report->groups[type] = answer.groups;
    report->profile_count++;
    if (!report->question.has_base && profile_type_info(type)->is_level)
        rc = store_read_heap_growth(report->store, &report->question.range, type, limit, &report->growths[index], err);
    return rc == -ENOENT ? 0 : rc;
}

/* A type that is missing beside others is worth a warning, unless all were asked for. */
static int check_found(const struct report *report, const struct store_range *range, unsigned wanted,
                       struct profile *const *found, struct error *err) {
    unsigned missing = wanted;
    for (size_t i = 0; i < report->profile_count; i++)
        missing &= found[i] != NULL ? ~PROFILE_BIT(profile_get_type(found[i])) : ~0U;
    if (missing == wanted)
        return refuse_range(report, range, wanted, err);
    if (missing != 0 && wanted != PROFILE_ALL_TYPES)
        log_warn("history holds no %s profile of %s in the %s", profile_type_list(missing).text, report->service->name,
                 name_of(report, range));
    return 0;
}

static int read_profiles(struct report *report, struct error *err) {
    const struct settings *settings = &report->invocation->settings;
    unsigned types = settings->types;
    if (!settings_was_given(settings, "types") && (report->service->types & types) == 0 && report->service->types != 0)
        types = report->service->types;
    int rc = 0;
    for (enum profile_type type = 0; rc == 0 && type < PROFILE_TYPE_COUNT; type++)
        if ((types & PROFILE_BIT(type)) != 0)
            rc = read_type(report, type, err);
    if (rc == 0)
        rc = check_found(report, &report->question.range, types, report->profiles, err);
    if (rc == 0 && report->question.has_base)
        return check_found(report, &report->question.base, types, report->bases, err);
    if (rc == 0 && store_read_collections(report->store, &report->question.range, &report->collections,
                                          &report->collections_time, err) < 0)
        rc = err->code == -ENOENT ? 0 : err->code;
    return rc;
}

static int apply_user_code(const struct report *report, const struct user_code *code, struct error *err) {
    for (size_t i = 0; i < report->profile_count; i++) {
        if (report->growths[i] != NULL)
            heap_growth_set_own_code(report->growths[i], &code->prefixes);
        if (report->bases[i] != NULL)
            profile_set_own_code(report->bases[i], &code->prefixes);
        if (user_code_apply(code, report->profiles[i], err) < 0)
            return err->code;
    }
    return 0;
}

static int write_report(const struct report *report, const struct output_request *request, struct error *err) {
    struct profile_set set = {
        .title = report->service->name,
        .profiles = (const struct profile *const *)report->profiles,
        .profile_count = report->profile_count,
        .bases = report->question.has_base ? (const struct profile *const *)report->bases : NULL,
        .groups = report->question.by[0] != '\0' ? (const struct profile_groups *const *)report->groups : NULL,
        .collections = &report->collections,
        .collections_time = report->collections_time,
        .growths = (const struct heap_growth *const *)report->growths,
    };
    return output_write(request, &set, err);
}

static void report_release(struct report *report) {
    for (size_t i = 0; i < PROFILE_TYPE_COUNT; i++) {
        profile_free(report->profiles[i]);
        profile_free(report->bases[i]);
        heap_growth_free(report->growths[i]);
        free(report->groups[i]);
    }
    store_free_services(report->services, report->service_count);
    store_close(report->store);
}

int command_report(const struct invocation *invocation) {
    int status = result_output_check(invocation);
    if (status != EXIT_STATUS_DONE)
        return status;
    const struct output_request request = result_output_request(invocation);
    const struct user_code user_code = result_output_user_code(invocation);
    struct report report = {.invocation = invocation};
    struct error err;
    int rc = store_open_reader(invocation->settings.state_dir, &report.store, &err);
    if (rc == 0)
        rc = choose_service(&report, &err);
    if (rc == 0)
        rc = choose_ranges(&report, &err);
    if (rc == 0)
        rc = read_profiles(&report, &err);
    if (rc == 0)
        rc = apply_user_code(&report, &user_code, &err);
    if (rc == 0)
        rc = write_report(&report, &request, &err);
    if (rc < 0)
        log_error("%s%s", err.text,
                  rc == -EBADMSG ? "; move it out of the folder, and the daemon starts a new one" : "");
    report_release(&report);
    return rc == 0 ? EXIT_STATUS_DONE : rc == -EINVAL ? EXIT_STATUS_USAGE : EXIT_STATUS_FAILED;
}
