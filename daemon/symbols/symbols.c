#include "daemon/symbols/symbols.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/symbols/elf_symbols.h"
#include "daemon/symbols/method_map.h"
#include "daemon/symbols/symbols_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A broken call chain holds addresses that no map explains, so reads that find nothing new grow ever rarer. */
#define FIRST_REREAD_NS (200 * NS_PER_MS)

/* A library can be unloaded and its addresses reused without any address being unmapped. */
#define MAP_LIFETIME_NS (10 * NS_PER_SECOND)

/* Past this, the ranges are forgotten, and those still in use are read again. */
#define RANGES_LIMIT_BYTES (2 * MIB)

enum { MAX_LEFTOVERS = 16384 };

struct symbols {
    struct method_map *methods;
    struct memory_map map;
    int64_t map_time_ns;
    struct backoff reread;
    bool has_tried_map;
    bool lacks_jitted;
    bool wants_map;
    bool wants_file; /* a library's symbols, or an assembly's names */
    struct code_ranges ranges;
    struct map wanted_addresses; /* a set */
    int64_t rundown_ns;          /* when the latest complete one began; 0 if there was none */
    struct map leftovers;        /* where no file can tell: the set of addresses that a later rundown did not name */
    bool has_lines;
    bool has_compiled_program; /* the map holds one of Native AOT, which has been read */
    struct pdb_table pdbs;
    uint64_t map_changes;
    uint64_t map_reuses;
    symbols_namer *namer; /* or NULL */
    void *namer_context;
    char name[CSHARP_NAME_MAX]; /* of the last answer */
    char module[NAME_MAX + 1];
    struct aot_name compiled; /* likewise, in a Native AOT program */
};

struct symbols *symbols_new(size_t limit_bytes) {
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols == NULL)
        return NULL;
    symbols->methods = method_map_new(limit_bytes);
    if (symbols->methods != NULL)
        return symbols;
    free(symbols);
    return NULL;
}

void symbols_free(struct symbols *symbols) {
    if (symbols == NULL)
        return;
    method_map_free(symbols->methods);
    memory_map_free(&symbols->map);
    code_ranges_free(&symbols->ranges);
    map_free(&symbols->wanted_addresses);
    map_free(&symbols->leftovers);
    pdb_table_clear(&symbols->pdbs);
    free(symbols);
}

void symbols_set_limit(struct symbols *symbols, size_t limit_bytes) {
    method_map_set_limit(symbols->methods, limit_bytes);
}

int symbols_add_method(struct symbols *symbols, const struct runtime_method *method, int64_t time_ns,
                       bool from_rundown) {
    return method_map_add(symbols->methods, method, time_ns, from_rundown);
}

void symbols_add_il_map(struct symbols *symbols, const struct runtime_method *method,
                        const struct runtime_il_map *map) {
    method_map_add_il_map(symbols->methods, method, map);
}

void symbols_remove_method(struct symbols *symbols, const struct runtime_method *method, int64_t time_ns) {
    method_map_remove(symbols->methods, method, time_ns);
}

int symbols_add_module(struct symbols *symbols, const struct runtime_module *module) {
    symbols->wants_map = true; /* while the process is there to tell where its file lies */
    return method_map_add_module(symbols->methods, module);
}

void symbols_remove_module(struct symbols *symbols, const struct runtime_module *module, int64_t time_ns) {
    method_map_remove_module(symbols->methods, module, time_ns);
    symbols->wants_map = true; /* its file may have been mapped */
}

void symbols_rundown_complete(struct symbols *symbols, int64_t began_ns) {
    method_map_rundown_complete(symbols->methods, began_ns);
    symbols->rundown_ns = began_ns;
}

void symbols_precompiled_listed(struct symbols *symbols, int64_t began_ns) {
    symbols->rundown_ns = began_ns;
}

void symbols_lack_jitted(struct symbols *symbols, bool lacks) {
    symbols->map_changes += lacks != symbols->lacks_jitted;
    symbols->lacks_jitted = lacks;
}

static const struct code_range *range_at(struct symbols *symbols, uint64_t address, struct symbol *symbol) {
    const struct code_range *range = code_ranges_find(&symbols->ranges, address);
    symbol->final = range != NULL;
    if (!symbol->final)
        map_insert_within(&symbols->wanted_addresses, address, SYMBOLS_WANTED_ADDRESSES);
    return range;
}

