#include "base/random.h"
#include "daemon/symbols/symbols.h"
#include "nettrace/runtime_events.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <string.h>

enum { MODULE = 7, DYNAMIC = RUNTIME_METHOD_DYNAMIC };
enum event_kind { LOAD, RUNDOWN, UNLOAD };

struct wide_text {
    uint16_t units[96];
};

static struct utf16 widen(const char *text, struct wide_text *wide) {
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        wide->units[i] = (unsigned char)text[i];
    return (struct utf16){(const uint8_t *)wide->units, length};
}

static int tell(struct symbols *symbols, enum event_kind kind, int64_t time, const char *name, uint64_t address,
                uint32_t size, uint32_t flags) {
    struct wide_text type;
    struct wide_text method_name;
    struct runtime_method method = {.module_id = MODULE,
                                    .address = address,
                                    .size = size,
                                    .flags = flags,
                                    .type_name = widen(flags == DYNAMIC ? "dynamicClass" : "Shop+Cart", &type),
                                    .name = widen(name, &method_name)};
    if (kind != UNLOAD)
        return symbols_add_method(symbols, &method, time, kind == RUNDOWN);
    symbols_remove_method(symbols, &method, time);
    return 0;
}

static int add_module(struct symbols *symbols, const char *path) {
    struct wide_text wide;
    return symbols_add_module(symbols, &(struct runtime_module){.module_id = MODULE, .path = widen(path, &wide)});
}

static struct symbol look_up(struct symbols *symbols, uint64_t address, int64_t time) {
    struct symbol symbol;
    symbols_lookup(symbols, address, time, &symbol);
    return symbol;
}

#define assert_name(address, time, expected) ck_assert_str_eq(look_up(symbols, address, time).name, expected)

START_TEST(a_method_names_its_range_while_it_is_loaded) {
    struct symbols *symbols = symbols_new(MIB);
    tell(symbols, LOAD, 10, "Add", 0x100, 0x10, 0);
    tell(symbols, UNLOAD, 20, "Add", 0x100, 0x10, 0);
    assert_name(0x100, 10, "Shop.Cart.Add");
    assert_name(0x10f, 20, "Shop.Cart.Add");
    assert_name(0xff, 15, "[unknown]");
    assert_name(0x110, 15, "[unknown]");
    assert_name(0x100, 9, "[unknown]");
    assert_name(0x100, 21, "[unknown]");
    symbols_free(symbols);
}
END_TEST

START_TEST(a_module_may_come_after_its_methods) {
    struct symbols *symbols = symbols_new(MIB);
    tell(symbols, RUNDOWN, 10, "Add", 0x100, 0x10, 0);
    ck_assert(!look_up(symbols, 0x100, 0).module_known);
    add_module(symbols, "/app/Shop.Web.dll");
    ck_assert(look_up(symbols, 0x100, 0).module_known);
    ck_assert_str_eq(look_up(symbols, 0x100, 0).module, "Shop.Web");
    symbols_free(symbols);
}
END_TEST

START_TEST(a_repeated_rundown_changes_nothing) {
    struct symbols *symbols = symbols_new(MIB);
    uint64_t generation = 0;
    size_t bytes = 0;
    for (int64_t time = 10; time <= 20; time += 10) {
        generation = symbols_generation(symbols);
        bytes = symbols_bytes(symbols);
        for (uint64_t i = 1; i <= 500; i++)
            tell(symbols, RUNDOWN, time, "Add", i * 0x10, 0x10, i % 2);
        add_module(symbols, "Shop.dll");
        symbols_rundown_complete(symbols, time - 1);
    }
    ck_assert_uint_eq(symbols_generation(symbols), generation);
    ck_assert_uint_eq(symbols_bytes(symbols), bytes);
    symbols_free(symbols);
}
END_TEST

