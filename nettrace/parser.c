/* Cuts a stream into its parts: the signature, objects, and the end mark. A part that arrives whole is read in place.
 */
#include "nettrace/parser.h"

#include "base/buffer.h"
#include "base/macros.h"
#include "base/units.h"
#include "nettrace/v6_blocks.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_BLOCK_BYTES (16 * MIB)
#define DEFAULT_METADATA_BYTES (16 * MIB)
#define DEFAULT_STACK_BYTES (256 * MIB)

#define LITERAL(text) text, sizeof(text) - 1
#define SIGNATURE "Nettrace\24\0\0\0!FastSerialization.1"
#define NETPERF_SIGNATURE "\24\0\0\0!FastSerialization.1"
#define FORMAT_6_SIGNATURE "Nettrace\0\0\0\0"
#define OBJECT_START "\5\5\1"

enum { TAG_END_OF_STREAM = 1, TAG_END_OF_OBJECT = 6 };
enum { OBJECT_NAME_MAX = 64, TRACE_BODY_SIZE = 48, BLOCK_ALIGNMENT = 4 };
enum { NEWEST_FORMAT = 6, FORMAT_6_SIGNATURE_SIZE = 20 };

enum parser_state { EXPECT_SIGNATURE, EXPECT_TRACE, EXPECT_BLOCK, ENDED, FAILED };

struct nettrace_parser {
    enum parser_state state;
    size_t block_limit;
    uint64_t offset;       /* of the part being read */
    struct buffer partial; /* its start, if the rest is yet to come */
    struct block_reader blocks;
    bool accepts_6;
    bool is_format_6;
    struct blocks_6 six;
    struct error failure;
};

struct object_type {
    const char *name;
    size_t name_size;
    uint32_t version; /* the newest that we read */
    int (*read)(struct block_reader *reader, struct cursor body, struct error *err);
};

static const struct object_type trace_type = {LITERAL("Trace"), 5, block_read_trace};
static const struct object_type block_types[] = {
    {LITERAL("EventBlock"), 2, block_read_events},
    {LITERAL("StackBlock"), 2, block_read_stacks},
    {LITERAL("MetadataBlock"), 2, block_read_metadata},
    {LITERAL("SPBlock"), 2, block_read_sequence_point},
};

/* What the start of a part tells about it. */
struct part {
    size_t size; /* above the bytes at hand, it is only how many must come before it is worth looking again */
    const struct object_type *type; /* NULL unless it is an object that we know */
    size_t body_start;
};

struct nettrace_parser *nettrace_parser_new(const struct nettrace_sink *sink, const struct nettrace_limits *limits) {
    struct nettrace_parser *parser = calloc(1, sizeof *parser);
    if (parser == NULL)
        return NULL;
    struct nettrace_limits given = limits != NULL ? *limits : (struct nettrace_limits){0};
    parser->block_limit = given.block_bytes > 0 ? given.block_bytes : DEFAULT_BLOCK_BYTES;
    parser->blocks.metadata.limit = given.metadata_bytes > 0 ? given.metadata_bytes : DEFAULT_METADATA_BYTES;
    parser->blocks.stacks.limit = given.stack_bytes > 0 ? given.stack_bytes : DEFAULT_STACK_BYTES;
    parser->blocks.sink = *sink;
    return parser;
}

void nettrace_parser_accept_6(struct nettrace_parser *parser, const struct nettrace_sink_6 *sink) {
    parser->accepts_6 = true;
    parser->six.sink = *sink;
}

void nettrace_parser_free(struct nettrace_parser *parser) {
    if (parser == NULL)
        return;
    buffer_free(&parser->partial);
    blocks_6_free(&parser->six);
    block_reader_free(&parser->blocks);
    free(parser);
}

/* Whether the two agree as far as both go. */
static bool may_be(const uint8_t *bytes, size_t size, const char *expected, size_t expected_size) {
    return memcmp(bytes, expected, MIN(size, expected_size)) == 0;
}

static bool begins_with(const uint8_t *bytes, size_t size, const char *expected, size_t expected_size) {
    return size >= expected_size && may_be(bytes, size, expected, expected_size);
}

static int refuse_signature(struct error *err) {
    return error_set(err, -ENOEXEC,
                     "not a nettrace trace: it does not begin as one. Give a .nettrace file, as written by "
                     "`dotnet-trace collect` or DOTNET_EnableEventPipe=1");
}

static int measure_signature(const uint8_t *bytes, size_t size, struct part *part, struct error *err) {
    if (begins_with(bytes, size, LITERAL(NETPERF_SIGNATURE)))
        return error_set(err, -ENOTSUP,
                         "a .netperf trace, the format of .NET Core 2, which is not supported. "
                         "Record it again as .nettrace, on .NET Core 3.1 or later");
    if (!may_be(bytes, size, LITERAL(SIGNATURE)) && !may_be(bytes, size, LITERAL(NETPERF_SIGNATURE)) &&
        !may_be(bytes, size, LITERAL(FORMAT_6_SIGNATURE)))
        return refuse_signature(err);
    part->size = may_be(bytes, size, LITERAL(FORMAT_6_SIGNATURE)) ? FORMAT_6_SIGNATURE_SIZE : sizeof SIGNATURE - 1;
    return 0;
}