/* Whether a rundown that has listed all precompiled code came after the address was first seen. */
static bool is_left_over(struct symbols *symbols, uint64_t address, int64_t time_ns) {
    bool predates_rundown = symbols->rundown_ns != 0 && time_ns < symbols->rundown_ns;
    if (predates_rundown)
        map_insert_within(&symbols->leftovers, address, MAX_LEFTOVERS);
    return predates_rundown || map_find(&symbols->leftovers, address) != NULL;
}

/* Stubs are legion, so they wait for the next read of the map. */
static void name_stub(struct symbols *symbols, const struct mapping *mapping, uint64_t address, struct symbol *symbol) {
    *symbol = (struct symbol){SYMBOL_STUB, "[stub]", "", .module_known = true, .final = true};
    const struct code_range *range = mapping->inode != 0 ? range_at(symbols, address, symbol) : NULL;
    symbols->wants_map |= !symbol->final;
    if (range != NULL && range->name[0] != '\0')
        symbol->name = range->name;
    else if (symbols->lacks_jitted)
        *symbol = (struct symbol){SYMBOL_UNLISTED, "[unknown]", "", .module_known = true, .final = symbol->final};
}

static void name_in_assembly(struct symbols *symbols, uint64_t address, struct symbol *symbol) {
    const struct code_range *range = range_at(symbols, address, symbol);
    symbols->wants_file |= !symbol->final;
    if (range == NULL || range->kind == CODE_UNREADABLE)
        return;
    symbol->start = range->start;
    if (range->kind == CODE_FUNCTION && range->name[0] == '\0')
        return;
    symbol->kind = range->kind == CODE_STUB ? SYMBOL_STUB : SYMBOL_METHOD;
    symbol->name = range->kind == CODE_STUB ? "[stub]" : range->name;
    snprintf(symbols->module, sizeof symbols->module, "%.*s", (int)(strlen(symbol->module) - strlen(".dll")),
             symbol->module);
    symbol->module = symbols->module;
}

static void name_in_library(struct symbols *symbols, struct mapping *mapping, uint64_t address, struct symbol *symbol) {
    symbol->final = mapping->state == LIBRARY_READ;
    if (!symbol->final) {
        mapping->state = LIBRARY_WANTED;
        symbols->wants_file = true;
    }
    symbol->final &= elf_symbols_are_final(mapping->elf);
    uint64_t file_offset = address - mapping->start + mapping->file_offset;
    uint64_t distance = 0;
    struct elf_method method;
    if (mapping->elf != NULL && elf_symbols_is_runtime(mapping->elf, file_offset))
        symbol->role = LIBRARY_RUNTIME;
    if (elf_symbols_find_method(mapping->elf, file_offset, &method) &&
        elf_symbols_name_method(mapping->elf, file_offset, &symbols->compiled)) {
        *symbol = (struct symbol){
            SYMBOL_METHOD, symbols->compiled.method, symbols->compiled.assembly,        .module_known = true,
            .final = true, .lines = method.lines,    .start = address - method.distance};
    } else if (mapping->elf != NULL &&
               elf_symbols_lookup(mapping->elf, file_offset, symbols->name, sizeof symbols->name, &distance)) {
        symbol->kind = SYMBOL_NATIVE;
        symbol->start = address - distance;
    } else if (mapping->elf != NULL && !elf_symbols_covers(mapping->elf, file_offset)) {
        symbol->kind = SYMBOL_ASSEMBLY;
        symbol->role = LIBRARY_OTHER;
    }
}

static void name_in_file(struct symbols *symbols, struct mapping *mapping, uint64_t address, struct symbol *symbol) {
    snprintf(symbols->name, sizeof symbols->name, "[%s]", mapping->file_name);
    *symbol = (struct symbol){mapping->kind, symbols->name, mapping->file_name, mapping->role, .module_known = true};
    if (mapping->kind == SYMBOL_ASSEMBLY)
        name_in_assembly(symbols, address, symbol);
    else
        name_in_library(symbols, mapping, address, symbol);
}

static void name_unmapped(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol) {
    bool final = symbols->has_tried_map && time_ns <= symbols->map_time_ns;
    symbols->wants_map |= !final;
    *symbol = (struct symbol){SYMBOL_UNMAPPED, "[unknown]", "", .module_known = true, .final = final};
    if (symbols_has_map(symbols) || symbols->lacks_jitted)
        return;
    if (is_left_over(symbols, address, time_ns))
        symbol->name = "[stub]";
}

