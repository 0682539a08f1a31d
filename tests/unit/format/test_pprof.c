/* pprof through our own reader. That other programs read it is shown in tests/live/test_formats.py. */
#include <stdlib.h>

#include "base/random.h"
#include "daemon/format/gzip.h"
#include "daemon/format/pprof.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/suite.h"

static struct profile *rich_profile(enum profile_type type) {
    struct error err;
    struct profile *profile = profile_new(type, MIB);
    add_stack(profile, "Main@app;List<Int32>.Add@System.Private.CoreLib|activity=GET /orders", 7, 7);
    add_stack(profile, "Main@app;Größe.計算", INT64_C(1) << 40, INT64_C(1) << 40);
    add_stack(profile, "Main@other", 3, 3);
    *profile_edit_info(profile) = (struct profile_info){1000, 900, 100, 50, 1600, true, true, 400, 30,
                                                        20,   10,  5,   6,  7,    0,    13,   14,  .source = "kernel"};
    profile_set_label(profile, "service", "a=b\tc", &err);
    profile_add_note(profile, "An estimate.", &err);
    return profile;
}

static struct pprof_bytes encoded(const struct profile *profile, struct pprof_options options) {
    struct error err;
    struct pprof_bytes bytes;
    ck_assert_int_eq(pprof_encode(profile, &options, &bytes, &err), 0);
    return bytes;
}

START_TEST(every_type_comes_back_whole) {
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++) {
        struct error err;
        struct profile *original = rich_profile(type);
        struct pprof_bytes bytes = encoded(original, (struct pprof_options){.uncompressed = type % 2});
        struct profile *copy = NULL;
        ck_assert_int_eq(pprof_decode(bytes.data, bytes.size, MIB, &copy, &err), 0);
        ck_assert_int_eq(profile_get_type(copy), type);
        ck_assert_uint_eq(profile_frame_count(copy), profile_frame_count(original));
        ck_assert_int_eq(profile_total_count(copy), profile_total_count(original));
        ck_assert_int_eq(value_of(copy, "[GET /orders];Main;List<Int32>.Add"), 7);
        ck_assert_int_eq(value_of(copy, "Main;Größe.計算"), INT64_C(1) << 40);
        const struct profile_info *info = profile_get_info(copy);
        ck_assert(info->start_ns == 1000 && info->duration_ns == 900 && info->gap_ns == 100 &&
                  info->followed_ns == 1600);
        ck_assert(info->in_bursts && info->observed_ns == 400 && info->period == 10 && info->events_lost == 5);
        ck_assert(info->stacks_overflowed == 6 && info->unattributed_bytes == 7);
        ck_assert(info->ragged_ns == 50 && info->unheard_ns == 30 && info->error == 20);
        ck_assert(info->rethrows == 13 && info->filtered_out == 14 && info->is_whole_run);
        ck_assert_str_eq(info->source, "kernel");
        ck_assert_str_eq(profile_get_label(copy, "service"), "a=b?c");
        ck_assert_str_eq(profile_note_at(copy, 0), "An estimate.");
        free(bytes.data);
        profile_free(copy);
        profile_free(original);
    }
}
END_TEST

START_TEST(the_parts_of_a_split_add_up) {
    struct error err;
    struct profile *original = rich_profile(PROFILE_CPU);
    struct profile *sum = profile_new(PROFILE_CPU, MIB);
    struct profile *other = profile_new(PROFILE_WALL, MIB);
    for (size_t first = 0; first < 6; first += 2) {
        struct pprof_bytes part = encoded(original, (struct pprof_options){.first_stack = first, .stack_count = 2});
        ck_assert_int_eq(pprof_merge(sum, part.data, part.size, &err), 0);
        ck_assert_int_eq(pprof_merge(other, part.data, part.size, &err), -EPROTO);
        free(part.data);
    }
    ck_assert_uint_eq(profile_stack_count(sum), 3);
    ck_assert_int_eq(profile_total_value(sum), profile_total_value(original));
    profile_free(other);
    profile_free(sum);
    profile_free(original);
}
END_TEST

static int decode_and_free(const uint8_t *data, size_t size) {
    struct error err;
    struct profile *profile = NULL;
    int rc = pprof_decode(data, size, MIB, &profile, &err);
    profile_free(profile);
    return rc;
}

START_TEST(damage_is_an_error_or_harmless) {
    struct profile *original = rich_profile(PROFILE_ALLOC);
    struct pprof_bytes packed = encoded(original, (struct pprof_options){0});
    for (size_t cut = 0; cut < packed.size; cut++)
        ck_assert_int_eq(decode_and_free(packed.data, cut), -EPROTO);
    struct pprof_bytes plain = encoded(original, (struct pprof_options){.uncompressed = true});
    struct random random = {1};
    for (int round = 0; round < 20000; round++) {
        uint8_t *byte = &plain.data[random_below(&random, plain.size)];
        uint8_t saved = *byte;
        *byte = (uint8_t)random_next(&random);
        int rc = decode_and_free(plain.data, plain.size);
        if (rc != 0 && rc != -EPROTO)
            ck_abort_msg("round %d gave %d", round, rc);
        *byte = saved;
    }
    free(plain.data);
    free(packed.data);
    profile_free(original);
}
END_TEST

START_TEST(unpacking_stops_at_the_limit) {
    struct error err;
    static const uint8_t ZEROS[4 * MIB];
    struct buffer packed = {0};
    struct buffer unpacked = {0};
    ck_assert_int_eq(gzip_pack(ZEROS, sizeof ZEROS, &packed, &err), 0);
    ck_assert_int_eq(gzip_unpack(packed.bytes, packed.size, MIB, &unpacked, &err), -EMSGSIZE);
    ck_assert_uint_le(unpacked.size, 2 * MIB);
    buffer_free(&packed);
    buffer_free(&unpacked);
}
END_TEST

START_TEST(a_failed_allocation_is_an_error_or_an_overflow) {
    struct profile *original = rich_profile(PROFILE_CPU);
    for (size_t nth = 1; nth == 1 || allocation_failed(); nth++) {
        struct error err;
        struct pprof_bytes bytes = {0};
        struct profile *copy = NULL;
        fail_allocation(nth);
        int rc = pprof_encode(original, NULL, &bytes, &err);
        if (rc == 0)
            rc = pprof_decode(bytes.data, bytes.size, MIB, &copy, &err);
        fail_allocation(0);
        ck_assert(rc == 0 ? profile_total_value(copy) == profile_total_value(original) : rc == -ENOMEM);
        free(bytes.data);
        profile_free(copy);
    }
    profile_free(original);
}
END_TEST

TEST_MAIN(every_type_comes_back_whole, the_parts_of_a_split_add_up, damage_is_an_error_or_harmless,
          unpacking_stops_at_the_limit, a_failed_allocation_is_an_error_or_an_overflow)
