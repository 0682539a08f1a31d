#include "daemon/symbols/runtime_code.h"

#include "base/macros.h"
#include "daemon/symbols/stub_kind.h"

#include <stdbool.h>
#include <string.h>

enum { INDEX_HEADER_BYTES = 12, INDEX_ENTRY_BYTES = 8, HELPER_BYTES = 400, JUMP_BYTES = 5, MAX_STEPS = 4 };

#define THREAD_LOCAL "666648e8"
#define PROGRAM_THREAD_LOCAL "64488b042500000000" /* what a linker makes of that in a single-file program */

/* A helper is a short function that holds these pieces in order, written as in stub_kind.h. */
static const struct helper {
    const char *name;
    const char *pieces[MAX_STEPS];
    bool starts_so;
    bool jumps_to_slow_path;
} HELPERS[] = {
    /* Compares the size with what is left of the thread's allocation context, and moves its pointer. */
    {"[allocation]", {THREAD_LOCAL, "4.29..4.39..7", "4.01..4.89"}, .jumps_to_slow_path = true},
    {"[allocation]", {PROGRAM_THREAD_LOCAL, "4.29..4.39..7", "4.01..4.89"}, .jumps_to_slow_path = true},
    /* Instrumented code counts a random share of its branches and types, by the xorshift generator 13, 17, 5. */
    {"[profile counters]", {"c1e.0d31", "c1e.1131", "c1e.0531"}, .starts_so = false},
    /* Saves the arguments of a call whose target is yet to be found, loaded or compiled. */
    {"[call binding]", {"415541544151415051525657"}, .starts_so = false},
    /* Copies a reference within a struct. */
    {"[write barrier]", {"488b0e48890f"}, .starts_so = true},
};

struct function {
    size_t start; /* in the code */
    size_t end;
};

static int32_t number_at(const uint8_t *bytes) {
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

/* 0 unless the index has the one layout that linkers write. */
static size_t count_functions(const struct runtime_image *image) {
    if (image->index_size < INDEX_HEADER_BYTES || memcmp(image->index, "\x01\x1b\x03\x3b", 4) != 0)
        return 0;
    return MIN((uint32_t)number_at(image->index + 8), (image->index_size - INDEX_HEADER_BYTES) / INDEX_ENTRY_BYTES);
}

static size_t start_of(const struct runtime_image *image, size_t number) {
    int32_t distance = number_at(image->index + INDEX_HEADER_BYTES + number * INDEX_ENTRY_BYTES);
    return MIN(image->index_address + (uint64_t)(int64_t)distance - image->code_address, image->code_size);
}

static struct function function_at(const struct runtime_image *image, size_t number) {
    size_t start = start_of(image, number);
    return (struct function){start, MAX(start, start_of(image, number + 1))};
}

/* An empty one if none starts there. */
static struct function function_from(const struct runtime_image *image, size_t start) {
    size_t low = 0;
    for (size_t high = count_functions(image) - 1; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(start_of(image, middle) <= start ? &low : &high) = middle;
    }
    return start_of(image, low) == start ? function_at(image, low) : (struct function){0};
}

static bool is_helper(const struct helper *helper, const uint8_t *code, struct function function) {
    size_t at = function.start;
    for (size_t i = 0; i < MAX_STEPS && helper->pieces[i] != NULL; i++) {
        size_t length = (strlen(helper->pieces[i]) + 1) / 2;
        while (at + length <= function.end && !code_matches(helper->pieces[i], code + at))
            at++;
        if (at + length > function.end || (helper->starts_so && at != function.start))
            return false;
        at += length;
    }
    return true;
}

/* The first function that it leaves for, right after popping a register. */
static struct function slow_path_of(const struct runtime_image *image, struct function function) {
    for (size_t at = function.start + 1; at + JUMP_BYTES <= function.end; at++)
        if (code_matches("5.e9", image->code + at - 1))
            return function_from(image, at + JUMP_BYTES + (size_t)(int64_t)number_at(image->code + at + 1));
    return (struct function){0};
}

struct visiting {
    const struct runtime_image *image;
    runtime_code_visitor *visit;
    void *context;
};

static void tell(const struct visiting *visiting, struct function function, const char *name) {
    if (function.end > function.start)
        visiting->visit(visiting->context, visiting->image->code_address + function.start,
                        (uint32_t)(function.end - function.start), name);
}

static void recognise_helper(const struct visiting *visiting, struct function function) {
    for (const struct helper *helper = HELPERS; helper < HELPERS + ARRAY_LENGTH(HELPERS); helper++) {
        if (!is_helper(helper, visiting->image->code, function))
            continue;
        struct function slow = slow_path_of(visiting->image, function);
        if (helper->jumps_to_slow_path && slow.end == 0)
            continue;
        tell(visiting, function, helper->name);
        if (helper->jumps_to_slow_path)
            tell(visiting, slow, helper->name);
        return;
    }
}

/* Loops of nothing but `pause` and a count, wherever they were inlined. */
static void recognise_spinning(const struct visiting *visiting) {
    static const char *const loops[] = {"f390ff..75fa", "f3904.ff..75f9"};
    const uint8_t *code = visiting->image->code;
    size_t size = visiting->image->code_size;
    for (const uint8_t *at = code; (at = memmem(at, size - (size_t)(at - code), "\xf3\x90", 2)) != NULL; at++) {
        for (size_t i = 0; i < ARRAY_LENGTH(loops); i++) {
            struct function loop = {(size_t)(at - code), (size_t)(at - code) + strlen(loops[i]) / 2};
            if (loop.end <= size && code_matches(loops[i], at))
                tell(visiting, loop, "[spinning]");
        }
    }
}

void runtime_code_recognise(const struct runtime_image *image, runtime_code_visitor *visit, void *context) {
    struct visiting visiting = {image, visit, context};
    size_t count = count_functions(image);
    size_t reached = 0; /* so that a disordered index cannot have code searched twice */
    for (size_t i = 0; i + 1 < count; i++) {
        struct function function = function_at(image, i);
        if (function.start < reached || function.end - function.start > HELPER_BYTES || function.end == function.start)
            continue;
        reached = function.end;
        recognise_helper(&visiting, function);
    }
    recognise_spinning(&visiting);
}
