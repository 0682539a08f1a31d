#include "daemon/symbols/pdb_table.h"

#include "base/framework.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_ASSEMBLIES = 2048, MAX_IDLE_REVIEWS = 10 };

struct pdb_entry {
    struct assembly_origin origin; /* its strings lie in `strings` */
    char *strings;
    size_t strings_size;
    struct debug_info *info;
    int code;
    bool is_wanted;
    bool is_settled;
    uint8_t idle_reviews;
};

static struct pdb_entry *entry_of(const struct pdb_table *table, uint64_t key) {
    const uint64_t *position = map_find(&table->positions, key);
    return position != NULL ? &table->entries[*position] : NULL;
}

static struct pdb_entry *add_entry(struct pdb_table *table, const struct assembly_origin *origin) {
    if (table->count == MAX_ASSEMBLIES || !ARRAY_RESERVE(table->entries, table->capacity, table->count + 1))
        return NULL;
    size_t path_size = strlen(origin->path) + 1;
    size_t size = path_size + strlen(origin->pdb_name) + 1;
    char *strings = malloc(size);
    if (strings == NULL || !map_put(&table->positions, origin->key, table->count)) {
        free(strings);
        return NULL;
    }
    struct pdb_entry *entry = &table->entries[table->count++];
    *entry = (struct pdb_entry){*origin, strings, size, .is_wanted = true};
    entry->origin.path = memcpy(strings, origin->path, path_size);
    entry->origin.pdb_name = memcpy(strings + path_size, origin->pdb_name, size - path_size);
    table->path_bytes += size;
    table->has_questions = true;
    return entry;
}

const struct debug_info *pdb_table_find(struct pdb_table *table, const struct assembly_origin *origin,
                                        bool *is_settled) {
    struct pdb_entry *entry = entry_of(table, origin->key);
    if (entry == NULL)
        entry = add_entry(table, origin);
    *is_settled = entry == NULL || entry->is_settled;
    if (entry == NULL)
        return NULL;
    entry->idle_reviews = 0;
    return entry->info;
}

static void ask(const struct assembly_origin *origin, struct pdb_question *question) {
    *question = (struct pdb_question){origin->key, .is_from_map = origin->is_from_map, .inode = origin->inode};
    snprintf(question->path, sizeof question->path, "%s", origin->path);
    memcpy(question->pdb.guid, origin->guid, sizeof origin->guid);
    pdb_identity_set_name(&question->pdb, origin->pdb_name);
}

size_t pdb_table_take_questions(struct pdb_table *table, struct pdb_question *questions, size_t room) {
    size_t count = 0;
    table->has_questions = false;
    for (size_t i = 0; i < table->count; i++) {
        struct pdb_entry *entry = &table->entries[i];
        if (entry->is_wanted && count < room) {
            ask(&entry->origin, &questions[count++]);
            entry->is_wanted = false;
        }
        table->has_questions |= entry->is_wanted;
    }
    return count;
}

void pdb_table_answer(struct pdb_table *table, struct pdb_question *question) {
    struct pdb_entry *entry = entry_of(table, question->key);
    if (entry == NULL || entry->info != NULL) {
        debug_info_release(question->info);
    } else {
        table->changes++;
        table->reuses += entry->is_settled && question->info != NULL;
        entry->info = question->info;
        entry->code = question->code;
        entry->is_settled = true;
    }
    question->info = NULL;
}

static void release_entry(struct pdb_table *table, struct pdb_entry *entry) {
    map_remove(&table->positions, entry->origin.key);
    table->path_bytes -= entry->strings_size;
    debug_info_release(entry->info);
    free(entry->strings);
}

/* Nobody deploys the framework's PDBs late, and there are many to look for. */
static bool may_yet_come(const struct pdb_entry *entry) {
    bool is_framework = framework_has_name(text_base_name(entry->origin.path));
    return entry->info == NULL && entry->code != -ENODATA && !(is_framework && entry->code == -ENOENT);
}

void pdb_table_review(struct pdb_table *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct pdb_entry entry = table->entries[i];
        if (entry.idle_reviews == MAX_IDLE_REVIEWS) {
            release_entry(table, &entry);
            continue;
        }
        entry.is_wanted |= entry.idle_reviews++ == 0 && may_yet_come(&entry);
        table->has_questions |= entry.is_wanted;
        *map_find(&table->positions, entry.origin.key) = kept;
        table->entries[kept++] = entry;
    }
    table->count = kept;
}

void pdb_table_visit_missing(const struct pdb_table *table, void (*visit)(void *context, const char *path, int code),
                             void *context) {
    for (size_t i = 0; i < table->count; i++)
        if (table->entries[i].code < 0)
            visit(context, table->entries[i].origin.path, table->entries[i].code);
}

size_t pdb_table_bytes(const struct pdb_table *table) {
    return table->capacity * sizeof *table->entries + map_bytes(&table->positions) + table->path_bytes;
}

void pdb_table_clear(struct pdb_table *table) {
    for (size_t i = 0; i < table->count; i++)
        release_entry(table, &table->entries[i]);
    free(table->entries);
    map_free(&table->positions);
    *table = (struct pdb_table){.changes = table->changes + 1, .reuses = table->reuses + 1};
}
