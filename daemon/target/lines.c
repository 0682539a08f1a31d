#include "daemon/target/lines.h"

#include "base/clock.h"
#include "base/framework.h"
#include "base/side_job.h"
#include "daemon/profile/sites.h"
#include "daemon/symbols/symbols_map.h"

#include <stdio.h>
#include <stdlib.h>

#define REVIEW_INTERVAL_NS NS_PER_MINUTE
#define PATIENCE_NS (3 * NS_PER_SECOND) /* with a file system that may hang */

struct lines {
    const struct target_context *context;
    struct debug_cache *cache;
    struct pdb_table *table;
    struct pdb_places places;
    struct side_job *job;
    int64_t asked_ns;
    int64_t reviewed_ns;
    bool has_news;
};

struct lookup {
    struct lines *lines;
    /* The job's thread touches only what follows. */
    struct debug_cache *cache;
    struct pdb_places places;
    size_t count;
    struct pdb_question questions[PDB_QUESTIONS_AT_ONCE];
};

void lines_set_folders(struct pdb_places *places, const struct settings *settings) {
    _Static_assert(sizeof places->folders == sizeof settings->pdb_dirs.items, "they are copied whole");
    places->folder_count = settings->pdb_dirs.count;
    memcpy(places->folders, settings->pdb_dirs.items, sizeof places->folders);
}

static struct symbols *symbols_of(const struct target_context *context) {
    return pipeline_context(context->pipeline)->code.symbols;
}

/* A recording is its user's own. The daemon may be root, and what it reads goes to others. */
static bool wants_text(const struct target_context *context) {
    return context->one_window || context->settings.share_source;
}

static void take_settings(struct lines *lines) {
    lines_set_folders(&lines->places, &lines->context->settings);
    lines->places.with_text = wants_text(lines->context);
    lines->places.uses_own_root = lines->context->one_window;
}

struct lines *lines_new(const struct target_context *context, struct debug_cache *cache) {
    struct lines *lines = malloc(sizeof *lines);
    if (lines == NULL)
        return NULL;
    *lines =
        (struct lines){context, cache, symbols_enable_lines(symbols_of(context)), .reviewed_ns = clock_monotonic()};
    take_settings(lines);
    return lines;
}

void lines_free(struct lines *lines) {
    if (lines != NULL)
        side_job_abandon(lines->job);
    free(lines);
}

static void search(void *state) {
    struct lookup *lookup = state;
    pdb_search(lookup->cache, &lookup->places, lookup->questions, lookup->count);
}

static void take_answers(void *state) {
    struct lookup *lookup = state;
    struct lines *lines = lookup->lines;
    for (size_t i = 0; i < lookup->count; i++)
        pdb_table_answer(lines->table, &lookup->questions[i]);
    lines->job = NULL;
    lines->has_news = true;
    lines->context->wake(lines->context->target);
}

static void release(void *state) {
    struct lookup *lookup = state;
    for (size_t i = 0; i < lookup->count; i++)
        debug_info_release(lookup->questions[i].info);
    debug_cache_release(lookup->cache);
    free(lookup);
}

/* For a process that has ended. One that was killed has not told, but its map is left. */
static void find_program(const struct lines *lines, char program[PATH_MAX]) {
    snprintf(program, PATH_MAX, "%s", pipeline_context(lines->context->pipeline)->code.program);
    const struct memory_map *map = symbols_map(symbols_of(lines->context));
    for (size_t i = 0; i < map->count; i++) {
        if (map->mappings[i].role == LIBRARY_HOST && !text_ends_with(map->mappings[i].path, ".so")) {
            snprintf(program, PATH_MAX, "%s", map->mappings[i].path);
            return;
        }
    }
}

/* Questions that get no thread are asked again at the next review. */
static void ask(struct lines *lines, int64_t now_ns) {
    static const struct side_job_calls calls = {search, take_answers, release};
    struct lookup *lookup = lines->job == NULL && lines->table->has_questions ? malloc(sizeof *lookup) : NULL;
    if (lookup == NULL)
        return;
    lookup->lines = lines;
    lookup->cache = debug_cache_retain(lines->cache);
    lookup->places = lines->places;
    lookup->places.pid = lines->context->phase.process_exited ? 0 : lines->context->candidate.proc_pid;
    find_program(lines, lookup->places.program);
    lookup->count = pdb_table_take_questions(lines->table, lookup->questions, PDB_QUESTIONS_AT_ONCE);
    lines->asked_ns = now_ns;
    lines->job = side_job_start(lines->context->loop, &calls, lookup);
}

static bool settings_have_changed(const struct lines *lines) {
    const struct setting_list *folders = &lines->context->settings.pdb_dirs;
    bool has_changed =
        lines->places.with_text != wants_text(lines->context) || lines->places.folder_count != folders->count;
    for (size_t i = 0; i < folders->count; i++)
        has_changed |= strcmp(lines->places.folders[i], folders->items[i]) != 0;
    return has_changed;
}

bool lines_step(struct lines *lines, int64_t now_ns) {
    if (settings_have_changed(lines)) {
        side_job_abandon(lines->job);
        lines->job = NULL;
        take_settings(lines);
        pdb_table_clear(lines->table);
    }
    if (now_ns - lines->reviewed_ns >= REVIEW_INTERVAL_NS) {
        lines->reviewed_ns = now_ns;
        pdb_table_review(lines->table);
    }
    ask(lines, now_ns);
    bool had_news = lines->has_news;
    lines->has_news = false;
    return had_news;
}

bool lines_are_ready(struct lines *lines, int64_t now_ns) {
    ask(lines, now_ns);
    return lines->job == NULL || now_ns - lines->asked_ns >= PATIENCE_NS;
}

/* Status */

struct description {
    const struct setting_list *own_code;
    struct process_status *status;
};

static bool is_own(const struct setting_list *own_code, const char *assembly) {
    struct text_list prefixes = setting_list_texts(own_code);
    return prefixes.count > 0 ? own_code_lists(&prefixes, assembly) : !framework_has_name(assembly);
}

static const char *reason_of(int code) {
    switch (code) {
    case -ENOENT:
        return "not found";
    case -ENODATA:
        return "built without one";
    case -ESTALE:
        return "of another build";
    case -EFBIG:
        return "too large";
    case -EPROTO:
        return "damaged or not portable";
    default:
        return "unreadable";
    }
}

static void describe_missing(void *context, const char *path, int code) {
    const struct description *description = context;
    struct process_status *status = description->status;
    struct missing_pdb missing = {.reason = reason_of(code)};
    text_copy(missing.assembly, sizeof missing.assembly, text_base_name(path));
    if (text_ends_with(missing.assembly, ".dll"))
        missing.assembly[strlen(missing.assembly) - strlen(".dll")] = '\0';
    for (size_t i = 0; i < status->missing_pdb_count; i++)
        if (strcmp(status->missing_pdbs[i].assembly, missing.assembly) == 0)
            return;
    if (is_own(description->own_code, missing.assembly) && status->missing_pdb_count < PROCESS_MAX_MISSING_PDBS)
        status->missing_pdbs[status->missing_pdb_count++] = missing;
}

void lines_describe(const struct lines *lines, struct process_status *status) {
    pdb_table_visit_missing(lines->table, describe_missing,
                            &(struct description){&lines->context->settings.own_code, status});
}
