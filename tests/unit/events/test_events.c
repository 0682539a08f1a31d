#include "daemon/events/fields.h"
#include "daemon/events/json.h"
#include "daemon/session/provider_list.h"
#include "nettrace/activity_path.h"
#include "tests/unit/support/suite.h"

#include <string.h>

static void expect_providers(const char *spec, const char *expected) {
    struct provider_list list = {0};
    struct error err = {0};
    struct buffer text = {0};
    ck_assert_msg(provider_list_parse(&list, spec, &err) == 0, "%s", err.text);
    for (const struct ipc_provider *provider = list.providers; provider < list.providers + list.count; provider++)
        buffer_printf(&text, "<%s %llx %u %s>", provider->name, (unsigned long long)provider->keywords, provider->level,
                      provider->arguments != NULL ? provider->arguments : "-");
    ck_assert_str_eq(buffer_text(&text), expected);
    buffer_free(&text);
}

START_TEST(provider_lists_as_people_type_them) {
    expect_providers("Shop", "<Shop ffffffffffffffff 5 ->");
    expect_providers(" A : 0X1f : warning ,\r\n B:10:4, ", "<A 1f 3 -><B 10 4 ->");
    expect_providers("A:*:99,B:0:LogAlways", "<A ffffffffffffffff 5 -><B 0 0 ->");
    expect_providers("A:::k=\"a,b;c\";url=x:y,B:1", "<A ffffffffffffffff 5 k=\"a,b;c\";url=x:y><B 1 5 ->");
    expect_providers("A:1:2,a:4:3:k=v", "<A 5 3 k=v>");
    expect_providers("microsoft-windows-dotnetruntime", "<Microsoft-Windows-DotNETRuntime 1c019 4 ->");
}
END_TEST

START_TEST(a_bad_provider_list_names_its_fault) {
    static const char *const cases[][2] = {
        {" , ", "no provider"},
        {":1", "no name"},
        {"A:gc", "'gc'"},
        {"A:0x", "'0x'"},
        {"A:1:loud", "'loud'"},
        {"A:10000000000000000", "64-bit"},
        {"A:1:5:k=\"v", "not closed"},
        {"A:1:5:verbose", "key=value"},
        {"*", "force collections"},
        {"A:::k=v,A:::l=w", "twice"},
    };
    struct provider_list list = {0};
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        ck_assert_int_eq(provider_list_parse(&list, cases[i][0], &err), -EINVAL);
        ck_assert_msg(strstr(err.text, cases[i][1]) != NULL, "%s", err.text);
    }
    struct buffer many = {0};
    for (int i = 0; i <= PROVIDER_LIST_MAX; i++)
        buffer_printf(&many, "P%d,", i);
    ck_assert_int_eq(provider_list_parse(&list, buffer_text(&many), &err), -EINVAL);
    buffer_free(&many);
}
END_TEST

static struct guid_text path_of(const char *start, size_t size, uint32_t writer_pid) {
    uint32_t words[4] = {0};
    memcpy(words, start, size);
    words[3] = (words[0] + words[1] + words[2] + 0x599D99AD) ^ writer_pid;
    return activity_path_format((const uint8_t *)words, 77);
}

START_TEST(activity_ids_read_as_paths) {
    ck_assert_str_eq(path_of("\x12\x30", 2, 77).text, "//1/2/3");
    ck_assert_str_eq(path_of("\x1d\x2c\x01", 3, 0).text, "//1/300");
    ck_assert_str_eq(path_of("\x12\xc0\x14", 3, 77).text, "//1/2/20");
    ck_assert_str_eq(path_of("\x12\xc1\x2c", 3, 77).text, "//1/2/300");
    ck_assert_str_eq(path_of("\x12\xbc\x63", 3, 77).text, "//1/2$99");
    ck_assert_uint_eq(strlen(path_of("\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa", 12, 77).text), 1 + 24 * 3);
    ck_assert_str_eq(path_of("\x12\x30", 2, 78).text, "00003012-0000-0000-0000-0000f1c99d59");
}
END_TEST

