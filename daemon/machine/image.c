#include "daemon/machine/image.h"

#include "base/macros.h"
#include "base/text.h"
#include "daemon/symbols/demangle.h"
#include "daemon/symbols/memory_map.h"

#include <stdio.h>
#include <xxhash.h>

#define DELETED " (deleted)"

enum { MAX_OVERLAPS = 64 };

static enum symbol_kind kind_of(const char *path) {
    if (text_starts_with(path, "/memfd:doublemapper"))
        return SYMBOL_UNLISTED;
    if (strcmp(path, "vmlinux") == 0)
        return SYMBOL_LIBRARY;
    enum symbol_kind kind = text_starts_with(path, "//anon") ? SYMBOL_STUB : memory_map_kind_of(path);
    return kind == SYMBOL_STUB ? SYMBOL_UNMAPPED : kind;
}

static bool is_file(enum symbol_kind kind) {
    return kind == SYMBOL_LIBRARY || kind == SYMBOL_ASSEMBLY;
}

uint64_t image_key(const char *path, uint64_t file_start) {
    enum symbol_kind kind = kind_of(path);
    return is_file(kind) ? XXH3_64bits_withSeed(path, strlen(path), file_start) >> 1 : kind;
}

static void name_file(struct image *image, struct name_room *room, const char *path) {
    char name[NAME_MAX + 1];
    char bracketed[sizeof name + 2];
    text_copy(name, sizeof name, strcmp(path, "[vdso]") == 0 ? "vdso" : text_base_name(path));
    snprintf(bracketed, sizeof bracketed, "[%s]", name);
    image->path = name_room_copy(room, path);
    image->module = name_room_copy(room, name);
    image->nameless = name_room_copy(room, bracketed);
    bool is_program = *path == '/' && strstr(name, ".so") == NULL;
    if (image->kind == SYMBOL_LIBRARY)
        image->role = is_program ? LIBRARY_HOST : memory_map_role_of(name);
}

struct image *image_new(struct name_room *room, const char *path, uint64_t file_start) {
    char kept[PATH_MAX];
    text_copy(kept, sizeof kept, path);
    if (text_ends_with(kept, DELETED))
        kept[strlen(kept) - strlen(DELETED)] = '\0';
    struct image *image = name_room_take(room, sizeof *image);
    if (image == NULL)
        return NULL;
    *image = (struct image){kind_of(kept), .path = "", .module = "", .nameless = "[unknown]", .file_start = file_start};
    if (is_file(image->kind))
        name_file(image, room, kept);
    return room->is_full ? NULL : image;
}

static void leave_in_room(void *symbol) {
    (void)symbol;
}

void image_close(struct image *image) {
    address_index_free(&image->symbols, leave_in_room);
}

/* The C library has several names for a function, of which callers use the plainest. */
static bool is_better_name(const struct image_symbol *new, const struct image_symbol *old) {
    if (new->kind != SYMBOL_NATIVE || old->kind != SYMBOL_NATIVE)
        return old->kind == SYMBOL_STUB && new->kind == SYMBOL_METHOD;
    size_t new_marks = strspn(new->name, "_");
    size_t old_marks = strspn(old->name, "_");
    return new_marks != old_marks ? new_marks < old_marks : strlen(new->name) < strlen(old->name);
}

/* A perf map has no times, so where code was freed and other code came, either name could be the wrong one. */
static void mark_reuse(struct image *image, struct image_symbol *new) {
    struct image_symbol *old = address_index_floor(&image->symbols, MAX(new->end - 1, new->start));
    for (int seen = 0; old != NULL && old->end > new->start &&seen < MAX_OVERLAPS; seen++) {
        if (old->kind == SYMBOL_UNLISTED || (old->kind == SYMBOL_METHOD && strcmp(old->name, new->name) != 0))
            old->kind = new->kind = SYMBOL_UNLISTED;
        old = address_index_before(&image->symbols, old);
    }
}

void image_add(struct image *image, struct name_room *room, struct image_symbol symbol) {
    if (symbol.kind == SYMBOL_METHOD)
        mark_reuse(image, &symbol);
    struct image_symbol *old = address_index_floor(&image->symbols, symbol.start);
    bool has_twin = old != NULL && old->start == symbol.start;
    if (has_twin && !is_better_name(&symbol, old)) {
        old->end = old->kind == SYMBOL_STUB ? old->end : MAX(old->end, symbol.end);
        return;
    }
    symbol.name = name_room_copy(room, symbol.name);
    symbol.module = symbol.module == image->module ? image->module : name_room_copy(room, symbol.module);
    struct image_symbol *kept = has_twin ? old : name_room_take(room, sizeof *kept);
    if (room->is_full)
        return;
    *kept = symbol;
    room->is_full = !has_twin && !address_index_insert(&image->symbols, kept);
}

void image_add_raw(struct image *image, struct name_room *room, uint64_t start, uint64_t end, char *name) {
    struct perf_map_name parsed;
    struct image_symbol symbol = {start, end, parsed.name, image->module, SYMBOL_NATIVE, METHOD_OPTIMIZED};
    if (end < start || *name == '\0')
        return;
    if (perf_map_name_is_stub(name))
        symbol = (struct image_symbol){start, end, "[stub]", "", SYMBOL_STUB, METHOD_OPTIMIZED};
    else if (perf_map_name_parse(name, &parsed))
        symbol = (struct image_symbol){start, end, parsed.name, parsed.module, SYMBOL_METHOD, parsed.tier};
    else
        demangle(name, parsed.name, sizeof parsed.name);
    image_add(image, room, symbol);
}

/* The end counts as inside: if another function begins there and was hit, the trace has that one too. */
const struct image_symbol *image_find(const struct image *image, uint64_t address) {
    const struct image_symbol *symbol = address_index_floor(&image->symbols, address);
    return symbol != NULL && address <= symbol->end ? symbol : NULL;
}
