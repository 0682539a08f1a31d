#include "daemon/target/lives.h"

#include "base/macros.h"
#include "base/side_job.h"
#include "base/text.h"
#include "daemon/proc/cgroup.h"
#include "daemon/proc/procfs.h"
#include "daemon/symbols/entry_assembly.h"

#include <stdio.h>
#include <stdlib.h>

#define STATUS_PATIENCE_NS NS_PER_SECOND      /* for its parent to reap it */
#define RELEASE_GRACE_NS (10 * NS_PER_SECOND) /* its sockets close before it has ended */
#define NEWCOMER_GRACE_NS NS_PER_MINUTE       /* to be found in */
#define OOM_REVIEW_NS NS_PER_SECOND
/* How long before a process's end a kill can be its own. Giving back a large memory takes seconds. */
#define OOM_IN_GROUP_NS (15 * NS_PER_SECOND)
#define OOM_ON_MACHINE_NS (3 * NS_PER_SECOND)

enum { MAX_NEWCOMERS = 128 };

struct life {
    struct life *next;
    struct lives *lives;
    struct process_life known;
    struct exit_watch watch;
    uv_poll_t poll; /* on the pidfd, if `is_polled` */
    bool is_polled;
    struct side_job *job;
    struct oom_counter oom_counter;
    int64_t oom_kills; /* at the start; -1 if unknown */
    struct exit_signs signs;
    int64_t ended_ns; /* 0 while it runs */
    int64_t ended_unix_ns;
    int64_t wanted_until_ns; /* NEVER while somebody holds it */
};

struct lives {
    uv_loop_t *loop;
    life_callback *on_life;
    void *context;
    struct life *list;
    int64_t oom_kills; /* of the machine */
    int64_t oom_reviewed_ns;
    int64_t oom_seen_ns; /* when that count was last seen to rise; or 0 */
};

/* What is read once, from files that may hang. */
struct birth_job {
    struct life *life;
    pid_t pid;
    struct candidate_names names;
    struct assembly_version version;
    struct oom_counter oom_counter;
    int64_t oom_kills;
};

static bool is_settled(const struct life *life) {
    return life->known.exit.kind != EXIT_KIND_NONE;
}

static void tell(struct life *life) {
    const char *version = assembly_version_text(&life->known.version);
    if (version[0] != '\0' && process_get_label(&life->known.process, PROCESS_LABEL_VERSION) == NULL)
        (void)process_set_label(&life->known.process, PROCESS_LABEL_VERSION, version);
    if (life->known.was_found || is_settled(life))
        life->lives->on_life(life->lives->context, &life->known);
}

/* The end */

static void review_oom_kills(struct lives *lives, int64_t now_ns) {
    int64_t kills = exit_watch_oom_kills();
    if (kills > lives->oom_kills && lives->oom_kills >= 0 && now_ns - lives->oom_reviewed_ns < OOM_IN_GROUP_NS)
        lives->oom_seen_ns = now_ns;
    lives->oom_kills = kills;
    lives->oom_reviewed_ns = now_ns;
}

static enum oom_news look_for_oom(struct life *life, int64_t now_ns) {
    struct lives *lives = life->lives;
    review_oom_kills(lives, now_ns);
    if (lives->oom_seen_ns == 0 || now_ns - lives->oom_seen_ns > OOM_IN_GROUP_NS)
        return OOM_NONE;
    int64_t kills = life->oom_kills >= 0 ? oom_counter_read(&life->oom_counter) : -1;
    if (kills >= 0)
        return kills > life->oom_kills ? OOM_IN_ITS_GROUP : OOM_NONE;
    /* Its group is out of sight, or has gone with its container. */
    return now_ns - lives->oom_seen_ns <= OOM_ON_MACHINE_NS ? OOM_ON_MACHINE : OOM_NONE;
}

static void judge(struct life *life) {
    life->known.exit = process_exit_judge(&life->signs, life->ended_unix_ns);
    tell(life);
}

static void settle(struct life *life, bool is_patient) {
    if (life->ended_ns == 0 || is_settled(life))
        return;
    enum exit_news news = exit_watch_read(&life->watch, &life->signs.wait_status);
    life->signs.has_status = news == EXIT_TOLD;
    if (news != EXIT_NOT_YET || !is_patient || clock_monotonic() - life->ended_ns >= STATUS_PATIENCE_NS)
        judge(life);
}

static void see_end(struct life *life) {
    if (life->ended_ns != 0)
        return;
    life->ended_ns = clock_monotonic();
    life->ended_unix_ns = clock_unix();
    if (life->watch.pid != 0)
        life->signs.oom = look_for_oom(life, life->ended_ns);
    if (life->is_polled)
        uv_poll_stop(&life->poll);
    settle(life, true);
}

static void on_pidfd(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    see_end(CONTAINER_OF(poll, struct life, poll));
}

static void look_for_end(struct life *life) {
    int wait_status = 0;
    if (life->ended_ns == 0 && life->watch.pid != 0 && exit_watch_read(&life->watch, &wait_status) != EXIT_NOT_YET)
        see_end(life);
}

void life_hear_end(struct life *life, enum stream_end end) {
    if (life == NULL || end == STREAM_END_UNSEEN)
        return;
    life->signs.stream = end;
    if (is_settled(life) && !life->signs.has_status)
        judge(life);
}

void life_release(struct life *life, bool has_ended) {
    if (life == NULL)
        return;
    life->wanted_until_ns = clock_monotonic() + RELEASE_GRACE_NS;
    if (has_ended && life->watch.pid == 0)
        see_end(life);
}

/* The start */

