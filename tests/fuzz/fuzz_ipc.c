/* Whatever a runtime sends, as a reply or an advertisement, is refused or gives text that is safe to show. */
#include "base/macros.h"
#include "ipc/messages.h"
#include "tests/fuzz/fuzz.h"

static void read_process_info(enum ipc_process_command command, const uint8_t *payload, size_t size) {
    struct ipc_process_info info;
    struct error err;
    if (ipc_decode_process_info(command, payload, size, &info, &err) == 0)
        assert(fuzz_is_clean(info.entry_assembly) && fuzz_is_clean(info.runtime_version) && info.version.major >= 0);
}

static void read_environment(const uint8_t *block, size_t size) {
    struct ipc_environment environment;
    struct error err;
    if (ipc_decode_environment(block, size, &environment, &err) < 0)
        return;
    assert(environment.size == 0 || environment.entries[environment.size - 1] == '\0');
    free(environment.entries);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error err;
    if (size >= IPC_ADVERTISE_SIZE)
        ipc_decode_advertise(data, &(struct ipc_advertise){0}, &err);
    struct ipc_reply_header header;
    if (size < IPC_HEADER_SIZE || ipc_decode_reply_header(data, &header, &err) < 0)
        return 0;

    /* A copy of the exact size, so that reading past the payload is caught. */
    size_t payload_size = MIN(header.payload_size, size - IPC_HEADER_SIZE);
    uint8_t *payload = malloc(MAX(payload_size, 1));
    assert(payload != NULL);
    memcpy(payload, data + IPC_HEADER_SIZE, payload_size);
    assert(ipc_decode_refusal(payload, payload_size, &err) < 0 && fuzz_is_clean(err.text));
    ipc_decode_session_id(payload, payload_size, &(uint64_t){0}, &err);
    ipc_decode_environment_size(payload, payload_size, &(size_t){0}, &err);
    read_process_info(IPC_PROCESS_INFO, payload, payload_size);
    read_process_info(IPC_PROCESS_INFO_2, payload, payload_size);
    read_environment(data + IPC_HEADER_SIZE + payload_size, size - IPC_HEADER_SIZE - payload_size);
    free(payload);
    return 0;
}
