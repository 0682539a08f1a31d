/* Any bytes are refused, or give a profile that every format can write and that survives being stored. */
#include "base/error.h"
#include "base/macros.h"
#include "daemon/format/format.h"
#include "daemon/format/pprof.h"
#include "tests/fuzz/fuzz.h"

#define PROFILE_BYTES (16 * MIB)

static void write_every_format(const struct profile *profile) {
    FILE *out = fopen("/dev/null", "w");
    assert(out != NULL);
    struct error err;
    const struct profile_format *format;
    for (size_t i = 0; (format = profile_format_at(i)) != NULL; i++)
        assert(format->write(out, &(struct profile_set){.profiles = &profile, .profile_count = 1}, &err) == 0);
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct profile *profile, *reread;
    struct pprof_bytes stored;
    struct error err;
    if (pprof_decode(data, size, PROFILE_BYTES, &profile, &err) < 0)
        return 0;
    write_every_format(profile);
    assert(pprof_encode(profile, &(struct pprof_options){.uncompressed = true}, &stored, &err) == 0);
    assert(pprof_decode(stored.data, stored.size, PROFILE_BYTES, &reread, &err) == 0);
    assert(profile_stack_count(reread) <= profile_stack_count(profile));
    assert(pprof_merge(reread, data, size, &err) == 0);
    free(stored.data);
    profile_free(reread);
    profile_free(profile);
    return 0;
}
