#include "daemon/discover/process_facts.h"
#include "daemon/proc/procfs.h"
#include "tests/unit/support/suite.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define WORDS(text) text, sizeof(text)
#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void check_program(const char *words, size_t size, const char *expected) {
    struct process_facts facts = {0};
    process_facts_take_command(&facts, words, size);
    ck_assert_str_eq(facts.names.program, expected);
    ck_assert_str_eq(facts.names.service, expected);
}

START_TEST(the_program_is_named_from_its_command_line) {
    check_program(WORDS("/usr/bin/dotnet\0/srv/My Shop.Api.DLL\0other.dll"), "My Shop.Api");
    check_program(WORDS("dotnet\0exec\0--runtimeconfig\0a.json\0--roll-forward\0Major\0shop.dll"), "shop");
    check_program(WORDS("dotnet\0run\0x.dll"), "dotnet");
    check_program(WORDS("dotnet\0--info"), "dotnet");
    check_program(WORDS("./shop\0plugin.dll"), "shop");
    check_program(WORDS("./a\033b\xff"), "a?b?");
}
END_TEST

START_TEST(the_environment_names_the_service) {
    struct process_facts facts = {0};
    process_facts_take_environment(&facts, WORDS("OTEL_SERVICE_NAME=otel\0DOTPROF_SERVICE= own\r\0TMPDIRS=/x"));
    process_facts_take_info(&facts, &(struct ipc_process_info){.entry_assembly = "Shop"});
    ck_assert_str_eq(facts.names.service, "own");
    ck_assert_str_eq(facts.temp_dir, "");

    facts = (struct process_facts){0};
    process_facts_take_environment(&facts,
                                   WORDS("DOTPROF_SERVICE=\0OTEL_SERVICE_NAME=otel\0DOTNET_EnableDiagnostics=1"));
    ck_assert_str_eq(facts.names.service, "otel");
    ck_assert_ptr_null(facts.diagnostics_switch);

    facts = (struct process_facts){0};
    process_facts_take_environment(&facts, WORDS("DOTPROF_SERVICE= \0COMPlus_EnableDiagnostics=0"));
    process_facts_take_info(&facts, &(struct ipc_process_info){.command_line = "dotnet a.dll", .entry_assembly = "B"});
    ck_assert_str_eq(facts.names.service, "B");
    ck_assert_str_eq(facts.names.program, "a");
    ck_assert_str_eq(facts.diagnostics_switch, "COMPlus_EnableDiagnostics");
}
END_TEST

static void check_cgroups(const char *text, const char *unit, const char *container, const char *pod) {
    struct process_facts facts = {0};
    process_facts_take_cgroups(&facts, text);
    ck_assert_str_eq(facts.unit, unit);
    ck_assert_str_eq(facts.container, container);
    ck_assert_str_eq(facts.pod, pod);
}

START_TEST(control_groups_give_labels) {
    const char *pod = "6f1c2d3e-aaaa-bbbb-cccc-0123456789ab";
    check_cgroups("0::/system.slice/shop@1.service\n", "shop@1.service", "", "");
    check_cgroups("0::/user.slice/user-1000.slice/user@1000.service/app.slice/a.scope\n", "", "", "");
    check_cgroups("0::/system.slice/docker-" CONTAINER ".scope\n", "", CONTAINER, "");
    check_cgroups("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod6f1c2d3e_aaaa_bbbb_cccc_"
                  "0123456789ab.slice/cri-containerd-" CONTAINER ".scope\n",
                  "", CONTAINER, pod);
    check_cgroups("4:cpu:/kubepods/besteffort/pod6f1c2d3e-aaaa-bbbb-cccc-0123456789ab/" CONTAINER "\n0::/\n", "",
                  CONTAINER, pod);
}
END_TEST

START_TEST(a_namespace_is_taken_only_where_it_is_sure) {
    static const char *const resolvers[][2] = {
        {"search pay.svc.cluster.local svc.cluster.local cluster.local\nnameserver 10.96.0.10\n", "pay"},
        {"nameserver 10.96.0.10\r\nsearch  a-1.svc.corp\tsvc.corp corp\r\n", "a-1"},
        {"search other.svc.cluster.local example.com\n", ""}, /* a pod's own dnsConfig */
        {"search eu-west-1.compute.internal\n", ""},
        {"#search pay.svc.corp svc.corp\n", ""},
        {"", ""}};
    for (size_t i = 0; i < ARRAY_LENGTH(resolvers); i++) {
        struct pod_namespace found = pod_namespace_of_resolver(resolvers[i][0]);
        ck_assert_str_eq(found.name, resolvers[i][1]);
    }
    static const char *const names[][2] = {{" pay\r\n", "pay"}, {"root:x:0:0", ""}, {"a b", ""}, {CONTAINER, ""}};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        struct pod_namespace found = pod_namespace_parse(names[i][0]);
        ck_assert_str_eq(found.name, names[i][1]);
    }
}
END_TEST

START_TEST(targets_match_as_users_type_them) {
    const struct candidate_names names = {.service = "eu/shop[1]", .assembly = "Shop.Api", .program = "app"};
    const char *fitting[] = {"42", " 42\n", "EU/shop[1]", "shop.api", "Shop.*", "./bin/App.dll"};
    const char *others[] = {"4", "shop", "", "-42", "4294967338"};
    for (size_t i = 0; i < ARRAY_LENGTH(fitting); i++)
        ck_assert_msg(candidate_matches(fitting[i], 42, &names), "%s", fitting[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        ck_assert_msg(!candidate_matches(others[i], 42, &names), "%s", others[i]);
}
END_TEST

START_TEST(proc_is_read_whatever_a_process_calls_itself) {
    const char *name = ") Z 1 (\nUid:\t7";
    prctl(PR_SET_NAME, name);
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < 100 * NS_PER_MS)
        continue;
    struct procfs_stat stat;
    struct procfs_status status;
    struct procfs_thread *threads = NULL;
    size_t count = 0;
    ck_assert_int_eq(procfs_read_stat(getpid(), &stat), 0);
    ck_assert_int_eq(procfs_read_status(getpid(), &status), 0);
    ck_assert_int_eq(procfs_read_threads(getpid(), &threads, &count), 0);
    int64_t used_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);

    ck_assert_str_eq(stat.name, name);
    ck_assert(stat.state == 'R' && stat.thread_count == 1 && !stat.kernel_thread);
    ck_assert(stat.cpu_ns >= 70 * NS_PER_MS && stat.cpu_ns <= used_ns);
    ck_assert_int_ge(procfs_age_ns(stat.start_ticks), stat.cpu_ns);
    ck_assert(status.uid == geteuid() && status.inner_pid == getpid());
    ck_assert(count == 1 && threads[0].inner_tid == getpid());
    ck_assert_str_eq(threads[0].name, name);
    ck_assert(threads[0].cpu_ns >= 70 * NS_PER_MS && threads[0].cpu_ns <= used_ns);
    free(threads);

    ck_assert_int_eq(procfs_read_stat(INT32_MAX, &stat), -ESRCH);
    ck_assert_int_eq(procfs_read_threads(INT32_MAX, &threads, &count), -ESRCH);
    ck_assert_int_eq(procfs_open_in_root(getpid(), "/proc/self/cwd/.", O_PATH), -ELOOP);
}
END_TEST

TEST_MAIN(a_namespace_is_taken_only_where_it_is_sure, the_program_is_named_from_its_command_line,
          the_environment_names_the_service, control_groups_give_labels, targets_match_as_users_type_them,
          proc_is_read_whatever_a_process_calls_itself)
