#include "daemon/heap/field_catalog.h"

#include "base/macros.h"
#include "daemon/symbols/method_signature.h"

#include <stdio.h>
#include <stdlib.h>

struct field_details {
    uint32_t type;     /* one of the texts; 0 if it is not known */
    uint32_t namesake; /* the field before it that has the same name, plus 1; or 0 */
};

void field_catalog_open(struct field_catalog *catalog, const struct heap_graph *graph) {
    *catalog = (struct field_catalog){.graph = graph};
    frame_table_init(&catalog->texts, 256 * MIB);
}

void field_catalog_close(struct field_catalog *catalog) {
    class_tree_free(&catalog->classes);
    frame_table_reset(&catalog->texts);
    free(catalog->fields);
    free(catalog->details);
    map_free(&catalog->last_by_name);
}

void field_catalog_spell(const char *class, const char *field, char full_name[HEAP_NAME_SIZE]) {
    static const char backing[] = ">k__BackingField";
    char class_name[CSHARP_NAME_MAX];
    csharp_type_name(class, class_name);
    bool is_property = field[0] == '<' && text_ends_with(field, backing) && strlen(field) > sizeof backing;
    size_t length = strlen(field) - (is_property ? sizeof backing : 0);
    snprintf(full_name, HEAP_NAME_SIZE, "%s%s%.*s", class_name, class_name[0] != '\0' ? "." : "", (int)length,
             field + is_property);
    text_clean(full_name);
}

/* `text` is scratch space. */
static bool add_field(struct field_catalog *catalog, const struct assembly_metadata *metadata,
                      const struct metadata_field *field, uint32_t name, struct buffer *text) {
    char full_name[HEAP_NAME_SIZE];
    field_catalog_spell(buffer_text(text), field->name, full_name);
    struct declared_field declared = {catalog->assembly_count - 1,
                                      frame_table_intern(&catalog->texts, full_name, NULL)};
    text->size = 0;
    bool is_known = field_signature_spell(field, metadata, text);
    uint32_t type = is_known ? frame_table_intern(&catalog->texts, buffer_text(text), NULL) : 0;
    size_t count = catalog->field_count + 1;
    uint64_t *last = map_insert(&catalog->last_by_name, name);
    if (declared.full_name == 0 || text->failed || last == NULL ||
        !ARRAY_RESERVE(catalog->fields, catalog->field_capacity, count) ||
        !ARRAY_RESERVE(catalog->details, catalog->detail_capacity, count))
        return false;
    catalog->fields[count - 1] = declared;
    catalog->details[count - 1] = (struct field_details){type, (uint32_t)*last};
    *last = catalog->field_count = count;
    return true;
}

static bool add_fields(struct field_catalog *catalog, const struct assembly_metadata *metadata,
                       const struct metadata_type *class, struct buffer *text) {
    for (uint32_t row = class->first_field; row < class->end_field && !metadata->file->failed; row++) {
        struct metadata_field field;
        uint32_t name = assembly_metadata_static_field(metadata, row, &field)
                            ? frame_table_find(&catalog->graph->names, field.name, "")
                            : 0;
        if (name == 0)
            continue;
        text->size = 0;
        if (!assembly_metadata_spell_type(metadata, class->token, text) || strchr(buffer_text(text), '`') != NULL)
            break; /* the runtime lists no static of a generic class */
        if (!add_field(catalog, metadata, &field, name, text))
            return false;
    }
    return true;
}

bool field_catalog_add(struct field_catalog *catalog, const struct assembly_metadata *metadata) {
    struct metadata_type class;
    struct buffer text = {0};
    bool has_memory = true;
    catalog->assembly_count++;
    for (uint32_t row = 1; has_memory && assembly_metadata_type(metadata, row, &class); row++)
        has_memory = class_tree_add(&catalog->classes, class.name, class.base, class.is_interface) &&
                     add_fields(catalog, metadata, &class, &text);
    buffer_free(&text);
    return has_memory;
}

size_t field_catalog_find(const struct field_catalog *catalog, uint32_t name, uint32_t type, struct buffer *numbers) {
    const uint64_t *last = map_find(&catalog->last_by_name, name);
    size_t count = 0;
    for (uint32_t place = last != NULL ? (uint32_t)*last : 0; place != 0;
         place = catalog->details[place - 1].namesake) {
        uint32_t declared = catalog->details[place - 1].type;
        if (class_tree_can_hold(&catalog->classes, declared != 0 ? frame_table_get(&catalog->texts, declared).name : "",
                                heap_graph_name(catalog->graph, type)))
            buffer_append(numbers, &(uint32_t){place - 1}, sizeof(uint32_t));
        count++;
    }
    return count;
}
