#include "nettrace/universal_events.h"

#include "base/macros.h"
#include "nettrace/v6_values.h"

enum universal_kind universal_kind_of(const struct nettrace_metadata *metadata) {
    static const struct {
        const char *name;
        enum nettrace_provider provider;
        enum universal_kind kind;
    } kinds[] = {
        {"cpu", NETTRACE_PROVIDER_KERNEL, UNIVERSAL_CPU},
        {"cswitch", NETTRACE_PROVIDER_KERNEL, UNIVERSAL_SWITCH},
        {"ProcessSymbol", NETTRACE_PROVIDER_SYSTEM, UNIVERSAL_SYMBOL},
        {"ProcessMapping", NETTRACE_PROVIDER_SYSTEM, UNIVERSAL_MAPPING},
        {"ProcessMappingMetadata", NETTRACE_PROVIDER_SYSTEM, UNIVERSAL_FILE_FACTS},
        {"ProcessCreate", NETTRACE_PROVIDER_SYSTEM, UNIVERSAL_PROCESS},
        {"ExistingProcess", NETTRACE_PROVIDER_SYSTEM, UNIVERSAL_PROCESS},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (kinds[i].provider == metadata->provider && strcmp(kinds[i].name, metadata->name) == 0)
            return kinds[i].kind;
    return UNIVERSAL_OTHER;
}

static void keep_number(struct universal_event *decoded, const char *name, uint64_t number) {
    const struct {
        const char *name;
        uint64_t *place;
    } places[] = {{"Value", &decoded->value},           {"Id", &decoded->id},
                  {"ProcessId", &decoded->pid},         {"NamespaceId", &decoded->inner_pid},
                  {"MappingId", &decoded->mapping_id},  {"MetadataId", &decoded->facts_id},
                  {"StartAddress", &decoded->start},    {"EndAddress", &decoded->end},
                  {"FileOffset", &decoded->file_offset}};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        if (strcmp(name, places[i].name) == 0) {
            *places[i].place = number;
            return;
        }
    }
}

static void keep_text(struct universal_event *decoded, const char *name, struct cursor text) {
    if (strcmp(name, "Name") == 0 || strcmp(name, "FileName") == 0 || strcmp(name, "SymbolMetadata") == 0)
        decoded->text = text;
}

/* A field of another type hides those after it. */
bool universal_event_decode(const struct nettrace_event *event, struct universal_event *decoded) {
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    *decoded = (struct universal_event){.text = cursor_over(NULL, 0)};
    for (uint32_t i = 0; i < event->metadata->field_count; i++) {
        const struct nettrace_field *field = &event->metadata->fields[i];
        if (field->type == NETTRACE_TYPE_VARUINT)
            keep_number(decoded, field->name, cursor_varint(&payload));
        else if (field->type == NETTRACE_TYPE_VARINT)
            keep_number(decoded, field->name, (uint64_t)cursor_signed_varint(&payload));
        else if (field->type == NETTRACE_TYPE_UINT64 || field->type == NETTRACE_TYPE_INT64)
            keep_number(decoded, field->name, cursor_u64(&payload));
        else if (field->type == NETTRACE_TYPE_UINT32 || field->type == NETTRACE_TYPE_INT32)
            keep_number(decoded, field->name, cursor_u32(&payload));
        else if (field->type == NETTRACE_TYPE_ARRAY && field->member_count > 0 &&
                 field->members->type == NETTRACE_TYPE_UTF8_UNIT)
            keep_text(decoded, field->name, cursor_sized_part(&payload));
        else
            break;
    }
    return !payload.failed;
}
