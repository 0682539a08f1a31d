#include "daemon/symbols/pdb_search.h"

#include "base/macros.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/ready_to_run.h"
#include "daemon/symbols/target_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFLATED_ASSEMBLY_LIMIT_BYTES (16 * MIB)

enum { JOINED_PATH_SIZE = PATH_MAX + 2 * NAME_MAX + 64 };

struct search {
    struct debug_cache *cache;
    const struct pdb_places *places;
    char program[PATH_MAX];
    bool has_tried_bundle;
    struct bundle bundle;
    /* Of the assembly in hand. */
    struct pdb_question *question;
    struct file_part assembly;
    struct file_part composite;
};

static int open_in_target(const struct search *search, const char *path) {
    if (path[0] != '/')
        return -ENOENT;
    int fd = search->places->pid != 0 ? regular_file_open_in_root(search->places->pid, path) : -ESRCH;
    return fd == -ESRCH && search->places->uses_own_root ? regular_file_open(path) : fd;
}

static void close_if_open(int fd) {
    if (fd >= 0)
        close(fd);
}

static void find_program(struct search *search) {
    char path[PATH_MAX] = "";
    if (search->places->pid != 0)
        target_file_executable(search->places->pid, path);
    snprintf(search->program, sizeof search->program, "%s",
             path[0] != '\0' ? target_file_path(search->places->pid, path) : search->places->program);
}

static struct file_part find_in_bundle(struct search *search, const char *name) {
    if (!search->has_tried_bundle)
        bundle_open(&search->bundle, open_in_target(search, search->program));
    search->has_tried_bundle = true;
    return bundle_find(&search->bundle, name);
}

static int open_beside(const struct search *search, const char *neighbour, const char *name) {
    char path[JOINED_PATH_SIZE];
    snprintf(path, sizeof path, "%.*s%s", (int)(text_base_name(neighbour) - neighbour), neighbour, name);
    return open_in_target(search, path);
}

/* The assembly */

static const char *assembly_path(const struct search *search) {
    const struct pdb_question *question = search->question;
    return question->is_from_map ? target_file_path(search->places->pid, question->path) : question->path;
}

static int inflate_to_file(struct file_part part) {
    uint8_t *bytes;
    int fd =
        file_part_read(part, DEFLATED_ASSEMBLY_LIMIT_BYTES, &bytes) == 0 ? memfd_create("assembly", MFD_CLOEXEC) : -1;
    if (fd >= 0 && write(fd, bytes, part.size) != (ssize_t)part.size) {
        close(fd);
        fd = -1;
    }
    free(bytes);
    return fd;
}

/* The caller closes the part's descriptor. */
static struct file_part open_bundled(struct search *search, const char *name) {
    struct file_part part = find_in_bundle(search, name);
    if (part.deflated_size != 0)
        return file_part_whole(inflate_to_file(part));
    part.fd = part.fd >= 0 ? fcntl(part.fd, F_DUPFD_CLOEXEC, 0) : -1;
    return part;
}

/* The caller closes the part's descriptor. An event gives a bundled assembly no path, or one where no file is. */
static struct file_part open_assembly(struct search *search) {
    const struct pdb_question *question = search->question;
    const char *path = assembly_path(search);
    int fd = open_in_target(search, path);
    if (fd >= 0 || question->is_from_map)
        return file_part_whole(fd);
    char name[NAME_MAX + sizeof ".dll"];
    snprintf(name, sizeof name, "%.*s%s", NAME_MAX, text_base_name(path), text_ends_with(path, ".dll") ? "" : ".dll");
    return open_bundled(search, name);
}

/* False if the file is not the build that runs, as after a deployment. */
static bool read_directory(struct pdb_question *question, struct file_part assembly,
                           struct debug_directory *directory) {
    struct pe_file file;
    struct stat facts;
    if (assembly.fd < 0 || !pe_file_open(&file, assembly.fd, assembly.offset))
        return false;
    debug_directory_read(&file, directory);
    if (!question->is_from_map)
        return memcmp(directory->pdb.guid, question->pdb.guid, sizeof question->pdb.guid) == 0;
    question->pdb = directory->pdb;
    return fstat(assembly.fd, &facts) == 0 && facts.st_ino == question->inode;
}

