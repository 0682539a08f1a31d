#include "daemon/symbols/debug_directory.h"

#include "base/macros.h"

enum {
    MAX_ENTRIES = 16,
    TYPE_CODE_VIEW = 2,
    TYPE_EMBEDDED_PDB = 17,
    CODE_VIEW_SIGNATURE = 0x53445352,
    CODE_VIEW_GUID = 4,
    CODE_VIEW_PATH = 24,
    EMBEDDED_SIGNATURE = 0x4244504d,
    EMBEDDED_SIZE = 4,
    EMBEDDED_DATA = 8,
};

struct entry {
    uint32_t flags, stamp, version, type, size, rva, file_offset;
};

void pdb_identity_set_name(struct pdb_identity *identity, const char *path) {
    const char *name = text_base_name(path);
    const char *backslash = strrchr(name, '\\');
    text_copy(identity->name, sizeof identity->name, backslash != NULL ? backslash + 1 : name);
}

bool pdb_identity_is_empty(const struct pdb_identity *identity) {
    return memcmp(identity->guid, (uint8_t[sizeof identity->guid]){0}, sizeof identity->guid) == 0;
}

static void read_identity(struct pe_file *file, const struct entry *entry, struct pdb_identity *identity) {
    if (entry->size <= CODE_VIEW_PATH || pe_file_number(file, entry->rva, 4) != CODE_VIEW_SIGNATURE)
        return;
    char path[PATH_MAX] = "";
    pe_file_read(file, (uint64_t)entry->rva + CODE_VIEW_GUID, identity->guid, sizeof identity->guid);
    pe_file_read(file, (uint64_t)entry->rva + CODE_VIEW_PATH, path, MIN(entry->size - CODE_VIEW_PATH, sizeof path - 1));
    pdb_identity_set_name(identity, path);
}

static struct file_part locate_embedded(struct pe_file *file, const struct entry *entry) {
    if (entry->size <= EMBEDDED_DATA || pe_file_number(file, entry->rva, 4) != EMBEDDED_SIGNATURE)
        return (struct file_part){.fd = -1};
    return (struct file_part){file->fd, file->base + entry->file_offset + EMBEDDED_DATA,
                              pe_file_number(file, (uint64_t)entry->rva + EMBEDDED_SIZE, 4),
                              entry->size - EMBEDDED_DATA};
}

/* A ReadyToRun image may name a PDB of its native code first. */
void debug_directory_read(struct pe_file *file, struct debug_directory *directory) {
    *directory = (struct debug_directory){.embedded.fd = -1};
    struct entry entry;
    for (size_t i = 0; i < MIN(file->debug_directory.size / sizeof entry, MAX_ENTRIES); i++) {
        pe_file_read(file, file->debug_directory.rva + i * sizeof entry, &entry, sizeof entry);
        if (entry.type == TYPE_CODE_VIEW)
            read_identity(file, &entry, &directory->pdb);
        else if (entry.type == TYPE_EMBEDDED_PDB)
            directory->embedded = locate_embedded(file, &entry);
    }
}
