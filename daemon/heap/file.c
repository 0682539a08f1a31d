#include "daemon/heap/file.h"

#include "base/macros.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define MAGIC "\211dotheap"
enum { VERSION = 1 };

struct header {
    char magic[8];
    uint32_t version;
    int32_t pid;
    int64_t taken_ns, pause_ns;
    char service[128], runtime[48];
    uint64_t name_bytes, objects, huge_objects, references, roots, dependencies, attachment_bytes;
    uint64_t checksum;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(struct header) == 272 &&
                   sizeof(struct heap_huge_object) == 16 && sizeof(struct heap_root) == 12 &&
                   sizeof(struct heap_dependency) == 8,
               "these are copied as they lie in the file");

/* A file, and the checksum of what has passed through it. */
struct checked_file {
    FILE *file;
    XXH3_state_t *sum;
    struct error *err;
    int result; /* of reading; after a failure nothing more is read */
};

static int checked_file_open(struct checked_file *checked, FILE *file, struct error *err) {
    *checked = (struct checked_file){file, XXH3_createState(), err, 0};
    if (checked->sum == NULL)
        return error_out_of_memory(err);
    XXH3_64bits_reset(checked->sum);
    return 0;
}

static uint64_t checksum_of(const struct header *header) {
    return XXH3_64bits(header, offsetof(struct header, checksum));
}

static void put(struct checked_file *out, const void *bytes, size_t size) {
    if (size == 0)
        return;
    XXH3_64bits_update(out->sum, bytes, size);
    fwrite(bytes, 1, size, out->file);
}

static struct header header_of(const struct heap_graph *graph) {
    struct header header = {
        .version = VERSION,
        .pid = graph->origin.pid,
        .taken_ns = graph->origin.taken_ns,
        .pause_ns = graph->origin.pause_ns,
        .objects = graph->object_count,
        .huge_objects = graph->huge_count,
        .references = graph->object_count > 0 ? graph->first_reference[graph->object_count] : 0,
        .roots = graph->root_count,
        .dependencies = graph->dependency_count,
        .attachment_bytes = graph->attachment_size,
    };
    memcpy(header.magic, MAGIC, sizeof header.magic);
    text_copy(header.service, sizeof header.service, graph->origin.service);
    text_copy(header.runtime, sizeof header.runtime, graph->origin.runtime);
    for (uint32_t name = 1; name < graph->names.count; name++)
        header.name_bytes += strlen(heap_graph_name(graph, name)) + 1;
    header.checksum = checksum_of(&header);
    return header;
}

int heap_file_write(FILE *out, const struct heap_graph *graph, struct error *err) {
    struct checked_file file;
    if (checked_file_open(&file, out, err) < 0)
        return err->code;
    struct header header = header_of(graph);
    put(&file, &header, sizeof header);
    for (uint32_t name = 1; name < graph->names.count; name++)
        put(&file, heap_graph_name(graph, name), strlen(heap_graph_name(graph, name)) + 1);
    put(&file, graph->types, header.objects * sizeof *graph->types);
    put(&file, graph->sizes, header.objects * sizeof *graph->sizes);
    put(&file, graph->huge, header.huge_objects * sizeof *graph->huge);
    put(&file, graph->first_reference, header.objects * sizeof *graph->first_reference);
    put(&file, &(uint32_t){(uint32_t)header.references}, sizeof(uint32_t));
    put(&file, graph->references, header.references * sizeof *graph->references);
    put(&file, graph->roots, header.roots * sizeof *graph->roots);
    put(&file, graph->dependencies, header.dependencies * sizeof *graph->dependencies);
    put(&file, graph->attachment, header.attachment_bytes);
    put(&file, &(uint64_t){XXH3_64bits_digest(file.sum)}, sizeof(uint64_t));
    XXH3_freeState(file.sum);
    return 0;
}

static int damaged(struct error *err, const char *how) {
    return error_set(err, -EPROTO, "the snapshot is damaged: %s", how);
}

static int failed_read(const struct checked_file *in) {
    if (ferror(in->file))
        return error_system(in->err, errno != 0 ? -errno : -EIO, "cannot read it");
    return error_set(in->err, -ENODATA, "the snapshot is cut short");
}

