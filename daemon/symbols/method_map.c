#include "daemon/symbols/method_map.h"

#include "base/macros.h"
#include "base/text.h"
#include "base/text_decoder.h"
#include "daemon/symbols/address_index.h"
#include "nettrace/runtime_events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <xxhash.h>

enum {
    RAW_NAME_MAX = 4096,  /* of a type or method as the runtime spells it; the rest is cut */
    UNLOADED_KEPT = 2048, /* beyond these, each load forgets older unloaded methods, so churn needs level memory */
    MALLOC_OVERHEAD = 16,
    METHOD_TABLE = 0x06, /* the top byte of a token */
    ROW_BITS = 24,
};

#define ALWAYS INT64_MIN

/* There can be hundreds of thousands, so it has no padding. */
struct method {
    uint64_t start; /* the index's key */
    uint32_t size;
    unsigned row : ROW_BITS; /* in its assembly's table of methods; 0 if it has none */
    unsigned tier : 4;
    bool is_dynamic : 1;
    bool is_precompiled : 1;
    bool is_unloaded : 1;
    bool is_rewritten : 1; /* `text` is the C# name, no longer the type and the method, each with a NUL */
    uint32_t identity;
    uint32_t short_id; /* the same for all bodies of one method */
    int64_t loaded_ns;
    int64_t seen_ns; /* its latest event: the unload, if it is unloaded */
    struct module *module;
    TAILQ_ENTRY(method) link; /* in its module's list, or in that of the unloaded */
    uint8_t *il_map;          /* or NULL */
    uint32_t il_map_size;
    int32_t to_tier_0; /* of an OSR body: from its start to its tier-0 body's; 0 until that is found */
    uint16_t text_size;
    char text[];
};

TAILQ_HEAD(method_list, method);

struct module {
    uint64_t id;                    /* the index's key */
    char *name;                     /* NULL until its event comes */
    struct assembly_origin *origin; /* with its strings after it; NULL unless it can have a PDB */
    struct method_list loaded;
    size_t users;    /* methods, unloaded ones too, which keep it alive */
    bool is_indexed; /* false once unloaded: its id may be reused */
    bool is_listed;  /* its event came after the last complete rundown */
};

struct method_map {
    struct address_index methods; /* no two overlap */
    struct address_index modules;
    struct method_list unloaded; /* oldest first */
    size_t unloaded_count;
    size_t item_bytes;
    size_t source_bytes; /* of maps and origins, which never take a name's room */
    bool keeps_sources;
    size_t limit_bytes;
    struct method_map_counts counts;
    struct text_decoder decoder;
};

/* Modules */

static size_t name_bytes(const char *name) {
    return name != NULL ? strlen(name) + 1 + MALLOC_OVERHEAD : 0;
}

static size_t origin_bytes(const struct assembly_origin *origin) {
    return origin != NULL ? sizeof *origin + strlen(origin->path) + 1 + name_bytes(origin->pdb_name) : 0;
}

static struct module *module_find(const struct method_map *map, uint64_t id) {
    struct module *module = address_index_floor(&map->modules, id);
    return module != NULL && module->id == id ? module : NULL;
}

static struct module *module_find_or_add(struct method_map *map, uint64_t id) {
    struct module *module = module_find(map, id);
    if (module != NULL)
        return module;
    module = calloc(1, sizeof *module);
    if (module == NULL)
        return NULL;
    *module = (struct module){.id = id, .is_indexed = true};
    TAILQ_INIT(&module->loaded);
    if (!address_index_insert(&map->modules, module)) {
        free(module);
        return NULL;
    }
    map->item_bytes += sizeof *module + MALLOC_OVERHEAD;
    return module;
}

static void module_destroy(void *item) {
    struct module *module = item;
    free(module->name);
    free(module->origin);
    free(module);
}

