/* Samples the test program itself: as its user, and where that is root, also as an ordinary one. */
#include "base/clock.h"
#include "base/error.h"
#include "daemon/perf/events.h"
#include "daemon/perf/sampler.h"
#include "tests/unit/support/suite.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, FREQUENCY = 1000, MAX_DESCRIPTORS = 4096 };

struct probe {
    uv_loop_t loop;
    struct kernel_sampler *sampler;
    struct kernel_subscription *subscription;
    struct error err;
    int64_t last_ns;
    int64_t worker_ns; /* sampled in threads named "worker" */
    uint32_t worker_id;
    size_t samples;
    size_t out_of_order;
    uint64_t lost;
    bool leaves_at_once;
};

static void on_sample(void *context, const struct kernel_sample *sample) {
    struct probe *probe = context;
    probe->samples++;
    probe->out_of_order += sample->time_ns < probe->last_ns || sample->time_ns > clock_monotonic();
    probe->last_ns = sample->time_ns;
    if (strcmp(sample->thread_name, "worker") == 0 && sample->depth > 0) {
        probe->worker_ns += sample->period_ns;
        probe->worker_id = sample->thread_id;
    }
    if (probe->leaves_at_once) {
        kernel_sampler_unsubscribe(probe->subscription);
        probe->subscription = NULL;
    }
}

static void on_lost(void *context, uint64_t records, int64_t from_ns, int64_t until_ns) {
    ck_assert_int_le(from_ns, until_ns);
    ((struct probe *)context)->lost += records;
}

static int probe_open(struct probe *probe, pid_t pid, unsigned frequency) {
    *probe = (struct probe){.last_ns = clock_monotonic()};
    uv_loop_init(&probe->loop);
    probe->sampler = kernel_sampler_new(&probe->loop);
    int code =
        kernel_sampler_subscribe(probe->sampler, &(struct kernel_request){pid, frequency, MAX_DESCRIPTORS, true},
                                 &(struct kernel_sink){on_sample, on_lost, probe}, &probe->subscription, &probe->err);
    while (code == 0 && (code = kernel_subscription_check(probe->subscription, &probe->err)) == 0)
        uv_run(&probe->loop, UV_RUN_ONCE);
    return MIN(code, 0);
}

static void probe_close(struct probe *probe) {
    kernel_sampler_unsubscribe(probe->subscription);
    kernel_sampler_close(probe->sampler);
    uv_run(&probe->loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&probe->loop), 0);
}

static void drop_privilege(void) {
    if (geteuid() == 0) {
        ck_assert_int_eq(setresuid(NOBODY, NOBODY, NOBODY), 0);
        prctl(PR_SET_DUMPABLE, 1);
    }
}

static void spin(int64_t duration_ns) {
    int64_t end_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) + duration_ns;
    while (clock_read(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

struct worker {
    int64_t duration_ns;
    uint32_t id;
};

static void *work(void *context) {
    struct worker *worker = context;
    prctl(PR_SET_NAME, "worker");
    worker->id = (uint32_t)gettid();
    spin(worker->duration_ns);
    return NULL;
}

static uint32_t run_worker(struct probe *probe, int64_t duration_ns) {
    struct worker worker = {.duration_ns = duration_ns};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, work, &worker), 0);
    while (pthread_tryjoin_np(thread, NULL) != 0 && usleep(2000) == 0)
        kernel_sampler_drain(probe->sampler);
    return worker.id;
}

static void check_later_thread(void) {
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), FREQUENCY) == 0, "%s", probe.err.text);
    uint32_t id = run_worker(&probe, 300 * NS_PER_MS);
    kernel_sampler_drain(probe.sampler);
    ck_assert_uint_eq(probe.worker_id, id);
    ck_assert_double_eq_tol(clock_seconds(probe.worker_ns), 0.3, 0.09);
    ck_assert_uint_eq(probe.out_of_order, 0);
    probe_close(&probe);
}

