/* The smaller readers: a daemon's answers to commands, the state of pushing, Source Link's rules, and source files. */
#include "base/macros.h"
#include "base/text_list.h"
#include "daemon/api/slice_message.h"
#include "daemon/cli/status_table.h"
#include "daemon/format/source_file.h"
#include "daemon/format/thread_dump_json.h"
#include "daemon/format/thread_dump_text.h"
#include "daemon/profile/window_result.h"
#include "daemon/push/credentials.h"
#include "daemon/push/progress.h"
#include "daemon/symbols/source_link.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>
#include <sha2.h>

static void check_slice(const uint8_t *data, size_t size) {
    struct buffer message = {0}, again = {0};
    struct window_result *result;
    struct error err;
    buffer_append(&message, data, size);
    if (slice_message_decode(&message, &result, &err) == 0) {
        assert(slice_message_encode(result, &again, &err) == 0);
        window_result_free(result);
    }
    buffer_free(&message);
    buffer_free(&again);
}

static void check_documents(const uint8_t *data, size_t size) {
    json_t *document = json_loadb((const char *)data, size, 0, NULL);
    if (document == NULL)
        return;
    FILE *out = fopen("/dev/null", "w");
    assert(out != NULL);
    status_print(out, document, 1);
    status_print_change(out, document);
    struct thread_dump *dump = thread_dump_from_json(document);
    assert(dump == NULL || thread_dump_write_text(out, dump, &(struct error){0}) == 0);
    thread_dump_free(dump);
    fclose(out);
    json_decref(document);
}

static void check_push(const uint8_t *data, size_t size) {
    fuzz_write_file(PUSH_PROGRESS_FILE_NAME, data, size);
    struct progress_file file = {fuzz_folder(), -1};
    struct push_progress first, second;
    struct error err;
    assert(push_progress_open(&file, &first, &err) == 0 && push_progress_save(&file, &first, &err) == 0);
    assert(push_progress_open(&file, &second, &err) == 0 && memcmp(&first, &second, sizeof first) == 0);
    push_progress_close(&file);
    struct credentials credentials = {0};
    credentials_see_headers(&credentials, (const char *)data, size);
    assert(credentials.sent[0] == '\0' || credentials_appear_in(&credentials, credentials.sent));
}

static void check_source_link(const uint8_t *data, size_t size) {
    json_t *rules = source_link_parse(cursor_over(data, size));
    struct buffer link = {0};
    source_link_append(rules, "/src/A b\\Cart.cs", &link);
    assert(link.size == 0 || strncasecmp(buffer_text(&link), "http", strlen("http")) == 0);
    buffer_free(&link);
    json_decref(rules);
}

/* Every other size has the wrong checksum, which makes it try other line ends. */
static void check_source(const uint8_t *data, size_t size) {
    char checksum[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data(data, size - size % 2, checksum);
    fuzz_write_file("Cart.cs", data, size);
    struct buffer text = {0};
    enum source_search found = source_file_find(&(struct source_file){"C:\\src\\Cart.cs", "", checksum},
                                                &(struct text_list){1, {fuzz_folder()}}, &text);
    assert(found == SOURCE_FOUND || size % 2 != 0);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_slice(data, size);
    check_documents(data, size);
    check_push(data, size);
    check_source_link(data, size);
    check_source(data, size);
    return 0;
}