static void module_free_if_unused(struct method_map *map, struct module *module) {
    if (module->users > 0 || (module->is_indexed && module->name != NULL))
        return;
    if (module->is_indexed)
        address_index_remove(&map->modules, module);
    map->item_bytes -= sizeof *module + MALLOC_OVERHEAD + name_bytes(module->name);
    map->source_bytes -= origin_bytes(module->origin);
    module_destroy(module);
}

/* Methods */

static size_t method_bytes(size_t text_size) {
    return offsetof(struct method, text) + text_size + MALLOC_OVERHEAD;
}

static void method_join_module(struct method *method, struct module *module) {
    method->module = module;
    method->is_unloaded = false;
    module->users++;
    TAILQ_INSERT_TAIL(&module->loaded, method, link);
}

static void method_unlink(struct method_map *map, struct method *method) {
    struct method_list *list = method->is_unloaded ? &map->unloaded : &method->module->loaded;
    TAILQ_REMOVE(list, method, link);
    map->unloaded_count -= method->is_unloaded;
}

static void module_release(struct method_map *map, struct module *module) {
    module->users--;
    module_free_if_unused(map, module);
}

static void note_reuse(struct method_map *map) {
    map->counts.changes++;
    map->counts.reuses++;
}

static void method_forget(struct method_map *map, struct method *method) {
    address_index_remove(&map->methods, method);
    method_unlink(map, method);
    module_release(map, method->module);
    map->item_bytes -= method_bytes(method->text_size);
    map->source_bytes -= method->il_map != NULL ? method->il_map_size + MALLOC_OVERHEAD : 0;
    free(method->il_map);
    free(method);
    note_reuse(map);
}

static void method_unload(struct method_map *map, struct method *method, int64_t time_ns) {
    method_unlink(map, method);
    TAILQ_INSERT_TAIL(&map->unloaded, method, link);
    map->unloaded_count++;
    method->is_unloaded = true;
    method->seen_ns = time_ns;
    note_reuse(map);
}

static void module_unload(struct method_map *map, struct module *module, int64_t time_ns) {
    while (!TAILQ_EMPTY(&module->loaded))
        method_unload(map, TAILQ_FIRST(&module->loaded), time_ns);
    address_index_remove(&map->modules, module);
    module->is_indexed = false;
    module_free_if_unused(map, module);
}

static bool make_room(struct method_map *map, size_t bytes) {
    while (method_map_bytes(map) - map->source_bytes + bytes > map->limit_bytes) {
        if (TAILQ_EMPTY(&map->unloaded))
            return false;
        method_forget(map, TAILQ_FIRST(&map->unloaded));
    }
    return true;
}

/* Ids and addresses are both reused, so only the names tell one dynamic method from the next. */
static uint32_t identity_of(const struct runtime_method *event) {
    uint64_t hash = XXH3_64bits_withSeed(event->type_name.bytes, event->type_name.units * 2, event->module_id);
    return XXH3_64bits_withSeed(event->name.bytes, event->name.units * 2, hash);
}

static bool is_valid(const struct runtime_method *event) {
    return event->size > 0 && event->address + event->size > event->address;
}

static bool is_nameless(const struct runtime_method *event) {
    return event->name.units == 0;
}

static struct method *if_overlapping(struct method *method, const struct runtime_method *event) {
    return method != NULL && method->start + method->size > event->address ? method : NULL;
}

static struct method *last_overlapping(const struct method_map *map, const struct runtime_method *event) {
    return if_overlapping(address_index_floor(&map->methods, event->address + event->size - 1), event);
}

static struct method *find_same(const struct method_map *map, const struct runtime_method *event) {
    struct method *method = last_overlapping(map, event);
    bool same = method != NULL && method->start == event->address && method->size == event->size &&
                (is_nameless(event) || method->identity == identity_of(event));
    return same ? method : NULL;
}

/* Whether other code was seen in the range after `time_ns`. That code cannot have been there before. */
static bool yield_to_later_code(struct method_map *map, const struct runtime_method *event, int64_t time_ns) {
    bool found = false;
    for (struct method *method = last_overlapping(map, event); method != NULL;
         method = if_overlapping(address_index_before(&map->methods, method), event)) {
        if (method->seen_ns <= time_ns)
            continue;
        found = true;
        if (method->loaded_ns < time_ns) {
            method->loaded_ns = time_ns;
            note_reuse(map);
        }
    }
    return found;
}