START_TEST(a_thread_that_has_come_and_gone_is_sampled_under_its_name) {
    check_later_thread();
    drop_privilege();
    check_later_thread();
}
END_TEST

START_TEST(threads_shorter_than_a_period_are_sampled_without_privilege) {
    drop_privilege();
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), 50) == 0, "%s", probe.err.text);
    for (int round = 0; round < 2; round++) { /* the first shows the sampler that threads are short */
        probe.worker_ns = 0;
        for (int i = 0; i < 80; i++) {
            run_worker(&probe, 5 * NS_PER_MS);
            kernel_sampler_drain(probe.sampler);
            uv_run(&probe.loop, UV_RUN_NOWAIT);
        }
    }
    ck_assert_double_eq_tol(clock_seconds(probe.worker_ns), 0.4, 0.12);
    probe_close(&probe);
}
END_TEST

START_TEST(a_child_process_is_not_counted_as_its_parent) {
    drop_privilege();
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), FREQUENCY) == 0, "%s", probe.err.text);
    pid_t child = fork();
    if (child == 0) {
        work(&(struct worker){.duration_ns = 50 * NS_PER_MS});
        _exit(0);
    }
    waitpid(child, NULL, 0);
    kernel_sampler_drain(probe.sampler);
    ck_assert_int_eq(probe.worker_ns, 0);
    probe_close(&probe);
}
END_TEST

static int work_for_a_minute(void *context) {
    (void)context;
    work(&(struct worker){.duration_ns = NS_PER_MINUTE});
    return 0;
}

START_TEST(thread_ids_are_those_of_the_target_s_namespace) {
    static _Alignas(16) char stack[256 * KIB];
    int namespaces = CLONE_NEWPID | (geteuid() != 0 ? CLONE_NEWUSER : 0);
    pid_t child = clone(work_for_a_minute, stack + sizeof stack, namespaces | SIGCHLD, NULL);
    ck_assert_int_gt(child, 1);
    struct probe probe;
    int status = probe_open(&probe, child, FREQUENCY);
    while (status == 0 && probe.worker_ns == 0 && usleep(10000) == 0)
        kernel_sampler_drain(probe.sampler);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert_msg(status == 0, "%s", probe.err.text);
    ck_assert_uint_eq(probe.worker_id, 1);
    probe_close(&probe);
}
END_TEST

START_TEST(a_full_ring_counts_its_losses) {
    drop_privilege();
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), 20000) == 0, "%s", probe.err.text);
    for (int64_t duration_ns = 400 * NS_PER_MS; probe.lost == 0; duration_ns *= 2) {
        spin(duration_ns);
        kernel_sampler_drain(probe.sampler);
        spin(10 * NS_PER_MS); /* the loss is reported with the next record that fits */
        kernel_sampler_drain(probe.sampler);
    }
    ck_assert_uint_gt(probe.samples, 100);
    probe_close(&probe);
}
END_TEST

START_TEST(a_callback_may_unsubscribe) {
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), FREQUENCY) == 0, "%s", probe.err.text);
    probe.leaves_at_once = true;
    spin(30 * NS_PER_MS);
    kernel_sampler_drain(probe.sampler);
    ck_assert_uint_eq(probe.samples, 1);
    probe_close(&probe);
}
END_TEST

static void *sleep_for_ever(void *context) {
    for (;;)
        pause();
    return context;
}

START_TEST(too_many_threads_are_refused_with_the_remedy) {
    drop_privilege();
    int ready[2];
    ck_assert_int_eq(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 256 * KIB);
        pthread_t thread;
        for (long i = 0; i <= MAX_DESCRIPTORS / sysconf(_SC_NPROCESSORS_ONLN); i++)
            pthread_create(&thread, &attributes, sleep_for_ever, NULL);
        close(ready[1]);
        sleep_for_ever(NULL);
    }
    close(ready[1]);
    char byte = 0;
    ck_assert_int_eq(read(ready[0], &byte, 1), 0);
    struct probe probe;
    int status = probe_open(&probe, child, FREQUENCY);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (kernel_setting("perf_event_paranoid", 2) <= 0) { /* everybody has the privilege */
        ck_assert_int_eq(status, 0);
    } else {
        ck_assert_int_eq(status, -EMFILE);
        ck_assert_ptr_nonnull(strstr(probe.err.text, "(4096); raise that, or run dotprof as root or with CAP_PERFMON"));
    }
    probe_close(&probe);
}
END_TEST