START_TEST(no_character_of_a_string_ends_its_line_or_reaches_a_terminal) {
    struct buffer out = {0};
    events_json_text(&out, "\"\\\n\r\x1b\x7f\xc2\x85\u2028\u2029é…");
    ck_assert_str_eq(buffer_text(&out), "\"\\\"\\\\\\n\\u000d\\u001b\\u007f\\u0085\\u2028\\u2029é…\"");
    buffer_free(&out);
}
END_TEST

/* NULL if the fields do not explain the payload. */
static const char *fields_of(struct buffer *out, struct nettrace_metadata metadata, const void *payload, size_t size) {
    struct text_decoder decoder;
    struct error err;
    ck_assert_int_eq(text_decoder_open(&decoder, &err), 0);
    struct event event = {.pointer_size = 4,
                          .body = {.metadata = &metadata, .payload = payload, .payload_size = (uint32_t)size}};
    out->size = 0;
    bool explained = events_fields_append(out, &decoder, &event, runtime_layout_find(&metadata));
    text_decoder_close(&decoder);
    ck_assert(explained || out->size == 0);
    return explained ? buffer_text(out) : NULL;
}

START_TEST(a_runtime_event_may_be_older_or_newer_than_our_layout) {
    struct nettrace_metadata contention = {.provider = NETTRACE_PROVIDER_RUNTIME, .id = 81};
    static const char payload[] = "\1\0\0\x10\0\0\0\x20\0\0\0\7\0\0\0\0\0\0\0more";
    struct buffer out = {0};
    ck_assert_pstr_eq(fields_of(&out, contention, payload, 3),
                      "{\"ContentionFlags\":1,\"ContentionFlagsName\":\"Native\"}");
    ck_assert_pstr_eq(
        fields_of(&out, contention, payload, sizeof payload),
        "{\"ContentionFlags\":1,\"ContentionFlagsName\":\"Native\",\"LockID\":\"0x10\",\"AssociatedObjectID\":\"0x20\","
        "\"LockOwnerThreadID\":7}");
    ck_assert_ptr_null(fields_of(&out, contention, payload, 5));
    buffer_free(&out);
}
END_TEST

START_TEST(a_description_that_does_not_fit_is_not_believed) {
    struct nettrace_field field = {"n", NETTRACE_TYPE_INT32, .members = NULL};
    struct nettrace_metadata metadata = {.fields = &field, .field_count = 1};
    struct buffer out = {0};
    ck_assert_pstr_eq(fields_of(&out, metadata, "\xfe\xff\xff\xff", 4), "{\"n\":-2}");
    ck_assert_ptr_null(fields_of(&out, metadata, "12345", 5));
    static const uint32_t senseless[] = {0, NETTRACE_TYPE_ARRAY, RUNTIME_TYPE_REST};
    for (size_t i = 0; i < ARRAY_LENGTH(senseless); i++) {
        field.type = senseless[i];
        ck_assert_ptr_null(fields_of(&out, metadata, "1234", 4));
    }
    buffer_free(&out);
}
END_TEST

START_TEST(empty_objects_cannot_multiply_the_output) {
    static const struct nettrace_field empty = {"", NETTRACE_TYPE_OBJECT, .members = NULL};
    static const struct nettrace_field row = {"", NETTRACE_TYPE_ARRAY, 1, .members = &empty};
    static const struct nettrace_field table = {"t", NETTRACE_TYPE_ARRAY, 1, .members = &row};
    static uint8_t payload[2 + 2 * 65535];
    memset(payload, 0xff, sizeof payload);
    struct buffer out = {0};
    ck_assert_ptr_null(
        fields_of(&out, (struct nettrace_metadata){.fields = &table, .field_count = 1}, payload, sizeof payload));
    ck_assert_uint_lt(out.capacity, 8 * MIB);
    buffer_free(&out);
}
END_TEST

TEST_MAIN(provider_lists_as_people_type_them, a_bad_provider_list_names_its_fault, activity_ids_read_as_paths,
          no_character_of_a_string_ends_its_line_or_reaches_a_terminal,
          a_runtime_event_may_be_older_or_newer_than_our_layout, a_description_that_does_not_fit_is_not_believed,
          empty_objects_cannot_multiply_the_output)
