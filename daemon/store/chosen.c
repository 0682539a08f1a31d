#include "daemon/store/chosen.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

static const char *text_at(sqlite3_stmt *query, int column) {
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text != NULL ? text : "";
}

void chosen_read_life(sqlite3_stmt *query, int first, struct process_life *life) {
    struct process_identity *process = &life->process;
    process->instance = (uint64_t)sqlite3_column_int64(query, first);
    process->pid = sqlite3_column_int(query, first + 1);
    text_copy(process->runtime, sizeof process->runtime, text_at(query, first + 2));
    process->label_count = 0;
    json_t *labels = json_loads(text_at(query, first + 3), 0, NULL);
    for (void *at = json_object_iter(labels); at != NULL; at = json_object_iter_next(labels, at))
        if (json_is_string(json_object_iter_value(at)))
            (void)process_set_label(process, json_object_iter_key(at), json_string_value(json_object_iter_value(at)));
    json_decref(labels);
    text_copy(life->version.number, sizeof life->version.number, text_at(query, first + 4));
    text_copy(life->version.informal, sizeof life->version.informal, text_at(query, first + 5));
}

struct where_text chosen_value_of(const struct process_life *life, const char *key) {
    struct where_text value = {""};
    const char *label = process_get_label(&life->process, key);
    if (label != NULL)
        text_copy(value.text, sizeof value.text, label);
    else if (strcasecmp(key, "pid") == 0)
        snprintf(value.text, sizeof value.text, "%d", life->process.pid);
    else if (strcasecmp(key, "instance") == 0)
        snprintf(value.text, sizeof value.text, "%016" PRIx64, life->process.instance);
    else if (strcasecmp(key, "version") == 0)
        text_copy(value.text, sizeof value.text, assembly_version_text(&life->version));
    else if (strcasecmp(key, "runtime") == 0)
        text_copy(value.text, sizeof value.text, life->process.runtime);
    return value;
}

bool chosen_has_value(const struct where_condition *condition, const void *life) {
    struct where_text value = chosen_value_of(life, condition->key);
    if (where_value_fits(condition, value.text))
        return true;
    /* The SDK adds "+COMMIT" to a version, which nobody types. */
    *strchrnul(value.text, '+') = '\0';
    return strcasecmp(condition->key, "version") == 0 && where_value_fits(condition, value.text);
}

bool chosen_includes(const struct store_range *range, const struct process_life *life) {
    const struct process_identity *only = range->process;
    if (only != NULL && (only->instance != life->process.instance || only->pid != life->process.pid))
        return false;
    if (range->group != NULL && strcmp(chosen_value_of(life, range->group->key).text, range->group->value) != 0)
        return false;
    return where_is_empty(range->where) || where_matches(range->where, chosen_has_value, life);
}

void chosen_begin(struct store *store, const struct store_range *range) {
    database_begin(store);
    store->chosen.is_partial = range->process != NULL || range->group != NULL || !where_is_empty(range->where);
    if (!store->chosen.is_partial)
        return;
    sqlite3_stmt *query =
        query_start(store, FOLLOWED_PROCESSES " name = ?1 AND ?2 IN (0, p.pid)",
                    VALUES(TEXT(range->service), NUMBER(range->process != NULL ? range->process->pid : 0)));
    while (query_next(store, query)) {
        struct process_life life;
        chosen_read_life(query, 1, &life);
        if (chosen_includes(range, &life) &&
            !map_put(&store->chosen.groups, (uint64_t)sqlite3_column_int64(query, 0), 1))
            error_out_of_memory(&store->error);
    }
    query_end(query);
}

struct where_text chosen_group_name(const struct process_life *life, const char *key) {
    struct where_text value = chosen_value_of(life, key), name;
    snprintf(name.text, sizeof name.text, "%.63s=%.191s", key, value.text[0] != '\0' ? value.text : "(none)");
    return name;
}

/* Counted from 1. The last group takes all for which there is no room. */
static uint64_t group_of(struct profile_groups *groups, const char *key, const struct process_life *life) {
    struct profile_group group = {0};
    text_copy(group.name, sizeof group.name, chosen_group_name(life, key).text);
    size_t place = 0;
    while (place < groups->count && strcmp(groups->items[place].name, group.name) != 0)
        place++;
    if (place == PROFILE_MAX_GROUPS)
        snprintf(groups->items[--place].name, sizeof group.name, "%.63s=(earlier ones)", key);
    else if (place == groups->count)
        groups->items[groups->count++] = group;
    return place + 1;
}

static void choose_only(struct store *store, struct map groups) {
    map_free(&store->chosen.groups);
    store->chosen = (struct chosen_processes){true, groups, 0};
}

static void choose_those_of_level(struct store *store, const struct row_range *span) {
    size_t count = 0;
    struct last_row *rows = row_range_last_rows(store, span, &count);
    struct map alive = {0};
    for (size_t i = 0; i < count; i++)
        if (!map_put(&alive, (uint64_t)rows[i].process_id, 1))
            error_out_of_memory(&store->error);
    free(rows);
    choose_only(store, alive);
}

void chosen_make_groups(struct store *store, const struct row_range *span, bool is_level, const char *key,
                        struct profile_groups *groups) {
    if (is_level)
        choose_those_of_level(store, span);
    struct map places = {0};
    sqlite3_stmt *query =
        query_start(store,
                    FOLLOWED_PROCESSES " p.id IN (SELECT process_id FROM profiles WHERE" PROFILES_IN_SPAN
                                       ") ORDER BY last_window_id DESC",
                    VALUES(SPAN(span)));
    while (query_next(store, query)) {
        struct process_life life;
        chosen_read_life(query, 1, &life);
        if (!map_put(&places, (uint64_t)sqlite3_column_int64(query, 0), group_of(groups, key, &life)))
            error_out_of_memory(&store->error);
    }
    query_end(query);
    choose_only(store, places);
}