START_TEST(a_rundown_mends_lost_events) {
    struct symbols *symbols = symbols_new(MIB);
    tell(symbols, LOAD, 10, "Replaced", 0x100, 0x20, DYNAMIC);
    tell(symbols, LOAD, 10, "Gone", 0x200, 0x20, DYNAMIC);
    tell(symbols, LOAD, 10, "Unlisted", 0x300, 0x20, 0);
    uint64_t reuses = symbols_reuse_generation(symbols);
    tell(symbols, RUNDOWN, 31, "Newer", 0x110, 0x20, DYNAMIC);
    add_module(symbols, "Shop.dll");
    symbols_rundown_complete(symbols, 30);
    ck_assert_uint_ne(symbols_reuse_generation(symbols), reuses);
    assert_name(0x110, 40, "Newer");
    assert_name(0x111, 20, "[stub]"); /* the rundown came later, and found other code there */
    assert_name(0x400, 20, "[stub]");
    assert_name(0x400, 40, "[stub]");
    assert_name(0x100, 40, "[unknown]");
    assert_name(0x200, 40, "[unknown]");
    assert_name(0x300, 40, "Shop.Cart.Unlisted");
    symbols_rundown_complete(symbols, 50); /* without the module this time */
    assert_name(0x300, 60, "[unknown]");
    symbols_free(symbols);
}
END_TEST

START_TEST(a_rundown_out_of_step_lends_no_name) {
    struct symbols *symbols = symbols_new(MIB);
    tell(symbols, LOAD, 30, "Later", 0x100, 0x10, DYNAMIC);
    tell(symbols, RUNDOWN, 20, "Earlier", 0x100, 0x10, DYNAMIC);
    assert_name(0x100, 40, "Later");

    tell(symbols, RUNDOWN, 30, "Later", 0x200, 0x10, DYNAMIC);
    tell(symbols, UNLOAD, 20, "Earlier", 0x200, 0x10, DYNAMIC);
    assert_name(0x200, 10, "[unknown]");
    assert_name(0x200, 40, "Later");

    tell(symbols, UNLOAD, 20, "NeverSeen", 0x300, 0x10, DYNAMIC);
    tell(symbols, RUNDOWN, 15, "NeverSeen", 0x300, 0x10, DYNAMIC);
    assert_name(0x300, 10, "NeverSeen");
    assert_name(0x300, 21, "[unknown]");
    symbols_free(symbols);
}
END_TEST

START_TEST(an_unloaded_module_keeps_its_name_and_the_exit_rundown_revives_it) {
    struct symbols *symbols = symbols_new(MIB);
    add_module(symbols, "First.dll");
    tell(symbols, LOAD, 10, "Add", 0x100, 0x10, 0);
    symbols_remove_module(symbols, &(struct runtime_module){.module_id = MODULE}, 20);
    add_module(symbols, "Second.dll");
    ck_assert_str_eq(look_up(symbols, 0x100, 15).module, "First");
    assert_name(0x100, 25, "[unknown]");
    tell(symbols, RUNDOWN, 30, "Add", 0x100, 0x10, 0);
    assert_name(0x100, 25, "Shop.Cart.Add");
    symbols_free(symbols);
}
END_TEST

START_TEST(at_the_limit_unloaded_methods_go_first) {
    struct symbols *symbols = symbols_new(64 * KIB);
    uint64_t count = 0;
    while (tell(symbols, LOAD, 10, "Add", (count + 1) * 0x10, 0x10, 0) == 0)
        count++;
    ck_assert_uint_gt(count, 500);
    ck_assert_uint_lt(symbols_bytes(symbols), 68 * KIB);
    ck_assert_uint_eq(symbols_methods_dropped(symbols), 1);
    for (uint64_t i = 1; i <= 20; i++)
        tell(symbols, UNLOAD, 20, "Add", i * 0x10, 0x10, 0);
    ck_assert_int_eq(tell(symbols, LOAD, 30, "New", 0x100000, 0x10, 0), 0);
    assert_name(0x10, 15, "[unknown]");
    assert_name(count * 0x10, 30, "Shop.Cart.Add");
    symbols_free(symbols);
}
END_TEST