void symbols_ask_first(struct symbols *symbols, symbols_namer *namer, void *context, bool is_reuse) {
    symbols->namer = namer;
    symbols->namer_context = context;
    symbols->map_changes++;
    symbols->map_reuses += is_reuse;
}

static void ask_namer(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol) {
    symbols->namer(symbols->namer_context, address, time_ns, symbol);
    struct symbol method;
    if (symbol->start == 0 && method_map_lookup(symbols->methods, address, time_ns, symbols->name, &method))
        *symbol = method;
}

void symbols_lookup(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol) {
    if (symbols->namer != NULL) {
        ask_namer(symbols, address, time_ns, symbol);
        return;
    }
    if (method_map_lookup(symbols->methods, address, time_ns, symbols->name, symbol))
        return;
    struct mapping *mapping = memory_map_find(&symbols->map, address);
    if (mapping == NULL) {
        name_unmapped(symbols, address, time_ns, symbol);
        return;
    }
    symbols->wants_map |= time_ns > symbols->map_time_ns + MAP_LIFETIME_NS;
    if (mapping->may_be_unpacked && !is_left_over(symbols, address, time_ns))
        *symbol = (struct symbol){SYMBOL_ASSEMBLY, "[unknown]", "", .module_known = true, .final = true};
    else if (mapping->kind == SYMBOL_STUB)
        name_stub(symbols, mapping, address, symbol);
    else
        name_in_file(symbols, mapping, address, symbol);
}

struct pdb_table *symbols_enable_lines(struct symbols *symbols) {
    symbols->has_lines = true;
    method_map_keep_sources(symbols->methods);
    return &symbols->pdbs;
}

static const struct debug_info *debug_info_of(struct symbols *symbols, const struct assembly_origin *origin,
                                              struct symbol *symbol) {
    bool is_settled = true;
    const struct debug_info *info = origin != NULL ? pdb_table_find(&symbols->pdbs, origin, &is_settled) : NULL;
    symbol->awaits_lines = !is_settled;
    return info;
}

static void locate_in_body(struct symbols *symbols, const struct method_source *body, uint64_t address,
                           struct symbol *symbol) {
    const struct debug_info *info = debug_info_of(symbols, body->assembly, symbol);
    if (info == NULL)
        return;
    uint32_t offset = (uint32_t)(address - body->start);
    struct il_span span = body->is_precompiled
                              ? precompiled_maps_find(&info->maps, body->method_row, body->start, body->size, offset)
                              : il_map_find(body->il_map, offset);
    symbol->lines = pdb_lines(info->pdb, body->method_row, span);
}

/* The PDB is asked for along with the name, so that neither waits for the other. */
static void locate_in_image(struct symbols *symbols, const struct mapping *mapping, uint64_t address,
                            struct symbol *symbol) {
    struct assembly_origin origin = {XXH3_64bits_withSeed(mapping->path, strlen(mapping->path), mapping->inode),
                                     mapping->path, "", .is_from_map = true, .inode = mapping->inode};
    const struct debug_info *info = debug_info_of(symbols, &origin, symbol);
    struct il_span span;
    uint32_t row = info != NULL && symbol->kind == SYMBOL_METHOD
                       ? precompiled_maps_at(&info->maps, address - mapping->start + mapping->file_offset, &span)
                       : 0;
    if (row != 0)
        symbol->lines = pdb_lines(info->pdb, row, span);
}

void symbols_locate(struct symbols *symbols, uint64_t address, int64_t time_ns, struct symbol *symbol) {
    symbols_lookup(symbols, address, time_ns, symbol);
    if (!symbols->has_lines || (symbol->kind != SYMBOL_METHOD && symbol->kind != SYMBOL_ASSEMBLY))
        return;
    struct method_source body;
    const struct mapping *mapping = memory_map_find(&symbols->map, address);
    if (method_map_find_source(symbols->methods, address, time_ns, &body))
        locate_in_body(symbols, &body, address, symbol);
    else if (mapping != NULL && mapping->kind == SYMBOL_ASSEMBLY)
        locate_in_image(symbols, mapping, address, symbol);
}

bool symbols_find_body(const struct symbols *symbols, uint64_t address, int64_t time_ns, struct method_body *body) {
    if (method_map_find_body(symbols->methods, address, time_ns, body))
        return true;
    const struct mapping *mapping = symbols->has_compiled_program ? memory_map_find(&symbols->map, address) : NULL;
    struct elf_method method;
    if (mapping == NULL ||
        !elf_symbols_find_method(mapping->elf, address - mapping->start + mapping->file_offset, &method))
        return false;
    *body = (struct method_body){address - method.distance, .size = method.size};
    return true;
}

