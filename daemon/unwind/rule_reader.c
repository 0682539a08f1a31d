#include "daemon/unwind/rule_reader.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/macros.h"
#include "base/side_job.h"
#include "daemon/symbols/bundle.h"
#include "daemon/symbols/elf_file.h"
#include "daemon/symbols/file_part.h"
#include "daemon/symbols/ready_to_run.h"
#include "daemon/symbols/target_file.h"
#include "daemon/unwind/machine.h"
#include "daemon/unwind/native_frame.h"
#include "nettrace/runtime_events.h"

#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define METHOD_LIMIT_BYTES (4 * MIB)
#define BARE_LIBRARY_LIMIT_BYTES MIB /* musl has half of that, and glibc, which needs none of this, more */

struct rule_reading {
    struct side_job *job;
    struct rule_request request;

    /* The job's thread touches only what follows, and the request's numbers. */
    struct memory_map map;
    struct rule_want *wants;
    size_t want_count;
    struct rule_row *rows; /* at most one for each want */
    size_t row_count;
    bool ran_short; /* of descriptors or memory: nothing is to be concluded from what it found */
};

/* Where the bytes of one mapping are read from. */
struct source {
    const struct mapping *mapping;
    int fd;
    uint64_t base; /* an address less its offset in that file */
    struct buffer vdso;
    Elf *elf;
    struct native_frames *frames;
    struct ready_to_run *image;
    uint64_t image_offset; /* in a single-file program */
    bool has_tried_tables;
    uint8_t *code; /* all of the mapping's, or NULL */
};

