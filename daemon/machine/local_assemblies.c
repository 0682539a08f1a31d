#include "daemon/machine/local_assemblies.h"

#include "base/macros.h"
#include "daemon/symbols/debug_directory.h"
#include "daemon/symbols/ready_to_run.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OPEN = 512, SIGNATURE_SIZE = 16 };

struct hex_signature {
    char text[2 * SIGNATURE_SIZE + 1]; /* "" for none */
};

struct local_assembly {
    struct hex_signature source;   /* that of its PDB, which stands for its IL */
    struct hex_signature compiled; /* that of its machine code, which not every compilation gives */
    bool was_sought;
    int fd;
    struct ready_to_run *code; /* NULL unless the file is open */
};

static struct local_assembly *assembly_of(uint64_t value) {
    return (struct local_assembly *)(uintptr_t)value; /* NOLINT(performance-no-int-to-ptr): a map holds numbers. */
}

static struct hex_signature signature_in(const json_t *facts, const char *key) {
    struct hex_signature signature;
    text_copy(signature.text, sizeof signature.text, json_string_value(json_object_get(facts, key)));
    return signature.text[strspn(signature.text, "0")] != '\0' ? signature : (struct hex_signature){""};
}

void local_assemblies_describe(struct local_assemblies *assemblies, struct name_room *room, uint64_t facts_id,
                               struct cursor json) {
    json_t *facts = json_loadb((const char *)json.at, cursor_left(&json), 0, NULL);
    struct local_assembly described = {signature_in(facts, "signature"),
                                       .compiled = signature_in(facts, "perfmap_signature")};
    json_decref(facts);
    if (described.source.text[0] == '\0' || map_find(&assemblies->by_facts_id, facts_id) != NULL)
        return;
    struct local_assembly *assembly = name_room_take(room, sizeof *assembly);
    if (assembly != NULL && map_put(&assemblies->by_facts_id, facts_id, (uintptr_t)assembly))
        *assembly = described;
}

static bool signature_equals(const struct hex_signature *signature, const uint8_t bytes[SIGNATURE_SIZE]) {
    struct hex_signature own;
    for (size_t i = 0; i < SIGNATURE_SIZE; i++)
        snprintf(own.text + 2 * i, 3, "%02x", bytes[i]);
    return strcasecmp(own.text, signature->text) == 0;
}

/* It follows a mark of four bytes, in an entry of the debug directory. */
static bool has_compiled_signature(struct pe_file *file, const struct hex_signature *signature) {
    enum { ENTRY_SIZE = 28, MAX_ENTRIES = 16, TYPE_AT = 12, RVA_AT = 20, TYPE_PERF_MAP = 21 };
    uint8_t bytes[SIGNATURE_SIZE] = {0};
    for (uint64_t i = 0; i < MIN(file->debug_directory.size / ENTRY_SIZE, MAX_ENTRIES); i++) {
        uint64_t entry = file->debug_directory.rva + i * ENTRY_SIZE;
        if (pe_file_number(file, entry + TYPE_AT, 4) == TYPE_PERF_MAP)
            pe_file_read(file, pe_file_number(file, entry + RVA_AT, 4) + UINT64_C(4), bytes, sizeof bytes);
    }
    return signature_equals(signature, bytes);
}

static bool is_same_build(const struct local_assembly *assembly, int fd) {
    struct pe_file file;
    struct debug_directory directory;
    if (!pe_file_open(&file, fd, 0))
        return false;
    debug_directory_read(&file, &directory);
    return signature_equals(&assembly->source, directory.pdb.guid) &&
           (assembly->compiled.text[0] == '\0' || has_compiled_signature(&file, &assembly->compiled));
}

/* The path is the trace's word, so nothing but a regular file is opened. */
static void seek(struct local_assemblies *assemblies, struct local_assembly *assembly, const char *path) {
    struct stat status;
    assembly->was_sought = true;
    if (assemblies->open_count == MAX_OPEN || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    assembly->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (assembly->fd < 0)
        return;
    assembly->code = is_same_build(assembly, assembly->fd) ? ready_to_run_open(assembly->fd) : NULL;
    assemblies->open_count += assembly->code != NULL;
    if (assembly->code == NULL)
        close(assembly->fd);
}

void local_assemblies_name(struct local_assemblies *assemblies, struct name_room *room, struct image *image,
                           uint64_t address) {
    const uint64_t *known = map_find(&assemblies->by_facts_id, image->facts_id);
    struct local_assembly *assembly = known != NULL ? assembly_of(*known) : NULL;
    if (assembly != NULL && !assembly->was_sought)
        seek(assemblies, assembly, image->path);
    if (assembly == NULL || assembly->code == NULL) {
        assemblies->lacks_file = true;
        return;
    }
    struct precompiled_function function;
    if (room->is_full || !ready_to_run_find(assembly->code, address - image->file_start, &function) ||
        function.size == 0)
        return;
    char module[NAME_MAX + 1];
    snprintf(module, sizeof module, "%.*s", (int)(strlen(image->module) - strlen(".dll")), image->module);
    uint64_t start = image->file_start + function.file_offset;
    struct image_symbol symbol = {start, start + function.size - 1, function.name, module, .kind = SYMBOL_METHOD};
    if (function.name[0] == '\0')
        symbol = (struct image_symbol){start, symbol.end, image->nameless, image->module, .kind = SYMBOL_ASSEMBLY};
    image_add(image, room, symbol);
}

void local_assemblies_close(struct local_assemblies *assemblies) {
    for (const struct map_entry *entry = NULL; (entry = map_next(&assemblies->by_facts_id, entry)) != NULL;) {
        struct local_assembly *assembly = assembly_of(entry->value);
        if (assembly->code == NULL)
            continue;
        ready_to_run_close(assembly->code);
        close(assembly->fd);
    }
    map_free(&assemblies->by_facts_id);
}