static void get(struct checked_file *in, void *bytes, size_t size) {
    if (in->result < 0)
        return;
    if (fread(bytes, 1, size, in->file) == size)
        XXH3_64bits_update(in->sum, bytes, size);
    else
        in->result = failed_read(in);
}

/* The array grows as its bytes arrive, so a count that the file cannot back costs nothing. The caller frees it. */
static void *get_array(struct checked_file *in, uint64_t count, size_t item_size) {
    uint8_t *array = NULL;
    uint64_t size = count <= UINT64_MAX / item_size ? count * item_size : UINT64_MAX;
    for (size_t have = 0; in->result == 0 && have < size;) {
        size_t more = (size_t)MIN(size - have, MAX(have, 64 * KIB));
        uint8_t *grown = realloc(array, have + more);
        if (grown == NULL) {
            in->result = error_out_of_memory(in->err);
            break;
        }
        array = grown;
        get(in, array + have, more);
        have += more;
    }
    return array;
}

static int read_header(struct checked_file *in, struct header *header) {
    const size_t common = offsetof(struct header, pid);
    size_t size = fread(header, 1, sizeof *header, in->file);
    if (ferror(in->file))
        return failed_read(in);
    if (size == 0 || memcmp(header->magic, MAGIC, MIN(size, sizeof header->magic)) != 0)
        return error_set(in->err, -ENOEXEC, size == 0 ? "it is empty" : "it is not a " HEAP_FILE_ENDING " file");
    if (size >= common && header->version > VERSION)
        return error_set(in->err, -ENOTSUP, "the snapshot has format %" PRIu32 ", which needs a later dotprof",
                         header->version);
    if (size < sizeof *header)
        return failed_read(in);
    if (header->version != VERSION || header->checksum != checksum_of(header))
        return damaged(in->err, "its header's checksum is wrong");
    if (header->objects > HEAP_MAX_OBJECTS || header->references > HEAP_MAX_REFERENCES)
        return damaged(in->err, "it claims more objects or references than a snapshot can have");
    XXH3_64bits_update(in->sum, header, sizeof *header);
    return 0;
}

static void get_arrays(struct checked_file *in, const struct header *header, struct heap_graph *graph) {
    graph->object_count = (uint32_t)header->objects;
    graph->huge_count = header->huge_objects;
    graph->root_count = header->roots;
    graph->dependency_count = header->dependencies;
    graph->attachment_size = header->attachment_bytes;
    graph->types = get_array(in, header->objects, sizeof *graph->types);
    graph->sizes = get_array(in, header->objects, sizeof *graph->sizes);
    graph->huge = get_array(in, header->huge_objects, sizeof *graph->huge);
    graph->first_reference = get_array(in, header->objects + 1, sizeof *graph->first_reference);
    graph->references = get_array(in, header->references, sizeof *graph->references);
    graph->roots = get_array(in, header->roots, sizeof *graph->roots);
    graph->dependencies = get_array(in, header->dependencies, sizeof *graph->dependencies);
    graph->attachment = get_array(in, header->attachment_bytes, 1);
}

static int read_end(struct checked_file *in) {
    uint64_t expected = XXH3_64bits_digest(in->sum), checksum = 0;
    get(in, &checksum, sizeof checksum);
    if (in->result < 0)
        return in->result;
    if (checksum != expected)
        return damaged(in->err, "its checksum is wrong");
    return getc(in->file) == EOF ? 0 : damaged(in->err, "something follows its end");
}

/* Whether the `size` bytes hold a NUL, with clean text of a name's length before it. */
static bool is_text(const char *text, size_t size) {
    char clean[HEAP_NAME_SIZE];
    if (memchr(text, '\0', MIN(size, sizeof clean)) == NULL)
        return false;
    text_copy(clean, sizeof clean, text);
    return strcmp(clean, text) == 0;
}

static int take_origin(struct heap_origin *origin, const struct header *header, struct error *err) {
    if (!is_text(header->service, sizeof header->service) || !is_text(header->runtime, sizeof header->runtime) ||
        header->pid < 0 || header->taken_ns < 0 || header->pause_ns < 0)
        return damaged(err, "it says nonsense of where it comes from");
    *origin = (struct heap_origin){.pid = header->pid, .taken_ns = header->taken_ns, .pause_ns = header->pause_ns};
    text_copy(origin->service, sizeof origin->service, header->service);
    text_copy(origin->runtime, sizeof origin->runtime, header->runtime);
    return 0;
}

