/* Why conditions choose no process, and what there is to choose. */
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "config/spelling.h"
#include "daemon/store/chosen.h"

enum { MAX_KEYS_NAMED = 24, MAX_VALUES_NAMED = 8 };

/* The first few distinct words. */
struct word_list {
    size_t count;
    bool has_more;
    struct where_text words[MAX_KEYS_NAMED];
};

typedef void life_visitor(void *context, const struct process_life *life);

static void list_once(struct word_list *list, const char *word, size_t most) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->words[i].text, word) == 0)
            return;
    if (word[0] != '\0' && list->count < most)
        snprintf(list->words[list->count++].text, sizeof(struct where_text), "%s", word);
    else if (word[0] != '\0')
        list->has_more = true;
}

static const char *list_text(const struct word_list *list, struct buffer *text) {
    for (size_t i = 0; i < list->count; i++)
        buffer_printf(text, "%s%s", i > 0 ? ", " : "", list->words[i].text);
    buffer_append_text(text, list->has_more ? " and more" : "");
    return buffer_text(text);
}

/* The newest first, and those without a window last. */
static void visit_lives(struct store *store, const char *service, life_visitor *visit, void *context) {
    sqlite3_stmt *query =
        query_start(store,
                    FOLLOWED_PROCESSES " ?1 IN ('', name) UNION ALL SELECT 0, instance, pid, runtime, labels, version,"
                                       " informal_version FROM lives WHERE ?1 IN ('', service) ORDER BY 1 DESC",
                    VALUES(TEXT(service != NULL ? service : "")));
    while (query_next(store, query)) {
        struct process_life life;
        chosen_read_life(query, 1, &life);
        visit(context, &life);
    }
    query_end(query);
}

struct census {
    const struct where *where;
    bool has_match;
    bool has_key[WHERE_MAX_CONDITIONS];
    bool has_value[WHERE_MAX_CONDITIONS];
    struct word_list keys;
};

static void count_process(void *context, const struct process_life *life) {
    static const char *const OWN_KEYS[] = {"pid", "instance", "version", "runtime", NULL};
    struct census *census = context;
    census->has_match |= where_matches(census->where, chosen_has_value, life);
    for (size_t i = 0; i < census->where->count; i++) {
        const struct where_condition *condition = &census->where->conditions[i];
        census->has_key[i] |= chosen_value_of(life, condition->key).text[0] != '\0';
        census->has_value[i] |= chosen_has_value(condition, life);
    }
    for (const char *const *key = OWN_KEYS; *key != NULL; key++)
        if (chosen_value_of(life, *key).text[0] != '\0')
            list_once(&census->keys, *key, MAX_KEYS_NAMED);
    for (size_t i = 0; i < life->process.label_count; i++)
        list_once(&census->keys, life->process.labels[i].name, MAX_KEYS_NAMED);
}

static void refuse_key(struct store *store, const char *whose, const char *key, const struct word_list *keys) {
    struct spelling search = {.typed = key};
    for (size_t i = 0; i < keys->count; i++)
        spelling_consider(&search, keys->words[i].text);
    struct buffer text = {0};
    if (spelling_is_close(&search))
        buffer_printf(&text, "did you mean '%s'? ", search.nearest);
    buffer_append_text(&text, text.size > 0 ? "They have: " : "they have: ");
    error_set(&store->error, -EINVAL, "no process of %s has a '%s'; %s", whose, key, list_text(keys, &text));
    buffer_free(&text);
}

struct value_census {
    const char *key;
    struct word_list values;
};

static void list_value(void *context, const struct process_life *life) {
    struct value_census *census = context;
    list_once(&census->values, chosen_value_of(life, census->key).text, MAX_VALUES_NAMED);
}

/* It names the values of the first key that was given one that no process has. */
static void refuse_values(struct store *store, const char *whose, const char *service, const struct census *census) {
    const struct where *where = census->where;
    size_t at = 0;
    while (at < where->count && (census->has_value[at] || where->conditions[at].is_negated))
        at++;
    struct value_census found = {.key = where->conditions[at < where->count ? at : 0].key};
    visit_lives(store, service, list_value, &found);
    struct buffer text = {0};
    if (database_ok(store))
        error_set(&store->error, -ENOENT, "no process of %s fits '%s'; as their %s, the latest have: %s", whose,
                  where_text(where).text, found.key, list_text(&found.values, &text));
    buffer_free(&text);
}

int store_check_where(struct store *store, const struct store_range *range, struct error *err) {
    if (where_is_empty(range->where))
        return 0;
    const char *whose = range->service != NULL ? range->service : "any service";
    struct census census = {.where = range->where};
    database_begin(store);
    visit_lives(store, range->service, count_process, &census);
    if (census.keys.count == 0 && database_ok(store))
        error_set(&store->error, -ENOENT, "history holds no process of %s", whose);
    for (size_t i = 0; i < range->where->count && database_ok(store); i++)
        if (!census.has_key[i])
            refuse_key(store, whose, range->where->conditions[i].key, &census.keys);
    if (!census.has_match && database_ok(store))
        refuse_values(store, whose, range->service, &census);
    return database_end(store, err);
}
