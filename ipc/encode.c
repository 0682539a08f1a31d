/* Requests, as bytes. */
#include "ipc/messages.h"

#include "base/buffer.h"
#include "base/runtime_traits.h"

#include <iconv.h>
#include <string.h>

enum command_set { SET_EVENT_PIPE = 0x02, SET_PROCESS = 0x04 };
enum event_pipe_command { STOP_TRACING = 1, COLLECT_TRACING_2 = 3, COLLECT_TRACING_4 = 5, COLLECT_TRACING_5 = 6 };
enum { FORMAT_NETTRACE = 1, SESSION_STREAMING = 0 };

static void put_u8(struct buffer *out, uint8_t value) {
    buffer_append(out, &value, sizeof value);
}

static void put_u32(struct buffer *out, uint32_t value) {
    buffer_append(out, &value, sizeof value);
}

static void put_u64(struct buffer *out, uint64_t value) {
    buffer_append(out, &value, sizeof value);
}

/* A count of UTF-16 units, the NUL included, and then those units. No text is a count of 0. */
static int put_text(struct buffer *out, const char *text, struct error *err) {
    if (text == NULL || *text == '\0') {
        put_u32(out, 0);
        return 0;
    }
    size_t text_left = strlen(text) + 1;
    size_t room = 2 * text_left;
    uint8_t *start = buffer_reserve(out, sizeof(uint32_t) + room);
    if (start == NULL)
        return error_out_of_memory(err);
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    if ((intptr_t)converter == -1)
        return error_system(err, -errno, "cannot convert text to UTF-16");
    char *from = (char *)text;
    char *to = (char *)start + sizeof(uint32_t);
    size_t room_left = room;
    iconv(converter, &from, &text_left, &to, &room_left);
    iconv_close(converter);
    if (text_left > 0)
        return error_set(err, -EINVAL, "\"%s\" is not valid UTF-8", text);
    uint32_t units = (uint32_t)((room - room_left) / 2);
    memcpy(start, &units, sizeof units);
    out->size += sizeof units + room - room_left;
    return 0;
}

static void put_filter(struct buffer *out, const struct ipc_provider *provider) {
    size_t count = provider->filter == IPC_FILTER_NONE ? 0 : provider->event_id_count;
    put_u8(out, provider->filter == IPC_FILTER_ONLY);
    put_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        put_u32(out, provider->event_ids[i]);
}

static int put_provider(struct buffer *out, const struct ipc_provider *provider, bool with_filter, struct error *err) {
    if (provider->name == NULL || provider->name[strspn(provider->name, " \t\r\n")] == '\0')
        return error_set(err, -EINVAL, "a provider needs a name");
    put_u64(out, provider->keywords);
    put_u32(out, provider->level);
    int code = put_text(out, provider->name, err);
    if (code == 0)
        code = put_text(out, provider->arguments, err);
    if (with_filter)
        put_filter(out, provider);
    return code;
}

static void write_header(uint8_t bytes[IPC_HEADER_SIZE], enum command_set set, unsigned command, size_t size) {
    const uint8_t fields[] = {(uint8_t)size, (uint8_t)(size >> 8), (uint8_t)set, (uint8_t)command, 0, 0};
    memcpy(bytes, IPC_MAGIC, sizeof IPC_MAGIC);
    memcpy(bytes + sizeof IPC_MAGIC, fields, sizeof fields);
}

static struct buffer begin_message(void) {
    const uint8_t header[IPC_HEADER_SIZE] = {0};
    struct buffer out = {0};
    buffer_append(&out, header, sizeof header);
    return out;
}

/* Takes the buffer, also on failure. */
static int end_message(struct buffer *out, enum command_set set, unsigned command, struct ipc_message *message,
                       struct error *err) {
    if (!out->failed && out->size <= IPC_MAX_MESSAGE_SIZE) {
        write_header(out->bytes, set, command, out->size);
        *message = (struct ipc_message){.bytes = out->bytes, .size = out->size};
        return 0;
    }
    int code = out->failed ? error_out_of_memory(err)
                           : error_set(err, -EMSGSIZE,
                                       "the request has %zu bytes and the runtime takes %d: ask for fewer providers, "
                                       "or with shorter arguments",
                                       out->size, IPC_MAX_MESSAGE_SIZE);
    buffer_free(out);
    return code;
}

static enum event_pipe_command newest_collect_command(int runtime_major) {
    const struct runtime_traits *traits = runtime_traits(runtime_major);
    if (traits->filters_events)
        return COLLECT_TRACING_5;
    return traits->chooses_rundown ? COLLECT_TRACING_4 : COLLECT_TRACING_2;
}

int ipc_encode_start_session(const struct ipc_session_config *config, struct ipc_message *message, struct error *err) {
    if (config->provider_count == 0 || config->buffer_mb == 0)
        return error_set(err, -EINVAL, "a session needs a provider and a buffer");
    enum event_pipe_command command = newest_collect_command(config->runtime_major);
    struct buffer out = begin_message();
    if (command == COLLECT_TRACING_5)
        put_u32(&out, SESSION_STREAMING);
    put_u32(&out, config->buffer_mb);
    put_u32(&out, FORMAT_NETTRACE);
    if (command == COLLECT_TRACING_2) {
        put_u8(&out, config->rundown_keywords != 0);
    } else {
        put_u64(&out, config->rundown_keywords);
        put_u8(&out, !config->omit_stacks);
    }
    put_u32(&out, (uint32_t)config->provider_count);
    for (size_t i = 0; i < config->provider_count; i++) {
        int code = put_provider(&out, &config->providers[i], command == COLLECT_TRACING_5, err);
        if (code < 0) {
            buffer_free(&out);
            return code;
        }
    }
    return end_message(&out, SET_EVENT_PIPE, command, message, err);
}

int ipc_encode_stop_session(uint64_t session_id, struct ipc_message *message, struct error *err) {
    struct buffer out = begin_message();
    put_u64(&out, session_id);
    return end_message(&out, SET_EVENT_PIPE, STOP_TRACING, message, err);
}

int ipc_encode_process_command(enum ipc_process_command command, struct ipc_message *message, struct error *err) {
    struct buffer out = begin_message();
    return end_message(&out, SET_PROCESS, command, message, err);
}

void ipc_encode_bare_command(enum ipc_process_command command, uint8_t bytes[IPC_HEADER_SIZE]) {
    write_header(bytes, SET_PROCESS, command, IPC_HEADER_SIZE);
}
