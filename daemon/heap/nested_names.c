/* A dump gives each type's row in its module's metadata, but only a number for the module. An assembly is taken for a
 * module if it has every one of that module's types at its row. */
#include "daemon/heap/nested_names.h"

#include "base/macros.h"
#include "daemon/symbols/loaded_assemblies.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS_READ = 2000000, MAX_ARRAY_DEPTH = 32 };
#define SEVERAL_NAMES UINT32_MAX

struct definition {
    uint64_t module_id;
    uint32_t row;
    uint32_t number; /* in the table */
};

struct naming {
    struct heap_type_table *table;
    struct definition *definitions; /* by module and row */
    size_t count;
    struct frame_table texts;
    uint32_t *full_names; /* by number: one of the texts, without type arguments; 0 or SEVERAL_NAMES for none */
    size_t rows_read;
};

static const char *name_of(const struct naming *naming, uint32_t number) {
    return heap_graph_name(naming->table->graph, naming->table->types[number].name);
}

/* Of a name without its type arguments and array marks. */
static size_t stem_length(const char *name) {
    return strcspn(name, "[");
}

static bool may_be_nested(const char *name) {
    return strcspn(name, ".") >= stem_length(name);
}

/* Not so if the runtime has escaped a character, or we have cleaned or cut it. */
static bool is_spelled_as_declared(const char *name) {
    return strcspn(name, "\\~?*&") >= stem_length(name) && stem_length(name) < METADATA_MAX_STRING_BYTES;
}

static int compare_definitions(const void *left, const void *right) {
    const struct definition *a = left, *b = right;
    if (a->module_id != b->module_id)
        return a->module_id < b->module_id ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static void list_definitions(struct naming *naming) {
    for (uint32_t number = 0; number < naming->table->numbers.count; number++) {
        const struct heap_type *type = &naming->table->types[number];
        if (type->name != 0 && type->row != 0 && is_spelled_as_declared(name_of(naming, number)))
            naming->definitions[naming->count++] = (struct definition){type->module_id, type->row, number};
    }
    qsort(naming->definitions, naming->count, sizeof *naming->definitions, compare_definitions);
}

/* One of the compiler's own types proves nothing: many assemblies have a <>c at the same row. */
static bool is_worth_matching(const struct naming *naming, const struct definition *first,
                              const struct definition *end) {
    bool has_nested = false;
    for (const struct definition *type = first; type < end && !has_nested; type++)
        has_nested = may_be_nested(name_of(naming, type->number));
    return has_nested && (first->row != end[-1].row || name_of(naming, first->number)[0] != '<');
}

static bool declares(struct naming *naming, const struct assembly_metadata *metadata, const struct definition *type,
                     struct metadata_type *declared) {
    const char *name = name_of(naming, type->number);
    return naming->rows_read++ < MAX_ROWS_READ && assembly_metadata_type(metadata, type->row, declared) &&
           strlen(declared->name) == stem_length(name) && strncmp(declared->name, name, stem_length(name)) == 0;
}

static bool declares_all(struct naming *naming, const struct assembly_metadata *metadata,
                         const struct definition *first, const struct definition *end) {
    struct metadata_type declared;
    for (const struct definition *type = first; type < end; type++)
        if ((type == first || type->row != type[-1].row) && !declares(naming, metadata, type, &declared))
            return false;
    return true;
}

static bool note_full_name(struct naming *naming, const struct assembly_metadata *metadata,
                           const struct definition *type) {
    struct metadata_type declared;
    struct buffer text = {0};
    bool is_read = may_be_nested(name_of(naming, type->number)) && declares(naming, metadata, type, &declared) &&
                   assembly_metadata_spell_type(metadata, declared.token, &text);
    uint32_t name = is_read && !text.failed ? frame_table_intern(&naming->texts, buffer_text(&text), NULL) : 0;
    uint32_t *known = &naming->full_names[type->number];
    if (name != 0)
        *known = *known == 0 || *known == name ? name : SEVERAL_NAMES;
    buffer_free(&text);
    return name != 0 || !is_read;
}

static bool match_assembly(void *context, const struct assembly_metadata *metadata) {
    struct naming *naming = context;
    const struct definition *last = naming->definitions + naming->count;
    for (const struct definition *first = naming->definitions, *end = first; first < last; first = end) {
        while (end < last && end->module_id == first->module_id)
            end++;
        if (!is_worth_matching(naming, first, end) || !declares_all(naming, metadata, first, end))
            continue;
        for (const struct definition *type = first; type < end; type++)
            if (!note_full_name(naming, metadata, type))
                return false;
    }
    return true;
}

/* An array is named after the type of its innermost elements. */
static uint32_t full_name_of(const struct naming *naming, uint32_t number) {
    const struct heap_type_table *table = naming->table;
    for (int depth = 0; depth < MAX_ARRAY_DEPTH && table->types[number].element_id != 0; depth++) {
        const uint64_t *element = map_find(&table->numbers, table->types[number].element_id);
        if (element == NULL)
            return 0;
        number = (uint32_t)*element;
    }
    return naming->full_names[number] != SEVERAL_NAMES ? naming->full_names[number] : 0;
}

static bool rename_types(struct naming *naming) {
    for (uint32_t number = 0; number < naming->table->numbers.count; number++) {
        uint32_t full_name = full_name_of(naming, number);
        if (full_name == 0 || naming->table->types[number].name == 0)
            continue;
        const char *bare = name_of(naming, number);
        char text[2 * HEAP_NAME_SIZE], clean[HEAP_NAME_SIZE];
        snprintf(text, sizeof text, "%s%s", frame_table_get(&naming->texts, full_name).name, bare + stem_length(bare));
        text_copy_distinct(clean, sizeof clean, text, strlen(text));
        uint32_t name = heap_graph_add_name(naming->table->graph, clean);
        if (name == 0)
            return false;
        naming->table->types[number].name = name;
    }
    return true;
}

int heap_name_nested_types(struct heap_type_table *table, pid_t pid, struct error *err) {
    size_t count = MAX(table->numbers.count, 1);
    struct naming naming = {table, calloc(count, sizeof *naming.definitions),
                            .full_names = calloc(count, sizeof *naming.full_names)};
    frame_table_init(&naming.texts, 256 * MIB);
    bool has_memory = naming.definitions != NULL && naming.full_names != NULL;
    if (has_memory)
        list_definitions(&naming);
    has_memory = has_memory && loaded_assemblies_visit(pid, (struct assembly_visitor){match_assembly, &naming}) >= 0 &&
                 rename_types(&naming);
    free(naming.definitions);
    free(naming.full_names);
    frame_table_reset(&naming.texts);
    return has_memory ? 0 : error_out_of_memory(err);
}