static int take_names(struct heap_graph *graph, const char *names, size_t size, struct error *err) {
    for (size_t at = 0; at < size; at += strlen(names + at) + 1) {
        const char *name = names + at;
        if (!is_text(name, size - at) || name[0] == '\0' || strcmp(name, heap_graph_name(graph, 0)) == 0)
            return damaged(err, "a name is not valid");
        uint32_t expected = graph->names.count, id = heap_graph_add_name(graph, name);
        if (id != expected)
            return id == 0 ? error_out_of_memory(err) : damaged(err, "a name is there twice");
    }
    return 0;
}

static bool are_sizes_valid(const struct heap_graph *graph) {
    size_t huge = 0;
    uint64_t total = 0;
    for (uint32_t object = 0; object < graph->object_count && total <= HEAP_MAX_BYTES; object++) {
        uint64_t bytes = graph->sizes[object];
        if (bytes == HEAP_SIZE_IS_HUGE) {
            if (huge == graph->huge_count || graph->huge[huge].object != object)
                return false;
            bytes = graph->huge[huge++].bytes;
            if (bytes < HEAP_SIZE_IS_HUGE || bytes > HEAP_MAX_OBJECT_BYTES)
                return false;
        }
        total += bytes;
    }
    return huge == graph->huge_count && total <= HEAP_MAX_BYTES;
}

static bool are_types_valid(const struct heap_graph *graph) {
    bool is_valid = true;
    for (uint32_t object = 0; object < graph->object_count; object++)
        is_valid &= graph->types[object] != 0 && graph->types[object] < graph->names.count;
    return is_valid;
}

static bool are_references_valid(const struct heap_graph *graph, uint64_t count) {
    bool is_valid = graph->first_reference[0] == 0 && graph->first_reference[graph->object_count] == count;
    for (uint32_t object = 0; object < graph->object_count; object++)
        is_valid &= graph->first_reference[object] <= graph->first_reference[object + 1];
    for (uint64_t i = 0; i < count; i++)
        is_valid &= graph->references[i] < graph->object_count;
    for (size_t i = 0; i < graph->dependency_count; i++)
        is_valid &= MAX(graph->dependencies[i].key, graph->dependencies[i].value) < graph->object_count;
    return is_valid;
}

static bool are_roots_valid(const struct heap_graph *graph) {
    bool is_valid = true;
    for (size_t i = 0; i < graph->root_count; i++) {
        struct heap_root root = graph->roots[i];
        is_valid &=
            root.object < graph->object_count && root.kind < HEAP_ROOT_KIND_COUNT && root.name < graph->names.count;
    }
    return is_valid;
}

static int check_arrays(const struct heap_graph *graph, const struct header *header, struct error *err) {
    if (!are_types_valid(graph))
        return damaged(err, "an object's type is not valid");
    if (!are_sizes_valid(graph))
        return damaged(err, "an object's size is not valid");
    if (!are_references_valid(graph, header->references))
        return damaged(err, "a reference is not valid");
    return are_roots_valid(graph) ? 0 : damaged(err, "a root is not valid");
}

static int read_graph(struct checked_file *in, struct heap_graph *graph) {
    struct header header;
    int result = read_header(in, &header);
    if (result < 0)
        return result;
    char *names = get_array(in, header.name_bytes, 1);
    get_arrays(in, &header, graph);
    if ((result = read_end(in)) == 0 && (result = take_origin(&graph->origin, &header, in->err)) == 0 &&
        (result = take_names(graph, names, header.name_bytes, in->err)) == 0)
        result = check_arrays(graph, &header, in->err);
    free(names);
    return result;
}

int heap_file_read(FILE *in, struct heap_graph **graph, struct error *err) {
    struct checked_file file;
    *graph = NULL;
    if (checked_file_open(&file, in, err) < 0)
        return err->code;
    struct heap_graph *read = heap_graph_new();
    int result = read != NULL ? read_graph(&file, read) : error_out_of_memory(err);
    XXH3_freeState(file.sum);
    if (result < 0)
        heap_graph_free(read);
    else
        *graph = read;
    return result;
}
