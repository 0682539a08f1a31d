/* Any stored thread dump is refused, or can be shown and stored again. The input is its text, before compression. */
#include "daemon/format/gzip.h"
#include "daemon/format/thread_dump_pack.h"
#include "daemon/format/thread_dump_text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer packed = {0}, again = {0};
    struct error err;
    assert(gzip_pack(data, size, &packed, &err) == 0);
    struct thread_dump *dump = thread_dump_unpack(packed.bytes, packed.size);
    if (dump != NULL) {
        FILE *out = fopen("/dev/null", "w");
        assert(out != NULL && thread_dump_write_text(out, dump, &err) == 0 && fclose(out) == 0);
        assert(thread_dump_pack(dump, &again, &err) == 0);
    }
    thread_dump_free(dump);
    buffer_free(&packed);
    buffer_free(&again);
    return 0;
}
