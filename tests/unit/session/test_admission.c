#include "daemon/session/admission.h"
#include "tests/unit/support/suite.h"

static struct headroom with_memory(int64_t bytes) {
    const struct room plenty = {INT64_MAX, ""};
    return (struct headroom){true, plenty, plenty, {bytes, "a limit"}, plenty, 8 * MIB, .knows_code = true};
}

static int admit(enum session_role role, enum jitted_listing jitted, int major, const struct headroom *headroom,
                 struct admission *admission) {
    struct settings settings;
    settings_init(&settings, COMMAND_DAEMON);
    struct session_request request = {.rundown = {jitted, true, 64 * MIB, true}};
    return admit_session((struct session_spec){.role = role}, &request, &settings, major, headroom, admission,
                         &(struct error){0});
}

START_TEST(buffers_never_take_what_the_process_has_left) {
    for (int64_t free_mib = 0; free_mib < 300; free_mib++) {
        struct headroom headroom = with_memory(free_mib * (int64_t)MIB);
        headroom.code.bytes = 4 * MIB;
        struct admission main, rundown;
        if (admit(ROLE_MAIN, JITTED_NOT_LISTED, 8, &headroom, &main) == 0)
            ck_assert(main.buffer_bytes >= MIB && main.buffer_bytes <= (uint64_t)free_mib * MIB / 8);
        else
            ck_assert_int_lt(free_mib, 10);
        if (admit(ROLE_RUNDOWN, JITTED_IF_MAP_IS_CLEAR, 8, &headroom, &rundown) == 0)
            ck_assert_uint_le(rundown.buffer_bytes + 22 * MIB, (uint64_t)free_mib * MIB / 2);
        else
            ck_assert_int_lt(free_mib, 100);
    }
}
END_TEST

START_TEST(il_maps_are_listed_only_with_room_that_names_do_not_need) {
    bool has_listed = false, has_left_out = false;
    for (int64_t free_mib = 0; free_mib < 400; free_mib++) {
        struct headroom headroom = with_memory(free_mib * (int64_t)MIB);
        headroom.code.bytes = 4 * MIB;
        struct admission rundown;
        if (admit(ROLE_RUNDOWN, JITTED_IF_MAP_IS_CLEAR, 9, &headroom, &rundown) < 0)
            continue;
        if (rundown.has_il_maps)
            ck_assert_uint_le(rundown.buffer_bytes + 22 * MIB, (uint64_t)free_mib * MIB / 2);
        has_listed |= rundown.has_il_maps;
        has_left_out |= !rundown.has_il_maps;
    }
    ck_assert(has_listed && has_left_out);
    struct headroom plenty = with_memory(INT64_MAX);
    struct admission rundown;
    ck_assert_int_eq(admit(ROLE_RUNDOWN, JITTED_NOT_LISTED, 10, &plenty, &rundown), 0);
    ck_assert(!rundown.has_il_maps);
    struct headroom little = with_memory(20 * MIB);
    struct admission main;
    ck_assert(admit(ROLE_MAIN, JITTED_NOT_LISTED, 9, &plenty, &main) == 0 && main.has_il_maps);
    ck_assert(admit(ROLE_MAIN, JITTED_NOT_LISTED, 9, &little, &main) == 0 && !main.has_il_maps);
    ck_assert(admit(ROLE_MAIN, JITTED_NOT_LISTED, 10, &little, &main) == 0 && main.has_il_maps);
}
END_TEST

START_TEST(compiled_methods_are_listed_only_where_nothing_collectible_can_be) {
    struct headroom clear = with_memory(INT64_MAX), warning = clear, blind = {0};
    warning.code.has_collectible = true;
    const struct {
        const struct headroom *headroom;
        enum jitted_listing asked;
        bool lists;
    } cases[] = {
        {&clear, JITTED_IF_MAP_IS_CLEAR, true},    {&clear, JITTED_NOT_LISTED, false},
        {&warning, JITTED_IF_MAP_IS_CLEAR, false}, {&warning, JITTED_UNLESS_MAP_WARNS, false},
        {&warning, JITTED_AT_ANY_RISK, true},      {&blind, JITTED_IF_MAP_IS_CLEAR, false},
        {&blind, JITTED_UNLESS_MAP_WARNS, true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct admission admission;
        ck_assert_int_eq(admit(ROLE_RUNDOWN, cases[i].asked, 10, cases[i].headroom, &admission), 0);
        ck_assert_int_eq(admission.lists_jitted, cases[i].lists);
        /* .NET 8 lists all or nothing. */
        ck_assert_int_eq(admit(ROLE_RUNDOWN, cases[i].asked, 8, cases[i].headroom, &admission),
                         cases[i].lists ? 0 : -ECANCELED);
    }
}
END_TEST

TEST_MAIN(il_maps_are_listed_only_with_room_that_names_do_not_need, buffers_never_take_what_the_process_has_left,
          compiled_methods_are_listed_only_where_nothing_collectible_can_be)