/* A minor version only adds what a reader may skip. */
static int read_signature(struct nettrace_parser *parser, const uint8_t *bytes, size_t size, struct error *err) {
    if (begins_with(bytes, size, LITERAL(FORMAT_6_SIGNATURE))) {
        struct cursor version = cursor_over(bytes + sizeof FORMAT_6_SIGNATURE - 1, sizeof(uint32_t));
        uint32_t major = cursor_u32(&version);
        if (major < NEWEST_FORMAT)
            return refuse_signature(err);
        if (major > NEWEST_FORMAT)
            return error_set(err, -ENOTSUP,
                             "a trace in nettrace format %" PRIu32 ", and this dotprof reads formats 4 to 6. Use a "
                             "newer dotprof, or record with `dotprof record`",
                             major);
        if (!parser->accepts_6)
            return error_set(err, -ENOTSUP, "a trace in nettrace format 6, which is read only from files");
        parser->is_format_6 = true;
        blocks_6_start(&parser->six, &parser->blocks);
    }
    parser->state = EXPECT_TRACE;
    return 0;
}

static int refuse_block_size(const struct nettrace_parser *parser, uint32_t size, struct error *err) {
    return error_set(err, -EMSGSIZE, "a block claims %" PRIu32 " bytes, which passes the limit of %s", size,
                     units_bytes((int64_t)parser->block_limit).text);
}

/* A block of format 6 is its size in three bytes, its kind in one, and its body. */
static int try_block_6(struct nettrace_parser *parser, const uint8_t *bytes, size_t size, struct part *part,
                       struct error *err) {
    struct cursor block = cursor_over(bytes, size);
    uint32_t header = cursor_u32(&block);
    uint32_t kind = header >> 24;
    uint32_t body_size = header & 0xffffff;
    part->size = sizeof header + body_size;
    if (block.failed)
        return 0;
    if ((kind == BLOCK_6_TRACE) != (parser->state == EXPECT_TRACE))
        return error_set(err, -EPROTO, kind == BLOCK_6_TRACE ? "it has a second header" : "it lacks its header");
    if (body_size > parser->block_limit)
        return refuse_block_size(parser, body_size, err);
    if (part->size > size)
        return 0;
    parser->state = kind == BLOCK_6_END ? ENDED : EXPECT_BLOCK;
    return blocks_6_read(&parser->six, kind, cursor_over(block.at, body_size), err);
}

static const struct object_type *find_type(enum parser_state state, const uint8_t *name, size_t name_size) {
    const struct object_type *types = state == EXPECT_TRACE ? &trace_type : block_types;
    size_t count = state == EXPECT_TRACE ? 1 : ARRAY_LENGTH(block_types);
    for (size_t i = 0; i < count; i++)
        if (name_size == types[i].name_size && memcmp(name, types[i].name, name_size) == 0)
            return &types[i];
    return NULL;
}

/* Asks for one more byte while the object's header is incomplete. */
static int measure_object(const struct nettrace_parser *parser, const uint8_t *bytes, size_t size, struct part *part,
                          struct error *err) {
    if (!may_be(bytes, size, LITERAL(OBJECT_START)))
        return error_set(err, -EPROTO, "no block begins here");
    struct cursor header = cursor_over(bytes, size);
    cursor_skip(&header, sizeof OBJECT_START - 1 + sizeof(uint32_t));
    uint32_t version_needed = cursor_u32(&header);
    uint32_t name_size = cursor_u32(&header);
    if (name_size > OBJECT_NAME_MAX)
        return error_set(err, -EPROTO, "a block claims a name of %" PRIu32 " bytes", name_size);
    const uint8_t *name = cursor_take(&header, name_size);
    uint8_t end_of_name = cursor_u8(&header);
    bool is_block = parser->state == EXPECT_BLOCK;
    uint32_t body_size = is_block ? cursor_u32(&header) : TRACE_BODY_SIZE;
    part->size = size + 1;
    if (header.failed)
        return 0;

    part->type = find_type(parser->state, name, name_size);
    if (end_of_name != TAG_END_OF_OBJECT || (!is_block && part->type == NULL))
        return error_set(err, -EPROTO, "a block's header is malformed");
    if (part->type != NULL && version_needed > part->type->version)
        return error_set(err, -ENOTSUP, "its %s needs a reader of version %" PRIu32 ", which is newer than this one",
                         part->type->name, version_needed);
    if (is_block && body_size > parser->block_limit)
        return refuse_block_size(parser, body_size, err);
    part->body_start = size - cursor_left(&header);
    if (is_block)
        part->body_start += -(parser->offset + part->body_start) % BLOCK_ALIGNMENT;
    part->size = part->body_start + body_size + 1;
    return 0;
}

