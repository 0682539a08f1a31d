/* Expected bytes are written out from the protocol's specification. */
#include "ipc/messages.h"
#include "tests/unit/support/mock_runtime.h"
#include "tests/unit/support/suite.h"

#include <stdlib.h>
#include <string.h>

// clang-format off
#define PROVIDER_BYTES "\x18\0\0\0\0\0\0\0" "\5\0\0\0" "\3\0\0\0" "P\0\xe9\0\0\0" "\4\0\0\0" "a\0=\0b\0\0\0"
// clang-format on

static const uint32_t EVENT_IDS[] = {10, 303};
static const struct ipc_provider PROVIDER = {"P\xc3\xa9", 0x18, 5, "a=b", IPC_FILTER_EXCEPT, EVENT_IDS, 2};

static struct ipc_session_config config_for(int runtime_major, const struct ipc_provider *provider) {
    return (struct ipc_session_config){provider, 1, 16, IPC_RUNDOWN_DEFAULT, true, runtime_major};
}

static void check_request(int runtime_major, uint8_t command, const char *payload, size_t size) {
    struct ipc_session_config config = config_for(runtime_major, &PROVIDER);
    struct ipc_message message;
    struct error err;
    ck_assert_int_eq(ipc_encode_start_session(&config, &message, &err), 0);
    ck_assert_uint_eq(message.size, 20 + size);
    ck_assert_mem_eq(message.bytes, "DOTNET_IPC_V1", 14);
    const uint8_t fields[] = {(uint8_t)(20 + size), 0, 2, command, 0, 0};
    ck_assert_mem_eq(message.bytes + 14, fields, sizeof fields);
    ck_assert_mem_eq(message.bytes + 20, payload, size);
    free(message.bytes);
}

START_TEST(each_runtime_gets_the_request_that_it_knows) {
    // clang-format off
    static const char before_9[] = "\x10\0\0\0" "\1\0\0\0" "\1" "\1\0\0\0" PROVIDER_BYTES;
    static const char for_9[] = "\x10\0\0\0" "\1\0\0\0" "\x39\1\2\x80\0\0\0\0" "\0" "\1\0\0\0" PROVIDER_BYTES;
    static const char from_10[] = "\0\0\0\0" "\x10\0\0\0" "\1\0\0\0" "\x39\1\2\x80\0\0\0\0" "\0" "\1\0\0\0" PROVIDER_BYTES
                                  "\0" "\2\0\0\0" "\x0a\0\0\0" "\x2f\1\0\0";
    // clang-format on
    check_request(0, 3, before_9, sizeof before_9 - 1);
    check_request(8, 3, before_9, sizeof before_9 - 1);
    check_request(9, 5, for_9, sizeof for_9 - 1);
    check_request(10, 6, from_10, sizeof from_10 - 1);
    check_request(12, 6, from_10, sizeof from_10 - 1);
}
END_TEST

static int encode(struct ipc_session_config config) {
    struct ipc_message message = {0};
    struct error err;
    int code = ipc_encode_start_session(&config, &message, &err);
    fail_allocation(0);
    ck_assert((code == 0) == (message.bytes != NULL));
    free(message.bytes);
    return code;
}

START_TEST(a_bad_request_is_never_made) {
    ck_assert_int_eq(encode(config_for(8, &(struct ipc_provider){.name = " "})), -EINVAL);
    ck_assert_int_eq(encode(config_for(8, &(struct ipc_provider){.name = "a\xff"})), -EINVAL);
    ck_assert_int_eq(encode((struct ipc_session_config){.providers = &PROVIDER, .provider_count = 1}), -EINVAL);
    ck_assert_int_eq(encode((struct ipc_session_config){.buffer_mb = 1}), -EINVAL);
    static char huge[40000];
    memset(huge, 'a', sizeof huge - 1);
    ck_assert_int_eq(encode(config_for(8, &(struct ipc_provider){.name = "P", .arguments = huge})), -EMSGSIZE);

    huge[2000] = '\0';
    for (size_t nth = 1;; nth++) {
        fail_allocation(nth);
        int code = encode(config_for(10, &(struct ipc_provider){.name = "P", .arguments = huge}));
        ck_assert_int_eq(code, allocation_failed() ? -ENOMEM : 0);
        if (code == 0)
            break;
    }
}
END_TEST

START_TEST(process_info_is_read_whole_or_not_at_all) {
    struct buffer payload = {0};
    mock_put_process_info(&payload, 9, "Shop\033[2J", "10.0.3-rc.1+abcdef");
    struct ipc_process_info info;
    struct error err;
    for (size_t cut = 0; cut < payload.size; cut++)
        ck_assert_int_eq(ipc_decode_process_info(IPC_PROCESS_INFO_2, payload.bytes, cut, &info, &err), -EPROTO);
    ck_assert_int_eq(ipc_decode_process_info(IPC_PROCESS_INFO_2, payload.bytes, payload.size, &info, &err), 0);
    ck_assert(info.pid == 7 && info.cookie.bytes[0] == 9);
    ck_assert_str_eq(info.entry_assembly, "Shop?[2J");
    ck_assert_str_eq(info.runtime_version, "10.0.3-rc.1");
    ck_assert(info.version.major == 10 && info.version.minor == 0 && info.version.patch == 3);

    ck_assert_int_eq(ipc_decode_process_info(IPC_PROCESS_INFO, payload.bytes, payload.size, &info, &err), 0);
    ck_assert_int_eq(info.version.major, 5);
    memset(payload.bytes + 24, 0xff, 4);
    ck_assert_int_eq(ipc_decode_process_info(IPC_PROCESS_INFO_2, payload.bytes, payload.size, &info, &err), -EPROTO);
    buffer_free(&payload);
}
END_TEST

START_TEST(false_lengths_in_an_environment_are_refused) {
    struct ipc_environment environment;
    struct error err;
    size_t size = 0;
    ck_assert_int_eq(ipc_decode_environment_size((const uint8_t *)"\xff\xff\xff\xff\0", 6, &size, &err), -EPROTO);
    ck_assert_int_eq(ipc_decode_environment((const uint8_t *)"\xff\xff\xff\xff\0\0\0", 8, &environment, &err), -EPROTO);
}
END_TEST

TEST_MAIN(each_runtime_gets_the_request_that_it_knows, a_bad_request_is_never_made,
          process_info_is_read_whole_or_not_at_all, false_lengths_in_an_environment_are_refused)