/* The caller closes the part's descriptor. */
static struct file_part open_composite(struct search *search) {
    char name[NAME_MAX + 1];
    if (search->question->is_from_map || !ready_to_run_composite_name(search->assembly, name))
        return (struct file_part){.fd = -1};
    int fd = open_beside(search, search->question->path, name);
    return fd >= 0 ? file_part_whole(fd) : open_bundled(search, name);
}

/* Its PDB */

/* A PDB that is there but of no use says more than one that is missing. */
static bool try_part(struct search *search, struct file_part pdb) {
    struct pdb_question *question = search->question;
    if (pdb.fd < 0)
        return false;
    struct debug_files files = {pdb, search->assembly, question->pdb.guid, search->places->with_text,
                                search->composite};
    question->code = debug_cache_get(search->cache, &files, &question->info);
    return question->code == 0;
}

/* Takes over `fd`. */
static bool try_file(struct search *search, int fd) {
    if ((fd == -EACCES || error_is_shortage(fd)) && search->question->code == -ENOENT)
        search->question->code = fd;
    bool is_found = try_part(search, file_part_whole(fd));
    close_if_open(fd);
    return is_found;
}

static bool try_beside(struct search *search, const char *neighbour) {
    return try_file(search, open_beside(search, neighbour, search->question->pdb.name));
}

/* As a symbol store spells it: the first three fields are little-endian numbers. */
static void spell_guid(const uint8_t guid[16], char text[33]) {
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < ARRAY_LENGTH(order); i++)
        snprintf(text + 2 * i, 3, "%02x", guid[order[i]]);
}

static bool try_folder(struct search *search, const char *folder) {
    const struct pdb_identity *pdb = &search->question->pdb;
    char path[JOINED_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", folder, pdb->name);
    if (try_file(search, regular_file_open(path)))
        return true;
    char guid[33];
    spell_guid(pdb->guid, guid);
    snprintf(path, sizeof path, "%s/%s/%sFFFFFFFF/%s", folder, pdb->name, guid, pdb->name);
    return try_file(search, regular_file_open(path));
}

static void find_pdb(struct search *search, struct file_part embedded) {
    const struct pdb_question *question = search->question;
    const char *path = assembly_path(search);
    bool is_found = try_part(search, embedded) || try_beside(search, path) ||
                    try_part(search, find_in_bundle(search, question->pdb.name)) ||
                    (search->bundle.manifest != NULL && try_beside(search, search->program));
    for (size_t i = 0; !is_found && i < search->places->folder_count; i++)
        is_found = try_folder(search, search->places->folders[i]);
}

static void answer(struct search *search, struct pdb_question *question) {
    search->question = question;
    struct file_part assembly = open_assembly(search);
    struct debug_directory directory;
    bool is_same_build = read_directory(question, assembly, &directory);
    search->assembly = is_same_build ? assembly : (struct file_part){.fd = -1};
    search->composite = open_composite(search);
    question->code = -ENOENT;
    if (question->is_from_map && !is_same_build)
        question->code = 0; /* nothing is known of its PDB, good or bad */
    else if (pdb_identity_is_empty(&question->pdb))
        question->code = -ENODATA;
    else
        find_pdb(search, is_same_build ? directory.embedded : (struct file_part){.fd = -1});
    close_if_open(search->composite.fd);
    close_if_open(assembly.fd);
}

void pdb_search(struct debug_cache *cache, const struct pdb_places *places, struct pdb_question *questions,
                size_t count) {
    struct search search = {cache, places, .bundle.fd = -1};
    find_program(&search);
    for (size_t i = 0; i < count; i++)
        answer(&search, &questions[i]);
    close_if_open(search.bundle.fd);
    bundle_close(&search.bundle);
}

int pdb_search_all(const struct pdb_places *places, struct pdb_table *table) {
    struct debug_cache *cache = debug_cache_new();
    struct pdb_question *questions = cache != NULL ? calloc(PDB_QUESTIONS_AT_ONCE, sizeof *questions) : NULL;
    int code = questions != NULL ? 0 : -ENOMEM;
    while (code == 0 && table->has_questions) {
        size_t count = pdb_table_take_questions(table, questions, PDB_QUESTIONS_AT_ONCE);
        pdb_search(cache, places, questions, count);
        for (size_t i = 0; i < count; i++)
            pdb_table_answer(table, &questions[i]);
    }
    free(questions);
    debug_cache_release(cache);
    return code;
}