START_TEST(locked_memory_is_as_modest_on_many_cpus_as_on_few) {
    ck_assert_uint_eq(kernel_ring_bytes(MIB, 4), MIB);
    ck_assert_uint_eq(128 * kernel_ring_bytes(MIB, 128), 32 * MIB);
    ck_assert_uint_eq(2 * kernel_ring_bytes(1024 * MIB, 2), 32 * MIB);
}
END_TEST

static size_t ring_bytes_granted(uv_loop_t *loop, struct kernel_rings **rings, struct error *err) {
    *rings = NULL;
    int code = kernel_rings_open(loop, (struct kernel_rings_request){.bytes = MIB}, rings, err);
    return code == 0 ? kernel_rings_at(*rings, 0)->bytes : 0;
}

/* The kernel lets each user lock some memory for rings beyond the limit. This takes it all, as other pods of the same
 * user would, and leaves the hard limit. */
static void leave_lockable(size_t ring_bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    rlim_t bytes = (ring_bytes + page) * (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, bytes}), 0);
    uid_t unused = 1000000 + (uid_t)getpid();
    ck_assert_int_eq(setresuid(unused, unused, unused), 0);
    prctl(PR_SET_DUMPABLE, 1);
    for (size_t pages = 1024;;) {
        struct perf_event_attr nothing = {.config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
        int fd = kernel_event_open(&nothing, 0, -1, 0);
        ck_assert_int_ge(fd, 0);
        bool fits = mmap(NULL, (pages + 1) * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
        close(fd);
        if (!fits && pages == 0)
            return;
        pages /= fits ? 1 : 2;
    }
}

static void check_rings_within(size_t ring_bytes, size_t expected_bytes) {
    leave_lockable(ring_bytes);
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct kernel_rings *rings;
    struct error err;
    ck_assert_uint_eq(ring_bytes_granted(&loop, &rings, &err), expected_bytes);
    ck_assert(rings != NULL || strstr(err.text, "ulimit -l") != NULL);
    kernel_rings_close(rings);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static bool can_limit_locking(void) {
    return geteuid() == 0 && kernel_setting("perf_event_paranoid", 2) >= 0 && sysconf(_SC_PAGESIZE) == 4 * KIB;
}

START_TEST(rings_shrink_to_the_hard_limit_on_locked_memory_and_still_sample) {
    if (!can_limit_locking())
        return;
    check_rings_within(16 * KIB, 16 * KIB);
    struct probe probe;
    ck_assert_msg(probe_open(&probe, getpid(), 99) == 0, "%s", probe.err.text);
    while (probe.worker_ns < 200 * NS_PER_MS)
        run_worker(&probe, 100 * NS_PER_MS);
    probe_close(&probe);
}
END_TEST

START_TEST(too_little_locked_memory_is_refused_with_the_remedy) {
    if (can_limit_locking())
        check_rings_within(8 * KIB, 0);
}
END_TEST

TEST_MAIN(rings_shrink_to_the_hard_limit_on_locked_memory_and_still_sample,
          too_little_locked_memory_is_refused_with_the_remedy, locked_memory_is_as_modest_on_many_cpus_as_on_few,
          a_thread_that_has_come_and_gone_is_sampled_under_its_name,
          threads_shorter_than_a_period_are_sampled_without_privilege, a_child_process_is_not_counted_as_its_parent,
          thread_ids_are_those_of_the_target_s_namespace, a_full_ring_counts_its_losses, a_callback_may_unsubscribe,
          too_many_threads_are_refused_with_the_remedy)