/* Without the code file, as under DOTNET_EnableWriteXorExecute=0, it takes the right to trace the process. */
static void open_code(struct rule_reading *reading, struct source *source) {
    struct rule_request *request = &reading->request;
    if (request->code_file < 0 && source->mapping->inode != 0)
        request->code_file = target_file_open_code(request->pid);
    if (target_file_is_mapped(request->code_file, source->mapping)) {
        source->fd = request->code_file;
        return;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", request->pid);
    source->fd = regular_file_open(path);
    source->base = 0;
}

static struct source source_open(struct rule_reading *reading, const struct mapping *mapping) {
    struct source source = {mapping, .fd = -1, .base = mapping->start - mapping->file_offset};
    if (mapping->kind == SYMBOL_STUB)
        open_code(reading, &source);
    else if (mapping->path[0] == '/')
        source.fd = target_file_open_mapped(reading->request.pid, mapping);
    reading->ran_short |= error_is_shortage(source.fd);
    return source;
}

/* A single-file program has its assemblies after its own image, which ends with its section headers. */
static void open_bundled_image(struct source *source) {
    const struct mapping *mapping = source->mapping;
    uint64_t middle = mapping->file_offset + (mapping->end - mapping->start) / 2;
    GElf_Ehdr header;
    if (mapping->role != LIBRARY_HOST || gelf_getehdr(source->elf, &header) == NULL || middle < header.e_shoff)
        return;
    struct bundle bundle;
    struct bundle_entry entry;
    bundle_open(&bundle, source->fd);
    for (struct bundle_walk walk = bundle_walk(&bundle); bundle_next(&walk, &entry);) {
        if (entry.part.deflated_size == 0 && middle - entry.part.offset < entry.part.size) {
            source->image = ready_to_run_open_at(source->fd, entry.part.offset);
            source->image_offset = entry.part.offset;
            break;
        }
    }
    bundle_close(&bundle);
}

static void open_tables(struct source *source) {
    source->has_tried_tables = true;
    if (source->mapping->path[0] != '/')
        source->elf = elf_open_vdso(&source->vdso);
    else if (source->fd >= 0 && source->mapping->kind == SYMBOL_LIBRARY)
        source->elf = elf_open_untrusted(source->fd);
    else if (source->fd >= 0)
        source->image = ready_to_run_open(source->fd);
    if (source->elf != NULL)
        open_bundled_image(source);
    source->frames = source->elf != NULL && source->image == NULL ? native_frames_open(source->elf) : NULL;
}

static void source_close(const struct rule_reading *reading, struct source *source) {
    ready_to_run_close(source->image);
    native_frames_close(source->frames);
    elf_end(source->elf);
    buffer_free(&source->vdso);
    free(source->code);
    if (source->fd >= 0 && source->fd != reading->request.code_file)
        close(source->fd);
}

static struct rule_row read_method(const struct source *source, struct method_body body, uint64_t address) {
    struct rule_row row = {body.start, .size = body.size};
    uint8_t *code = body.size <= METHOD_LIMIT_BYTES ? malloc(body.size) : NULL;
    if (code != NULL && pread(source->fd, code, body.size, (off_t)(body.start - source->base)) == body.size) {
        row = THIS_MACHINE.method_row(code, body.size, address - body.start, body.tier == TIER_1_OSR);
        row.start += body.start;
    }
    free(code);
    return row;
}

static struct rule_row read_precompiled(const struct source *source, uint64_t address) {
    struct precompiled_function function;
    uint64_t image_start = source->base + source->image_offset;
    if (!ready_to_run_find(source->image, address - image_start, &function))
        return (struct rule_row){address, 1, .rule.kind = RULE_STUB};
    struct method_body body = {image_start + function.file_offset - function.offset_in_method,
                               .size = function.offset_in_method + function.size};
    return read_method(source, body, address);
}

static struct rule_row read_native(const struct source *source, uint64_t file_offset) {
    if (source->frames != NULL)
        return native_frames_row(source->frames, file_offset);
    if (source->vdso.size > 0 && source->elf != NULL && THIS_MACHINE.vdso_row != NULL)
        return THIS_MACHINE.vdso_row(source->elf, file_offset);
    return (struct rule_row){file_offset, .size = 1};
}

static struct unwind_rule read_bare(struct source *source, uint64_t address) {
    const struct mapping *mapping = source->mapping;
    struct file_part part = {source->fd, mapping->file_offset, .size = mapping->end - mapping->start};
    if (THIS_MACHINE.bare_rule == NULL || mapping->role != LIBRARY_LIBC || source->fd < 0 ||
        (source->code == NULL && file_part_read(part, BARE_LIBRARY_LIMIT_BYTES, &source->code) < 0))
        return (struct unwind_rule){RULE_UNKNOWN};
    return THIS_MACHINE.bare_rule(source->code, part.size, address - mapping->start);
}

static struct rule_row read_row(struct source *source, const struct rule_want *want) {
    if (want->body.size > 0)
        return read_method(source, want->body, want->address);
    if (!source->has_tried_tables && source->mapping->kind != SYMBOL_STUB)
        open_tables(source);
    if (source->image != NULL)
        return read_precompiled(source, want->address);
    struct rule_row row = read_native(source, want->address - source->base);
    row.start += source->base;
    if (row.rule.kind == RULE_UNKNOWN && row.size == 1)
        row.rule = read_bare(source, want->address);
    return row;
}

static bool is_covered(const struct rule_reading *reading, const struct rule_want *want) {
    const struct rule_row *last = reading->row_count > 0 ? &reading->rows[reading->row_count - 1] : NULL;
    return last != NULL && last->owner == want->owner && want->address - last->start < last->size;
}

static void read_rules(void *state) {
    struct rule_reading *reading = state;
    if (reading->request.wants_code_file && reading->request.code_file < 0)
        reading->request.code_file = target_file_open_code(reading->request.pid);
    const struct rule_want *end = reading->wants + reading->want_count;
    for (const struct rule_want *want = reading->wants; want < end;) {
        const struct mapping *mapping = memory_map_find(&reading->map, want->address);
        if (mapping == NULL) {
            want++;
            continue;
        }
        struct source source = source_open(reading, mapping);
        for (; want < end && want->address < mapping->end; want++) {
            if (is_covered(reading, want))
                continue;
            reading->rows[reading->row_count] = read_row(&source, want);
            reading->rows[reading->row_count++].owner = want->owner;
        }
        source_close(reading, &source);
    }
}

static void take_rows(void *state) {
    struct rule_reading *reading = state;
    for (size_t i = 0; i < reading->row_count && !reading->ran_short; i++)
        rule_table_add(reading->request.table, &reading->rows[i]);
    reading->request.done(reading->request.context);
}

static void release(void *state) {
    struct rule_reading *reading = state;
    if (reading->request.code_file >= 0)
        close(reading->request.code_file);
    memory_map_free(&reading->map);
    free(reading->wants);
    free(reading->rows);
    free(reading);
}

struct rule_reading *rule_reading_start(uv_loop_t *loop, const struct rule_request *request) {
    static const struct side_job_calls calls = {read_rules, take_rows, release};
    struct rule_reading *reading = malloc(sizeof *reading);
    if (reading == NULL) {
        if (request->code_file >= 0)
            close(request->code_file);
        return NULL;
    }
    *reading = (struct rule_reading){.request = *request};
    reading->wants = rule_table_take_wants(request->table, &reading->want_count);
    reading->rows = calloc(reading->want_count + 1, sizeof *reading->rows);
    if (reading->rows == NULL || memory_map_copy(&reading->map, request->map) < 0) {
        release(reading);
        return NULL;
    }
    struct side_job *job = side_job_start(loop, &calls, reading);
    if (job == NULL)
        return NULL;
    reading->job = job;
    return reading;
}

int rule_reading_take_code_file(struct rule_reading *reading) {
    int fd = reading->request.code_file;
    reading->request.code_file = -1;
    return fd;
}

void rule_reading_cancel(struct rule_reading *reading) {
    if (reading != NULL)
        side_job_abandon(reading->job);
}