static int read_object(struct nettrace_parser *parser, const uint8_t *bytes, const struct part *part,
                       struct error *err) {
    if (bytes[part->size - 1] != TAG_END_OF_OBJECT)
        return error_set(err, -EPROTO, "a block does not end where it claims to");
    parser->state = EXPECT_BLOCK;
    if (part->type == NULL)
        return 0;
    struct cursor body = cursor_over(bytes + part->body_start, part->size - 1 - part->body_start);
    return part->type->read(&parser->blocks, body, err);
}

/* Reads the part that `bytes` begin, if they hold all of it. Either way `part_size` is set as in struct part. */
static int try_part(struct nettrace_parser *parser, const uint8_t *bytes, size_t size, size_t *part_size,
                    struct error *err) {
    struct part part = {.size = 1};
    int result = 0;
    if (parser->state == EXPECT_SIGNATURE) {
        result = measure_signature(bytes, size, &part, err);
        if (result == 0 && part.size <= size)
            result = read_signature(parser, bytes, size, err);
    } else if (parser->is_format_6) {
        result = try_block_6(parser, bytes, size, &part, err);
    } else if (parser->state == EXPECT_BLOCK && bytes[0] == TAG_END_OF_STREAM) {
        parser->state = ENDED;
    } else {
        result = measure_object(parser, bytes, size, &part, err);
        if (result == 0 && part.size <= size)
            result = read_object(parser, bytes, &part, err);
    }
    if (result == 0 && part.size <= size)
        parser->offset += part.size;
    *part_size = part.size;
    return result;
}

static int keep_bytes(struct nettrace_parser *parser, struct cursor *input, size_t wanted, struct error *err) {
    size_t size = MIN(wanted, cursor_left(input));
    buffer_append(&parser->partial, cursor_take(input, size), size);
    return parser->partial.failed ? error_out_of_memory(err) : 0;
}

static int finish_partial(struct nettrace_parser *parser, struct cursor *input, struct error *err) {
    struct buffer *partial = &parser->partial;
    for (;;) {
        size_t part_size = 0;
        int result = try_part(parser, partial->bytes, partial->size, &part_size, err);
        if (result == 0 && part_size <= partial->size)
            partial->size = 0;
        if (result < 0 || partial->size == 0 || cursor_left(input) == 0)
            return result;
        if ((result = keep_bytes(parser, input, part_size - partial->size, err)) < 0)
            return result;
    }
}

static int read_in_place(struct nettrace_parser *parser, struct cursor *input, struct error *err) {
    while (cursor_left(input) > 0 && parser->state != ENDED) {
        size_t part_size = 0;
        int result = try_part(parser, input->at, cursor_left(input), &part_size, err);
        if (result < 0)
            return result;
        if (part_size > cursor_left(input))
            return keep_bytes(parser, input, part_size, err);
        cursor_skip(input, part_size);
    }
    return 0;
}

static int fail(struct nettrace_parser *parser, int code, struct error *err) {
    bool fault_of_stream = parser->state != EXPECT_SIGNATURE && !parser->blocks.sink_failed && code != -ENOMEM;
    if (fault_of_stream)
        error_prefix(err, "the trace is %s at byte %" PRIu64, code == -EPROTO ? "damaged" : "refused", parser->offset);
    err->code = code;
    parser->failure = *err;
    parser->state = FAILED;
    return code;
}

static int repeat_failure(const struct nettrace_parser *parser, struct error *err) {
    *err = parser->failure;
    return err->code;
}

int nettrace_parser_feed(struct nettrace_parser *parser, const uint8_t *bytes, size_t size, struct error *err) {
    if (parser->state == FAILED)
        return repeat_failure(parser, err);
    struct cursor input = cursor_over(bytes, size);
    int result = parser->partial.size > 0 ? finish_partial(parser, &input, err) : 0;
    if (result == 0)
        result = read_in_place(parser, &input, err);
    if (result < 0)
        return fail(parser, result, err);
    if (parser->partial.size == 0)
        buffer_free(&parser->partial); /* a live stream falls silent between blocks, perhaps for long */
    return 0;
}

int nettrace_parser_finish(struct nettrace_parser *parser, struct error *err) {
    uint64_t size = nettrace_parser_totals(parser).bytes;
    if (parser->state == FAILED)
        return repeat_failure(parser, err);
    if (parser->state == ENDED)
        return 0;
    if (parser->state == EXPECT_BLOCK)
        return error_set(err, -ENODATA, "the trace is cut short at byte %" PRIu64, size);
    if (size == 0)
        return error_set(err, -ENOEXEC, "the trace is empty: nothing was written to it. Record it again");
    return error_set(err, -ENOEXEC,
                     "the trace is cut short within its header, at byte %" PRIu64 ", and holds no event. "
                     "Record it again",
                     size);
}

struct nettrace_totals nettrace_parser_totals(const struct nettrace_parser *parser) {
    return (struct nettrace_totals){
        .bytes = parser->offset + parser->partial.size,
        .events = parser->blocks.events,
        .events_lost = parser->blocks.events_lost,
        .memory_bytes = sizeof *parser + parser->partial.capacity + block_reader_bytes(&parser->blocks) +
                        blocks_6_bytes(&parser->six),
        .ended = parser->state == ENDED,
    };
}
