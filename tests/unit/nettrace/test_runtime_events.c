#include "nettrace/runtime_events.h"
#include "tests/unit/support/suite.h"
#include "tests/unit/support/trace_writer.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Builds a payload. In the layout, 1, 2, 4 and 8 take an int of that many bytes, p a pointer, s a string and d a
 * double; i is the runtime's instance id and g a GUID. */
static struct runtime_payload build(struct bytes *bytes, uint32_t version, uint32_t pointer_size, const char *layout,
                                    ...) {
    va_list values;
    va_start(values, layout);
    bytes->size = 0;
    for (const char *code = layout; *code != '\0'; code++) {
        if (*code == 's')
            bytes_add_text(bytes, va_arg(values, const char *));
        else if (*code == 'd')
            bytes_add_double(bytes, va_arg(values, double));
        else if (*code == 'i' || *code == 'g')
            bytes_add_int(bytes, 0xffff, *code == 'i' ? 2 : 16);
        else
            bytes_add_int(bytes, va_arg(values, unsigned), *code == 'p' ? pointer_size : (size_t)(*code - '0'));
    }
    va_end(values);
    return (struct runtime_payload){bytes->data, (uint32_t)bytes->size, version, pointer_size};
}

static bool is_text(struct utf16 text, const char *expected) {
    for (size_t i = 0; i < text.units; i++)
        if (text.bytes[2 * i] != (uint8_t)expected[i])
            return false;
    return text.units == strlen(expected);
}

/* The payload holds just what the decoder needs: it takes that, and nothing shorter. */
#define DECODE(decode, payload, result)                           \
    do {                                                          \
        struct runtime_payload whole = (payload), cut = whole;    \
        for (cut.size = 0; cut.size < whole.size; cut.size++)     \
            ck_assert_msg(!decode(&cut, result), "%u", cut.size); \
        ck_assert(decode(&whole, result));                        \
    } while (0)

START_TEST(methods_modules_and_the_runtime) {
    struct bytes b = {0};
    struct runtime_method method;
    DECODE(runtime_method_decode, build(&b, 1, 4, "888444sss", 1, 2, 3, 4, 5, 6, "Shop", "Pay", "void ()"), &method);
    ck_assert(method.method_id == 1 && method.module_id == 2 && method.address == 3 && method.size == 4);
    ck_assert(method.token == 5 && method.flags == 6);
    ck_assert(is_text(method.type_name, "Shop") && is_text(method.name, "Pay") && is_text(method.signature, "void ()"));
    DECODE(runtime_method_brief_decode, build(&b, 1, 8, "888444", 1, 2, 7, 4, 5, 6), &method);
    ck_assert(method.address == 7 && method.name.units == 0);

    struct runtime_module module;
    DECODE(runtime_module_decode, build(&b, 2, 8, "8844s", 1, 2, 0x28, 0, "/a.dll"), &module);
    ck_assert(module.module_id == 1 && module.flags == 0x28);
    ck_assert(is_text(module.path, "/a.dll"));

    struct runtime_information information;
    DECODE(runtime_information_decode,
           build(&b, 0, 8, "i22222222241sgs", 2, 1, 1, 1, 1, 8, 0, 1525, 16413, 0x1000, 0, "shop", "/clr.so"),
           &information);
    ck_assert(information.major == 8 && information.minor == 0);
    ck_assert(is_text(information.runtime_path, "/clr.so"));
    bytes_free(&b);
}
END_TEST

START_TEST(collections) {
    struct bytes b = {0};
    struct runtime_gc_start start;
    DECODE(runtime_gc_start_decode, build(&b, 2, 8, "4444", 9, 2, 4, 1), &start);
    ck_assert(start.number == 9 && start.depth == 2 && start.reason == 4 && start.type == RUNTIME_GC_BACKGROUND);

    struct runtime_gc_heap_stats stats;
    DECODE(runtime_gc_heap_stats_decode,
           build(&b, 2, 8, "8888888888444i88", 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 9, 10), &stats);
    ck_assert(stats.size[1] == 3 && stats.promoted[3] == 8 && stats.size[4] == 9 && stats.promoted[4] == 10);
    DECODE(runtime_gc_heap_stats_decode, build(&b, 1, 8, "88888888", 1, 2, 3, 4, 5, 6, 7, 8), &stats);
    ck_assert(stats.size[3] == 7 && stats.size[4] == 0);

    for (uint32_t word = 4; word <= 8; word += 4) {
        struct runtime_gc_per_heap_history history;
        DECODE(runtime_gc_per_heap_history_decode,
               build(&b, 3, word, "ipppppp444444p4pppppppppp", 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 1, 11, 12, 13, 14,
                     15, 16, 0, 0, 0, 0),
               &history);
        ck_assert(history.heap_index == 3 && history.generation_count == 1);
        ck_assert(history.generations[0].size_before == 11 && history.generations[0].free_objects_after == 16);

        struct runtime_gc_generation_range generation;
        DECODE(runtime_gc_generation_range_decode, build(&b, 0, word, "1p88", 3, 4096, 10, 20), &generation);
        ck_assert(generation.generation == 3 && generation.start == 4096 && generation.used == 10);
    }
    bytes_free(&b);
}
END_TEST

