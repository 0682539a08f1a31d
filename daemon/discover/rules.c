#include "daemon/discover/rules.h"

#include "config/rules.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

void discovery_rules_init(struct discovery_rules *rules, const struct discovery_options *options) {
    const struct settings *settings = options->settings;
    bool has_targets = options->target_count > 0;
    rules->scope = (struct scan_scope){.proc = settings->scan_proc,
                                       .folders = settings->socket_dirs,
                                       .folders_given = settings->socket_dirs.count > 0,
                                       .min_age_ns = options->survey || has_targets ? 0 : settings->min_process_age_ns,
                                       .targets = options->targets,
                                       .target_count = options->target_count};
    if (settings->scan_proc && !rules->scope.folders_given) {
        (void)snprintf(rules->scope.folders.items[0], SETTINGS_ITEM_SIZE, "%s", diagnostic_socket_own_folder());
        rules->scope.folders.count = 1;
    }
    rules->settings = *settings;
    rules->exclusions = *settings;
    rules->exclusions.include.count = 0;
    if (options->survey && has_targets)
        rules->exclusions.exclude.count = 0;
}

static bool passes(const struct settings *settings, const struct process_facts *facts) {
    char pid[16];
    char uid[16];
    (void)snprintf(pid, sizeof pid, "%d", process_facts_shown_pid(facts));
    (void)snprintf(uid, sizeof uid, "%u", facts->uid);
    struct rule_subject subject = {.service = facts->names.service,
                                   .command = facts->command,
                                   .pid = pid,
                                   .uid = facts->has_uid ? uid : NULL,
                                   .user = facts->user,
                                   .unit = facts->unit,
                                   .container = facts->container,
                                   .pod = facts->pod,
                                   .pod_namespace = facts->pod_namespace.name};
    return rules_allow(settings, &subject);
}

static bool selects_by_name(const struct discovery_rules *rules) {
    if (rules->scope.target_count > 0)
        return !scan_scope_is_pids(&rules->scope);
    const struct setting_list *include = &rules->settings.include;
    for (size_t i = 0; i < include->count; i++)
        if (strchr(include->items[i], ':') == NULL || strncasecmp(include->items[i], "service", strlen("service")) == 0)
            return true;
    return false;
}

enum verdict discovery_rules_judge(const struct discovery_rules *rules, const struct process_facts *facts,
                                   bool identified) {
    if (!identified && facts->pid == 0)
        return VERDICT_ASK;
    if (!passes(&rules->exclusions, facts))
        return VERDICT_UNWANTED;
    bool selected = rules->scope.target_count > 0
                        ? scan_scope_names(&rules->scope, process_facts_shown_pid(facts), &facts->names)
                        : passes(&rules->settings, facts);
    if (selected)
        return VERDICT_WANTED;
    bool names_known = identified || (facts->has_environment && (facts->run_by_dotnet || facts->service_given));
    return !names_known && selects_by_name(rules) ? VERDICT_ASK : VERDICT_UNWANTED;
}