/* Returns the time from which the range is known to have been free. */
static int64_t clear_range(struct method_map *map, const struct runtime_method *event, int64_t time_ns) {
    int64_t free_since = ALWAYS;
    for (struct method *method; (method = last_overlapping(map, event)) != NULL;) {
        free_since = MAX(free_since, method->is_unloaded ? method->seen_ns : time_ns);
        method_forget(map, method);
    }
    return free_since;
}

static int method_insert(struct method_map *map, const struct runtime_method *event, int64_t loaded_ns,
                         int64_t seen_ns) {
    char text[2 * RAW_NAME_MAX];
    size_t text_size = text_decode(&map->decoder, event->type_name, text, RAW_NAME_MAX) + 1;
    text_size += text_decode(&map->decoder, event->name, text + text_size, RAW_NAME_MAX) + 1;
    if (!make_room(map, method_bytes(text_size)))
        return -ENOSPC;
    struct method *method = malloc(MAX(sizeof *method, offsetof(struct method, text) + text_size));
    struct module *module = method != NULL ? module_find_or_add(map, event->module_id) : NULL;
    if (module == NULL) {
        free(method);
        return -ENOMEM;
    }
    *method = (struct method){.start = event->address,
                              .size = event->size,
                              .text_size = (uint16_t)text_size,
                              .is_dynamic = (event->flags & RUNTIME_METHOD_DYNAMIC) != 0,
                              .row = event->token >> ROW_BITS == METHOD_TABLE ? event->token % (1U << ROW_BITS) : 0,
                              .short_id = (uint32_t)(event->method_id / sizeof(uint64_t)),
                              .is_precompiled = (event->flags & RUNTIME_METHOD_JITTED) == 0,
                              .tier = (uint8_t)runtime_tier_of(event->flags),
                              .identity = identity_of(event),
                              .loaded_ns = loaded_ns,
                              .seen_ns = seen_ns};
    memcpy(method->text, text, text_size);
    if (!address_index_insert(&map->methods, method)) {
        free(method);
        module_free_if_unused(map, module);
        return -ENOMEM;
    }
    method_join_module(method, module);
    map->item_bytes += method_bytes(text_size);
    map->counts.changes++;
    return 0;
}

static int method_revive(struct method_map *map, struct method *method, uint64_t module_id) {
    struct module *module = module_find_or_add(map, module_id);
    if (module == NULL)
        return -ENOMEM;
    struct module *former = method->module;
    method_unlink(map, method);
    method_join_module(method, module);
    module_release(map, former);
    map->counts.changes++;
    return 0;
}

static int method_confirm(struct method_map *map, struct method *method, const struct runtime_method *event,
                          int64_t time_ns, bool from_rundown) {
    if (method->is_unloaded && from_rundown && method->seen_ns > time_ns)
        return 0;
    if (!method->is_unloaded && !from_rundown && method->loaded_ns != time_ns) {
        method->loaded_ns = time_ns; /* a rundown came ahead of the load event */
        map->counts.changes++;
    }
    int status = method->is_unloaded && !is_nameless(event) ? method_revive(map, method, event->module_id) : 0;
    if (status == 0 && !method->is_unloaded)
        method->seen_ns = MAX(method->seen_ns, time_ns);
    return status;
}

static int method_place(struct method_map *map, const struct runtime_method *event, int64_t time_ns,
                        bool from_rundown) {
    struct method *same = find_same(map, event);
    if (same != NULL)
        return method_confirm(map, same, event, time_ns, from_rundown);
    if (from_rundown && yield_to_later_code(map, event, time_ns))
        return 0;
    int64_t free_since = clear_range(map, event, time_ns);
    if (is_nameless(event))
        return 0;
    for (int i = 0; i < 2 && !from_rundown && map->unloaded_count > UNLOADED_KEPT; i++)
        method_forget(map, TAILQ_FIRST(&map->unloaded));
    return method_insert(map, event, from_rundown ? free_since : time_ns, time_ns);
}