struct aot_shortfall symbols_shortfall(const struct symbols *symbols, const char **program) {
    for (size_t i = 0; i < symbols->map.count && symbols->has_compiled_program; i++) {
        const struct mapping *mapping = &symbols->map.mappings[i];
        *program = mapping->file_name;
        if (elf_symbols_has_methods(mapping->elf))
            return elf_symbols_shortfall(mapping->elf);
    }
    return (struct aot_shortfall){0};
}

bool symbols_has_map(const struct symbols *symbols) {
    return symbols->map.count > 0 || symbols->namer != NULL;
}

uint64_t symbols_generation(const struct symbols *symbols) {
    return method_map_counts(symbols->methods)->changes + symbols->map_changes + symbols->pdbs.changes;
}

uint64_t symbols_reuse_generation(const struct symbols *symbols) {
    return method_map_counts(symbols->methods)->reuses + symbols->map_reuses + symbols->pdbs.reuses;
}

size_t symbols_bytes(const struct symbols *symbols) {
    return sizeof *symbols + method_map_bytes(symbols->methods) + memory_map_bytes(&symbols->map) +
           code_ranges_bytes(&symbols->ranges) + map_bytes(&symbols->wanted_addresses) +
           map_bytes(&symbols->leftovers) + pdb_table_bytes(&symbols->pdbs);
}

uint64_t symbols_methods_dropped(const struct symbols *symbols) {
    return method_map_counts(symbols->methods)->dropped;
}

const struct memory_map *symbols_map(const struct symbols *symbols) {
    return &symbols->map;
}

bool symbols_map_is_wanted(const struct symbols *symbols, int64_t now_ns) {
    return !symbols->has_tried_map || symbols->wants_file ||
           (symbols->wants_map && backoff_is_over(&symbols->reread, now_ns));
}

bool symbols_file_is_wanted(const struct symbols *symbols) {
    return symbols->wants_file;
}

static int compare_addresses(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

size_t symbols_take_wanted(struct symbols *symbols, uint64_t addresses[SYMBOLS_WANTED_ADDRESSES]) {
    size_t count = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(&symbols->wanted_addresses, entry)) != NULL;)
        addresses[count++] = entry->key;
    map_free(&symbols->wanted_addresses);
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    return count;
}

void symbols_add_ranges(struct symbols *symbols, const struct code_ranges *ranges) {
    if (code_ranges_bytes(&symbols->ranges) > RANGES_LIMIT_BYTES)
        code_ranges_free(&symbols->ranges);
    code_ranges_add_all(&symbols->ranges, ranges);
    symbols->map_changes++;
}

static void note_map_read(struct symbols *symbols, int64_t time_ns) {
    symbols->has_tried_map = true;
    symbols->wants_map = false;
    symbols->map_time_ns = time_ns;
    symbols->map_changes++;
    symbols->wants_file = false;
    symbols->has_compiled_program = false;
    for (size_t i = 0; i < symbols->map.count; i++) {
        symbols->wants_file |= symbols->map.mappings[i].state == LIBRARY_WANTED;
        symbols->has_compiled_program |= elf_symbols_has_methods(symbols->map.mappings[i].elf);
    }
}

void symbols_set_map(struct symbols *symbols, struct memory_map *map, int64_t time_ns) {
    bool has_news = memory_map_size(map) != memory_map_size(&symbols->map);
    if (has_news)
        symbols->reread = (struct backoff){0};
    backoff_extend(&symbols->reread, time_ns, FIRST_REREAD_NS, MAP_LIFETIME_NS);
    if (memory_map_inherit(map, &symbols->map)) {
        symbols->map_reuses++;
        code_ranges_free(&symbols->ranges);
    }
    memory_map_free(&symbols->map);
    symbols->map = *map;
    *map = (struct memory_map){0};
    note_map_read(symbols, time_ns);
}

void symbols_keep_map(struct symbols *symbols, int64_t time_ns) {
    backoff_extend(&symbols->reread, time_ns, MAP_LIFETIME_NS, MAP_LIFETIME_NS);
    for (size_t i = 0; i < symbols->map.count; i++)
        if (symbols->map.mappings[i].state == LIBRARY_WANTED)
            symbols->map.mappings[i].state = LIBRARY_READ;
    note_map_read(symbols, time_ns);
}