static void read_birth(void *state) {
    struct birth_job *job = state;
    job->oom_counter = cgroup_oom_counter(job->pid);
    job->oom_kills = oom_counter_read(&job->oom_counter);
    struct metadata_version version;
    if (!entry_assembly_version(job->pid, job->names.assembly, &version) &&
        !entry_assembly_version(job->pid, job->names.program, &version))
        return;
    snprintf(job->version.number, sizeof job->version.number, "%u.%u.%u.%u", version.parts[0], version.parts[1],
             version.parts[2], version.parts[3]);
    text_copy(job->version.informal, sizeof job->version.informal, version.informal);
}

static void take_birth(void *state) {
    const struct birth_job *job = state;
    struct life *life = job->life;
    life->job = NULL;
    life->oom_counter = job->oom_counter;
    life->oom_kills = job->oom_kills;
    if (job->version.number[0] == '\0')
        return;
    life->known.version = job->version;
    tell(life);
}

static void ask_birth(struct life *life, const struct candidate *candidate) {
    static const struct side_job_calls calls = {read_birth, take_birth, free};
    struct birth_job *job = candidate->proc_pid != 0 ? malloc(sizeof *job) : NULL;
    if (job == NULL)
        return;
    *job = (struct birth_job){life, candidate->proc_pid, .names = candidate->names};
    side_job_abandon(life->job);
    life->job = side_job_start(life->lives->loop, &calls, job);
}

static struct life *find_life(const struct lives *lives, const struct candidate *candidate) {
    for (struct life *life = lives->list; life != NULL && candidate->proc_pid != 0; life = life->next)
        if (life->watch.pid == candidate->proc_pid && life->watch.start_ticks == candidate->start_ticks)
            return life;
    return NULL;
}

/* Takes over the watch. */
static struct life *add_life(struct lives *lives, const struct candidate *candidate, struct exit_watch watch) {
    struct life *life = malloc(sizeof *life);
    if (life == NULL) {
        exit_watch_close(&watch);
        return NULL;
    }
    if (lives->list == NULL)
        review_oom_kills(lives, clock_monotonic());
    int64_t unix_ns = clock_unix();
    *life = (struct life){
        lives->list, lives, {candidate->identity, .seen_unix_ns = unix_ns, .exit.code = -1}, watch, .oom_kills = -1};
    if (candidate->proc_pid != 0)
        life->known.started_unix_ns = unix_ns - procfs_age_ns(candidate->start_ticks);
    life->is_polled = watch.pidfd >= 0 && uv_poll_init(lives->loop, &life->poll, watch.pidfd) == 0;
    if (life->is_polled)
        uv_poll_start(&life->poll, UV_READABLE, on_pidfd);
    return lives->list = life;
}

void lives_add_newcomer(struct lives *lives, const struct candidate *candidate, struct exit_watch *watch) {
    size_t newcomers = 0;
    for (const struct life *life = lives->list; life != NULL; life = life->next)
        newcomers += !life->known.was_found;
    if (newcomers >= MAX_NEWCOMERS || find_life(lives, candidate) != NULL)
        return;
    struct life *life = add_life(lives, candidate, *watch);
    watch->pidfd = -1;
    if (life == NULL)
        return;
    life->wanted_until_ns = clock_monotonic() + NEWCOMER_GRACE_NS;
    ask_birth(life, candidate);
}

struct life *lives_add_found(struct lives *lives, const struct candidate *candidate) {
    struct life *life = find_life(lives, candidate);
    /* After an exec, the same process is another runtime, while the former may still be held. */
    if (life == NULL || life->wanted_until_ns == NEVER)
        life = add_life(lives, candidate, exit_watch_open(candidate->proc_pid, candidate->start_ticks));
    if (life == NULL)
        return NULL;
    life->wanted_until_ns = NEVER;
    if (is_settled(life))
        return life; /* it has been told of, under the name that it had */
    life->known.process = candidate->identity;
    life->known.was_found = true;
    tell(life);
    ask_birth(life, candidate);
    return life;
}

/* All of them */

static void on_poll_closed(uv_handle_t *poll) {
    free(CONTAINER_OF(poll, struct life, poll));
}

static void free_life(struct life *life) {
    struct exit_watch watch = life->watch;
    side_job_abandon(life->job);
    if (life->is_polled)
        uv_close((uv_handle_t *)&life->poll, on_poll_closed);
    else
        free(life);
    exit_watch_close(&watch);
}

static bool is_over(const struct life *life, int64_t now_ns) {
    if (life->wanted_until_ns == NEVER || (life->ended_ns != 0 && !is_settled(life)))
        return false;
    return now_ns >= life->wanted_until_ns || (is_settled(life) && life->job == NULL);
}

void lives_step(struct lives *lives) {
    int64_t now_ns = clock_monotonic();
    if (lives->list != NULL && now_ns - lives->oom_reviewed_ns >= OOM_REVIEW_NS)
        review_oom_kills(lives, now_ns);
    for (struct life **link = &lives->list; *link != NULL;) {
        struct life *life = *link;
        if (!life->is_polled && life->wanted_until_ns != NEVER)
            look_for_end(life);
        settle(life, true);
        if (is_over(life, now_ns)) {
            *link = life->next;
            free_life(life);
        } else {
            link = &life->next;
        }
    }
}

struct lives *lives_new(uv_loop_t *loop, life_callback *on_life, void *context) {
    struct lives *lives = malloc(sizeof *lives);
    if (lives != NULL)
        *lives = (struct lives){loop, on_life, context, .oom_kills = -1};
    return lives;
}

void lives_close(struct lives *lives) {
    while (lives != NULL && lives->list != NULL) {
        struct life *life = lives->list;
        lives->list = life->next;
        look_for_end(life);
        settle(life, false);
        free_life(life);
    }
    free(lives);
}