int method_map_add(struct method_map *map, const struct runtime_method *event, int64_t time_ns, bool from_rundown) {
    int status = is_valid(event) ? method_place(map, event, time_ns, from_rundown) : 0;
    map->counts.dropped += status < 0;
    return status;
}

void method_map_remove(struct method_map *map, const struct runtime_method *event, int64_t time_ns) {
    if (!is_valid(event))
        return;
    struct method *method = find_same(map, event);
    if (method == NULL) {
        /* It was loaded before we listened, and this event is the only one that names it. */
        if (yield_to_later_code(map, event, time_ns))
            return;
        int64_t free_since = clear_range(map, event, time_ns);
        if (is_nameless(event) || method_insert(map, event, free_since, time_ns) < 0)
            return;
        method = last_overlapping(map, event);
    }
    method_unload(map, method, time_ns);
}

void method_map_keep_sources(struct method_map *map) {
    map->keeps_sources = true;
}

static bool has_room_for_source(const struct method_map *map, size_t bytes) {
    return map->keeps_sources && map->source_bytes + bytes <= map->limit_bytes / 4;
}

static void pack_il_map(const struct runtime_il_map *il_map, uint32_t code_size, struct buffer *packed) {
    struct il_entry *entries = calloc(il_map->count, sizeof *entries);
    for (size_t i = 0; entries != NULL && i < il_map->count; i++) {
        memcpy(&entries[i].native, il_map->native_offsets + i * sizeof(uint32_t), sizeof(uint32_t));
        memcpy(&entries[i].il, il_map->il_offsets + i * sizeof(uint32_t), sizeof(uint32_t));
    }
    if (entries != NULL)
        il_map_pack(entries, il_map->count, code_size, packed);
    free(entries);
}

/* The last eighth of the room is left to the origins: a rundown lists the modules last. */
void method_map_add_il_map(struct method_map *map, const struct runtime_method *event,
                           const struct runtime_il_map *il_map) {
    struct method *method = is_valid(event) && il_map->is_usable && il_map->count > 0 ? find_same(map, event) : NULL;
    if (method == NULL || method->il_map != NULL || method->row == 0 ||
        !has_room_for_source(map, map->limit_bytes / 32))
        return;
    struct buffer packed = {0};
    pack_il_map(il_map, method->size, &packed);
    method->il_map =
        packed.size > 0 && !packed.failed && has_room_for_source(map, packed.size) ? malloc(packed.size) : NULL;
    if (method->il_map != NULL) {
        memcpy(method->il_map, packed.bytes, packed.size);
        method->il_map_size = (uint32_t)packed.size;
        map->source_bytes += packed.size + MALLOC_OVERHEAD;
    }
    buffer_free(&packed);
}

static void set_origin(struct method_map *map, struct module *module, const struct runtime_module *event) {
    if (!map->keeps_sources || (event->flags & RUNTIME_MODULE_DYNAMIC) != 0)
        return;
    char path[PATH_MAX], pdb_path[PATH_MAX];
    size_t path_size = text_decode(&map->decoder, event->path, path, sizeof path) + 1;
    size_t pdb_size = text_decode(&map->decoder, event->pdb_path, pdb_path, sizeof pdb_path) + 1;
    uint64_t key = XXH3_64bits_withSeed(path, path_size, XXH3_64bits(event->pdb_guid, sizeof event->pdb_guid));
    if (module->origin != NULL && module->origin->key == key)
        return;
    map->source_bytes -= origin_bytes(module->origin);
    free(module->origin);
    size_t size = sizeof *module->origin + path_size + pdb_size;
    struct assembly_origin *origin = module->origin = has_room_for_source(map, size) ? malloc(size) : NULL;
    if (origin == NULL)
        return;
    char *strings = (char *)(origin + 1);
    *origin = (struct assembly_origin){key, memcpy(strings, path, path_size),
                                       .pdb_name = memcpy(strings + path_size, pdb_path, pdb_size)};
    memcpy(origin->guid, event->pdb_guid, sizeof origin->guid);
    map->source_bytes += origin_bytes(origin);
}

