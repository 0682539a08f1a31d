/* What people type: durations, times, sizes, lists of types and of providers. */
#include "base/clock.h"
#include "config/values.h"
#include "daemon/session/provider_list.h"
#include "tests/fuzz/fuzz.h"

static void check_duration(const char *text, struct error *err) {
    char shown[VALUE_TEXT_SIZE];
    int64_t ns, again;
    if (value_parse_duration(text, &ns, err) == 0)
        assert(ns >= 0 && value_parse_duration(value_format_duration(ns, shown), &again, err) == 0 && again == ns);
}

static void check_size(const char *text, struct error *err) {
    char shown[VALUE_TEXT_SIZE];
    uint64_t bytes, again;
    if (value_parse_size(text, &bytes, err) == 0)
        assert(value_parse_size(value_format_size(bytes, shown), &again, err) == 0 && again == bytes);
}

/* A list that is accepted gives a whole request or none. */
static void check_providers(const char *text, struct error *err) {
    struct provider_list list = {0};
    if (provider_list_parse(&list, text, err) < 0)
        return;
    struct ipc_session_config config = {list.providers, list.count, .buffer_mb = 1, .runtime_major = 10};
    struct ipc_message message;
    if (ipc_encode_start_session(&config, &message, err) < 0)
        return;
    assert(message.size == (size_t)(message.bytes[14] | message.bytes[15] << 8));
    free(message.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_text(data, size);
    struct error err = {0};
    double fraction;
    check_duration(text, &err);
    check_size(text, &err);
    check_providers(text, &err);
    if (value_parse_percent(text, &fraction, &err) == 0)
        assert(fraction >= 0);
    value_parse_when(text, 20000 * NS_PER_DAY, &(int64_t){0}, &err);
    value_parse_count(text, &(uint64_t){0}, &err);
    value_parse_bool(text, &(bool){false}, &err);
    value_parse_types(text, &(unsigned){0}, &err);
    assert(fuzz_is_clean(err.text));
    free(text);
    return 0;
}