START_TEST(churn_at_ever_new_addresses_needs_level_memory) {
    struct symbols *symbols = symbols_new(64 * MIB);
    for (uint64_t i = 1; i <= 100000; i++) {
        tell(symbols, LOAD, (int64_t)i, "Query", i * 0x10, 0x10, DYNAMIC);
        tell(symbols, UNLOAD, (int64_t)i, "Query", i * 0x10, 0x10, DYNAMIC);
    }
    ck_assert_uint_lt(symbols_bytes(symbols), 300 * KIB);
    symbols_free(symbols);
}
END_TEST

/* The model is an array that says which method owns each address. */
enum { SPACE = 8192, MODEL_STEPS = 20000 };

struct model {
    int owner[SPACE];
    struct {
        uint64_t address;
        uint32_t size;
    } methods[MODEL_STEPS + 1];
};

static void model_step(struct model *model, struct symbols *symbols, struct random *random, int step) {
    uint64_t address = random_below(random, SPACE - 8);
    uint32_t size = 1 + (uint32_t)random_below(random, 8);
    char name[16];
    bool only_unload = (step / 4000) % 2 == 1;
    for (uint64_t at = address; at < address + size; at++) {
        int old = model->owner[at];
        if (old == 0)
            continue;
        memset(&model->owner[model->methods[old].address], 0, model->methods[old].size * sizeof(int));
        snprintf(name, sizeof name, "%d", old);
        if (only_unload || random_below(random, 4) > 0) /* else the event is lost */
            tell(symbols, UNLOAD, 2L * step, name, model->methods[old].address, model->methods[old].size, DYNAMIC);
    }
    if (only_unload)
        return;
    model->methods[step].address = address;
    model->methods[step].size = size;
    for (uint64_t at = address; at < address + size; at++)
        model->owner[at] = step;
    snprintf(name, sizeof name, "%d", step);
    tell(symbols, step % 3 == 0 ? RUNDOWN : LOAD, 2L * step, name, address, size, DYNAMIC);
}

START_TEST(the_map_agrees_with_a_model) {
    static struct model model;
    struct symbols *symbols = symbols_new(64 * MIB);
    struct random random = {3};
    for (int step = 1; step <= MODEL_STEPS; step++) {
        model_step(&model, symbols, &random, step);
        for (uint64_t at = 0; step % 2000 == 0 && at < SPACE; at++) {
            char name[16];
            snprintf(name, sizeof name, "%d", model.owner[at]);
            const char *found = look_up(symbols, at, 2L * step + 1).name;
            if (strcmp(found, model.owner[at] != 0 ? name : "[unknown]") != 0)
                ck_abort_msg("step %d: %s in place of %s", step, found, name);
        }
    }
    symbols_free(symbols);
}
END_TEST

START_TEST(a_failed_allocation_costs_one_name) {
    bool failed = true;
    for (size_t nth = 1; failed; nth++) {
        fail_allocation(nth);
        struct symbols *symbols = symbols_new(MIB);
        uint64_t named = 0;
        uint64_t refused = 0;
        for (uint64_t i = 1; symbols != NULL && i <= 200; i++) {
            refused += tell(symbols, LOAD, 10, "Add", i * 0x10, 0x10, 0) == -ENOMEM;
            named += look_up(symbols, i * 0x10, 10).kind == SYMBOL_METHOD;
        }
        if (symbols != NULL)
            add_module(symbols, "Shop.dll");
        failed = allocation_failed();
        fail_allocation(0);
        if (symbols != NULL) {
            ck_assert_uint_le(refused, 1);
            ck_assert_uint_eq(named + refused, 200);
            ck_assert_uint_eq(symbols_methods_dropped(symbols), refused);
        }
        symbols_free(symbols);
    }
}
END_TEST

TEST_MAIN(a_method_names_its_range_while_it_is_loaded, a_module_may_come_after_its_methods,
          a_repeated_rundown_changes_nothing, a_rundown_mends_lost_events, a_rundown_out_of_step_lends_no_name,
          an_unloaded_module_keeps_its_name_and_the_exit_rundown_revives_it, at_the_limit_unloaded_methods_go_first,
          churn_at_ever_new_addresses_needs_level_memory, the_map_agrees_with_a_model,
          a_failed_allocation_costs_one_name)