/* "/app/Shop.dll" gives "Shop". */
static void simple_name(char *path, char out[NAME_MAX]) {
    char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    char *dot = strrchr(name, '.');
    if (dot != NULL && (strcasecmp(dot, ".dll") == 0 || strcasecmp(dot, ".exe") == 0))
        *dot = '\0';
    text_copy(out, NAME_MAX, name);
}

int method_map_add_module(struct method_map *map, const struct runtime_module *event) {
    char path[RAW_NAME_MAX];
    text_decode(&map->decoder, event->path, path, sizeof path);
    char name[NAME_MAX];
    simple_name(path, name);
    struct module *module = module_find(map, event->module_id);
    if (module != NULL && module->name != NULL && strcmp(module->name, name) == 0) {
        module->is_listed = true;
        set_origin(map, module, event);
        return 0;
    }
    /* Methods that wait for their module's name get it even past the limit: a rundown lists the modules last. */
    if (!make_room(map, sizeof *module + name_bytes(name)) && module == NULL)
        return -ENOSPC;
    char *copy = strdup(name);
    module = copy != NULL ? module_find_or_add(map, event->module_id) : NULL;
    if (module == NULL) {
        free(copy);
        return -ENOMEM;
    }
    map->counts.changes++;
    map->counts.reuses += module->name != NULL;
    map->item_bytes += name_bytes(copy) - name_bytes(module->name);
    free(module->name);
    module->name = copy;
    set_origin(map, module, event);
    module->is_listed = true;
    return 0;
}

void method_map_remove_module(struct method_map *map, const struct runtime_module *event, int64_t time_ns) {
    struct module *module = module_find(map, event->module_id);
    if (module != NULL)
        module_unload(map, module, time_ns);
}

/* Other code is never freed, and a rundown may leave out bodies that still run. */
static void unload_unlisted_methods(struct method_map *map, struct module *module, int64_t began_ns) {
    bool module_is_gone = module->name != NULL && !module->is_listed;
    for (struct method *method = TAILQ_FIRST(&module->loaded), *next; method != NULL; method = next) {
        next = TAILQ_NEXT(method, link);
        if (method->seen_ns < began_ns && (method->is_dynamic || module_is_gone))
            method_unload(map, method, began_ns);
    }
}

void method_map_rundown_complete(struct method_map *map, int64_t began_ns) {
    for (struct module *module = address_index_floor(&map->modules, UINT64_MAX), *next; module != NULL; module = next) {
        next = address_index_before(&map->modules, module);
        unload_unlisted_methods(map, module, began_ns);
        if (module->name != NULL && !module->is_listed && TAILQ_EMPTY(&module->loaded))
            module_unload(map, module, began_ns);
        else
            module->is_listed = false;
    }
}

/* Most methods are never sampled, so the C# name is made on first use. It nearly always fits in place. */
static const char *method_name(struct method *method, char scratch[CSHARP_NAME_MAX]) {
    if (method->is_rewritten)
        return method->text;
    size_t length = csharp_method_name(method->text, method->text + strlen(method->text) + 1, scratch);
    text_clean(scratch);
    if (length < method->text_size) {
        memcpy(method->text, scratch, length + 1);
        method->is_rewritten = true;
    }
    return scratch;
}

static struct method *method_at(const struct method_map *map, uint64_t address, int64_t time_ns) {
    struct method *method = address_index_floor(&map->methods, address);
    if (method == NULL || address - method->start >= method->size || time_ns < method->loaded_ns ||
        (method->is_unloaded && time_ns > method->seen_ns))
        return NULL;
    return method;
}