START_TEST(surviving_and_moved_ranges) {
    struct bytes b = {0};
    for (uint32_t word = 4; word <= 8; word += 4) {
        struct runtime_gc_ranges ranges;
        DECODE(runtime_gc_surviving_ranges_decode, build(&b, 0, word, "44ip8p8", 5, 2, 100, 8, 200, 16), &ranges);
        struct runtime_gc_range range = runtime_gc_ranges_at(&ranges, 1);
        ck_assert(ranges.count == 2);
        ck_assert(range.old_base == 200 && range.new_base == 200 && range.length == 16);
        DECODE(runtime_gc_moved_ranges_decode, build(&b, 0, word, "44ipp8pp8", 0, 2, 1, 2, 3, 4, 5, 6), &ranges);
        range = runtime_gc_ranges_at(&ranges, 1);
        ck_assert(range.old_base == 4 && range.new_base == 5 && range.length == 6);

        struct runtime_payload huge = build(&b, 0, word, "44ip8", 0, UINT32_MAX, 1, 2);
        ck_assert(!runtime_gc_surviving_ranges_decode(&huge, &ranges));
    }
    bytes_free(&b);
}
END_TEST

START_TEST(allocations) {
    struct bytes b = {0};
    for (uint32_t word = 4; word <= 8; word += 4) {
        struct runtime_allocation_tick tick;
        DECODE(runtime_allocation_tick_decode, build(&b, 4, word, "44i8ps4p8", 1, 2, 3, 4, "T", 5, 6, 7), &tick);
        ck_assert(tick.amount == 3 && tick.type_id == 4 && is_text(tick.type_name, "T"));
        ck_assert(tick.address == 6 && tick.object_size == 7);
        DECODE(runtime_allocation_tick_decode, build(&b, 3, word, "44i8ps4p", 1, 2, 3, 4, "T", 5, 6), &tick);
        ck_assert(tick.address == 6 && tick.object_size == 0);

        struct runtime_allocation_sampled sampled;
        DECODE(runtime_allocation_sampled_decode, build(&b, 0, word, "4ipsp8", 1, 2, "T", 3, 4), &sampled);
        ck_assert(sampled.type_id == 2 && sampled.address == 3 && sampled.object_size == 4);

        struct runtime_object_allocation object;
        DECODE(runtime_object_allocation_decode, build(&b, 0, word, "pp48", 1, 2, 3, 4), &object);
        ck_assert(object.address == 1 && object.type_id == 2 && object.object_count == 3 && object.total_size == 4);
    }
    bytes_free(&b);
}
END_TEST

START_TEST(types_end_at_their_count_or_at_a_cut) {
    struct bytes b = {0};
    struct runtime_payload payload =
        build(&b, 0, 8, "4i88441s4888441s4", 2, 1, 0, 0, 8, 0, "A[]", 1, 2, 2, 0, 0, 0, 0, "A", 0);
    for (int cut = 0; cut <= 1; cut++, payload.size--) {
        struct runtime_bulk_type types;
        struct runtime_type type;
        ck_assert(runtime_bulk_type_decode(&payload, &types) && runtime_bulk_type_next(&types, &type));
        ck_assert(type.type_id == 1 && type.flags == 8 && is_text(type.name, "A[]"));
        ck_assert(cut || (runtime_bulk_type_next(&types, &type) && type.type_id == 2 && is_text(type.name, "A")));
        ck_assert(!runtime_bulk_type_next(&types, &type));
    }
    bytes_free(&b);
}
END_TEST

START_TEST(exceptions_and_waits) {
    struct bytes b = {0};
    struct runtime_exception exception;
    DECODE(runtime_exception_decode, build(&b, 1, 8, "s", "Oops"), &exception);
    ck_assert(is_text(exception.type_name, "Oops"));

    struct runtime_contention_stop stop;
    DECODE(runtime_contention_stop_decode, build(&b, 1, 8, "1id", 1, 1500.5), &stop);
    ck_assert(stop.duration_ns == 1500);
    const double senseless[] = {-1, NAN, INFINITY, 1e300};
    for (size_t i = 0; i < ARRAY_LENGTH(senseless); i++) {
        DECODE(runtime_contention_stop_decode, build(&b, 1, 8, "1id", 0, senseless[i]), &stop);
        ck_assert_int_eq(stop.duration_ns, 0);
    }
    bytes_free(&b);
}
END_TEST

TEST_MAIN(methods_modules_and_the_runtime, collections, surviving_and_moved_ranges, allocations,
          types_end_at_their_count_or_at_a_cut, exceptions_and_waits)
