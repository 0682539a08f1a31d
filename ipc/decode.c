/* What a runtime sends, from untrusted bytes. */
#include "ipc/messages.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/text_decoder.h"

#include <inttypes.h>
#include <stdlib.h>

#define ADVERTISE_MAGIC "ADVR_V1"

enum { SET_REPLY = 0xff, REPLY_OK = 0x00, REPLY_ERROR = 0xff };

static const struct refusal {
    uint32_t hresult;
    int code;
    const char *text;
} refusals[] = {
    {0x80131385, -ENOSYS, "the runtime does not know the command"},
    {0x80131515, -EREMOTEIO, "the runtime does not support the request"},
    {0x80131384, -EREMOTEIO, "the runtime could not read the request"},
    {0x80070057, -EREMOTEIO, "the runtime found an invalid argument in the request"},
    {0x8013135b, -EREMOTEIO, "the runtime is still starting: try again"},
    {0x80131371, -EREMOTEIO, "the runtime is still starting: try again"},
    {0x80004005, -EREMOTEIO,
     "the runtime refused, as it does when all its 64 sessions are in use: stop other tools that trace the process"},
};

static int malformed(struct error *err, const char *what) {
    return error_set(err, -EPROTO, "%s is malformed: the other end of the socket is no .NET runtime", what);
}

int ipc_decode_reply_header(const uint8_t bytes[IPC_HEADER_SIZE], struct ipc_reply_header *header, struct error *err) {
    struct cursor cursor = cursor_over(bytes, IPC_HEADER_SIZE);
    cursor_skip(&cursor, sizeof IPC_MAGIC);
    uint16_t size = cursor_u16(&cursor);
    uint8_t set = cursor_u8(&cursor);
    uint8_t id = cursor_u8(&cursor);
    if (memcmp(bytes, IPC_MAGIC, sizeof IPC_MAGIC) != 0 || size < IPC_HEADER_SIZE || set != SET_REPLY ||
        (id != REPLY_OK && id != REPLY_ERROR))
        return malformed(err, "the reply");
    *header = (struct ipc_reply_header){.refused = id == REPLY_ERROR, .payload_size = size - IPC_HEADER_SIZE};
    return 0;
}

int ipc_decode_refusal(const uint8_t *payload, size_t size, struct error *err) {
    struct cursor cursor = cursor_over(payload, size);
    uint32_t hresult = cursor_u32(&cursor);
    if (cursor.failed)
        return malformed(err, "the refusal");
    for (size_t i = 0; i < ARRAY_LENGTH(refusals); i++)
        if (refusals[i].hresult == hresult)
            return error_set(err, refusals[i].code, "%s", refusals[i].text);
    return error_set(err, -EREMOTEIO, "the runtime refused with HRESULT 0x%08" PRIX32, hresult);
}

int ipc_decode_session_id(const uint8_t *payload, size_t size, uint64_t *session_id, struct error *err) {
    struct cursor cursor = cursor_over(payload, size);
    *session_id = cursor_u64(&cursor);
    return cursor.failed ? malformed(err, "the session's id") : 0;
}

/* A count of units, and those units, of which the last is a NUL. */
static struct utf16 take_text(struct cursor *cursor) {
    size_t units = cursor_u32(cursor);
    const uint8_t *bytes = cursor_take(cursor, 2 * units);
    return (struct utf16){.bytes = cursor->failed ? cursor->at : bytes,
                          .units = cursor->failed || units == 0 ? 0 : units - 1};
}

static void read_text(struct cursor *cursor, struct text_decoder *decoder, char *out, size_t size) {
    text_decode(decoder, take_text(cursor), out, size);
    text_clean(out);
}

static struct ipc_version parse_version(const char *text) {
    int parts[3] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        char *end = NULL;
        long number = strtol(text, &end, 10);
        parts[i] = (int)CLAMP(number, 0, UINT16_MAX);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return (struct ipc_version){.major = parts[0], .minor = parts[1], .patch = parts[2]};
}

int ipc_decode_process_info(enum ipc_process_command command, const uint8_t *payload, size_t size,
                            struct ipc_process_info *info, struct error *err) {
    struct text_decoder decoder = {0};
    int code = text_decoder_open(&decoder, err);
    if (code < 0)
        return code;
    struct cursor cursor = cursor_over(payload, size);
    *info = (struct ipc_process_info){.runtime_version = "5"};
    info->pid = cursor_u64(&cursor);
    cursor_copy(&cursor, &info->cookie, sizeof info->cookie);
    read_text(&cursor, &decoder, info->command_line, sizeof info->command_line);
    (void)take_text(&cursor); /* operating system */
    (void)take_text(&cursor); /* architecture */
    if (command == IPC_PROCESS_INFO_2) {
        read_text(&cursor, &decoder, info->entry_assembly, sizeof info->entry_assembly);
        read_text(&cursor, &decoder, info->runtime_version, sizeof info->runtime_version);
        info->runtime_version[strcspn(info->runtime_version, "+ ")] = '\0';
    }
    info->version = parse_version(info->runtime_version);
    text_decoder_close(&decoder);
    return cursor.failed ? malformed(err, "the process's description") : 0;
}

int ipc_decode_environment_size(const uint8_t *payload, size_t size, size_t *block_size, struct error *err) {
    struct cursor cursor = cursor_over(payload, size);
    *block_size = cursor_u32(&cursor);
    if (cursor.failed || *block_size > IPC_MAX_ENVIRONMENT_SIZE)
        return malformed(err, "the environment's size");
    return 0;
}

int ipc_decode_environment(const uint8_t *block, size_t size, struct ipc_environment *environment, struct error *err) {
    struct text_decoder decoder = {0};
    int code = text_decoder_open(&decoder, err);
    if (code < 0)
        return code;
    struct cursor cursor = cursor_over(block, size);
    struct buffer entries = {0};
    for (uint32_t left = cursor_u32(&cursor); left > 0 && !cursor.failed && !entries.failed; left--) {
        struct utf16 entry = take_text(&cursor);
        size_t room = 3 * entry.units + 1;
        char *out = (char *)buffer_reserve(&entries, room);
        if (out != NULL)
            entries.size += text_decode(&decoder, entry, out, room) + 1;
    }
    text_decoder_close(&decoder);
    if (cursor.failed || entries.failed) {
        buffer_free(&entries);
        return cursor.failed ? malformed(err, "the environment") : error_out_of_memory(err);
    }
    *environment = (struct ipc_environment){.entries = (char *)entries.bytes, .size = entries.size};
    return 0;
}

int ipc_decode_advertise(const uint8_t bytes[IPC_ADVERTISE_SIZE], struct ipc_advertise *advertise, struct error *err) {
    if (memcmp(bytes, ADVERTISE_MAGIC, sizeof ADVERTISE_MAGIC) != 0)
        return malformed(err, "the greeting on the diagnostic port");
    struct cursor cursor = cursor_over(bytes, IPC_ADVERTISE_SIZE);
    cursor_skip(&cursor, sizeof ADVERTISE_MAGIC);
    cursor_copy(&cursor, &advertise->cookie, sizeof advertise->cookie);
    advertise->pid = cursor_u64(&cursor);
    return 0;
}