/* NULL unless there is just one. */
static const struct method *tier_0_of(const struct method *osr) {
    const struct method *found = NULL;
    for (const struct method *other = TAILQ_FIRST(&osr->module->loaded); other != NULL;
         other = TAILQ_NEXT(other, link)) {
        if (other->short_id != osr->short_id || (other->tier != TIER_0 && other->tier != TIER_0_INSTRUMENTED))
            continue;
        if (found != NULL)
            return NULL;
        found = other;
    }
    return found;
}

/* The method itself, unless `address` begins an OSR body whose tier-0 body is known. */
static const struct method *frame_owner(const struct method_map *map, struct method *method, uint64_t address,
                                        int64_t time_ns) {
    if (method->tier != TIER_1_OSR || address != method->start)
        return method;
    const struct method *tier_0 = method->to_tier_0 == 0
                                      ? tier_0_of(method)
                                      : method_at(map, address + (uint64_t)(int64_t)method->to_tier_0, time_ns);
    if (tier_0 == NULL)
        return method;
    int64_t distance = (int64_t)(tier_0->start - address);
    method->to_tier_0 = distance == (int32_t)distance ? (int32_t)distance : 0;
    return tier_0;
}

bool method_map_find_body(const struct method_map *map, uint64_t address, int64_t time_ns, struct method_body *body) {
    struct method *method = method_at(map, address, time_ns);
    if (method == NULL)
        return false;
    const struct method *owner = frame_owner(map, method, address, time_ns);
    *body = (struct method_body){owner->start, owner->size, owner->tier};
    return true;
}

bool method_map_find_source(const struct method_map *map, uint64_t address, int64_t time_ns,
                            struct method_source *source) {
    const struct method *method = method_at(map, address, time_ns);
    if (method != NULL)
        *source = (struct method_source){method->row != 0 && !method->is_dynamic ? method->module->origin : NULL,
                                         method->row,
                                         method->start,
                                         method->size,
                                         method->is_precompiled,
                                         cursor_over(method->il_map, method->il_map_size)};
    return method != NULL;
}

bool method_map_lookup(struct method_map *map, uint64_t address, int64_t time_ns, char scratch[CSHARP_NAME_MAX],
                       struct symbol *symbol) {
    struct method *method = method_at(map, address, time_ns);
    if (method == NULL)
        return false;
    const struct module *module = method->module;
    *symbol = (struct symbol){.kind = SYMBOL_METHOD,
                              .name = method_name(method, scratch),
                              .module = module->name != NULL ? module->name : "",
                              .module_known = module->name != NULL || module->id == 0 || !module->is_indexed,
                              .final = true,
                              .start = method->start};
    return true;
}

struct method_map *method_map_new(size_t limit_bytes) {
    struct method_map *map = calloc(1, sizeof *map);
    struct error err;
    if (map == NULL || text_decoder_open(&map->decoder, &err) < 0) {
        free(map);
        return NULL;
    }
    TAILQ_INIT(&map->unloaded);
    map->limit_bytes = limit_bytes;
    return map;
}

/* Unloaded modules are in no index: they go with their last method. */
static void method_destroy(void *item) {
    struct method *method = item;
    if (--method->module->users == 0 && !method->module->is_indexed)
        module_destroy(method->module);
    free(method->il_map);
    free(method);
}

void method_map_free(struct method_map *map) {
    if (map == NULL)
        return;
    address_index_free(&map->methods, method_destroy);
    address_index_free(&map->modules, module_destroy);
    text_decoder_close(&map->decoder);
    free(map);
}

void method_map_set_limit(struct method_map *map, size_t limit_bytes) {
    map->limit_bytes = limit_bytes;
    make_room(map, 0);
}

const struct method_map_counts *method_map_counts(const struct method_map *map) {
    return &map->counts;
}

size_t method_map_bytes(const struct method_map *map) {
    return map->item_bytes + map->source_bytes + address_index_bytes(&map->methods) +
           address_index_bytes(&map->modules);
}
