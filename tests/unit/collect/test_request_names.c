#include "base/macros.h"
#include "base/random.h"
#include "daemon/collect/exception_messages.h"
#include "daemon/collect/request_names.h"
#include "daemon/collect/route_template.h"
#include "tests/unit/support/suite.h"

#include <stdio.h>
#include <string.h>

START_TEST(templates_come_back_from_their_values) {
    static const struct {
        const char *path, *values, *template;
        bool is_sure;
    } cases[] = {
        {"/orders/7/", "[id, 7]", "/orders/{id}", true},
        {"/a/1/b/1", "[x, 1],[y, 1]", "/a/{x}/b/{y}", true},
        {"/users/users", "[name, users]", "/users/{name}", true},
        {"/v1/items/1", "[id, 1]", "/v1/items/{id}", true},
        {"/u/J%C3%BCrgen%20K%2Fx", "[who, J\xc3\xbcrgen K%2Fx]", "/u/{who}", true},
        {"/files/a/b/", "[path, a/b/]", "/files/{*path}", true},
        {"/img/cat.png", "[ext, png],[name, cat]", "/img/{name}.{ext}", true},
        {"/v2/x", "[version, 2]", "/v{version}/x", true},
        {"/Home/Show/3", "[controller, Home],[action, Show],[id, 3]", "/Home/Show/{id}", true},
        {"/list", "[page, 1]", "/list", false},
        {"/a/x],[y, z", "[id, x],[y, z]", "/a/x],[y, z", false},
        {"/a/b", "garbage", "/a/b", false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char path[ROUTE_PATH_SIZE], values[128];
        snprintf(path, sizeof path, "%s", cases[i].path);
        snprintf(values, sizeof values, "%s", cases[i].values);
        route_path_normalize(path);
        ck_assert_int_eq(route_template_recover(path, values), cases[i].is_sure);
        ck_assert_str_eq(path, cases[i].template);
    }
}
END_TEST

static const char *guess(struct request_names *names, const char *path) {
    return request_name_text(names, request_name_guess(names, "GET", path, true));
}

START_TEST(a_guess_prefers_a_known_template_and_folds_what_varies) {
    struct request_names names = {0};
    ck_assert_uint_eq(request_name_of_template(&names, "GET", "/users/{name}"),
                      request_name_of_template(&names, "GET", "/USERS/{name}"));
    (void)request_name_of_template(&names, "GET", "/users/me");
    ck_assert_str_eq(guess(&names, "/users/alice"), "GET /users/{name}");
    ck_assert_str_eq(guess(&names, "/users/me"), "GET /users/me");
    ck_assert_uint_eq(request_name_guess(&names, "GET", "/orders/12345", false), REQUEST_KEY_NONE);
    ck_assert_str_eq(guess(&names, "/orders/12345"), "GET /orders/{id}");
    ck_assert_str_eq(guess(&names, "/"), "GET /");
    ck_assert_str_eq(guess(&names, "/tags/zebra/posts"), "GET /tags/*");
    ck_assert_str_eq(guess(&names, "/API/v2/orders/12345/alice"), "GET /API/v2/orders/{id}/*");
    ck_assert_str_eq(guess(&names, "/12345/carts/{alice}"), "GET /{id}/carts/*");
    ck_assert_str_eq(guess(&names, "/invoice-of-alice.pdf"), "GET /*");
    ck_assert_str_eq(request_name_text(&names, request_name_of_host(&names, "a\tb", 443)), "a?b");
    ck_assert_str_eq(request_method("hunter2"), "OTHER");
    request_names_free(&names);
}
END_TEST

static void fill(struct random *random, char *text, size_t size) {
    static const char letters[] = "///abcd12%{*}[], \t\xc3";
    size_t length = (size_t)(random_fraction(random) * (double)(size - 1));
    for (size_t i = 0; i < length; i++)
        text[i] = letters[(size_t)(random_fraction(random) * (sizeof letters - 1))];
    text[length] = '\0';
}

START_TEST(any_text_gives_a_bounded_number_of_clean_names) {
    struct random random = {7};
    struct request_names names = {0};
    for (int i = 0; i < 5000; i++) {
        char path[ROUTE_PATH_SIZE], value[4], values[ROUTE_PATH_SIZE];
        fill(&random, path, i % 8 == 0 ? sizeof path : 24);
        fill(&random, value, sizeof value);
        snprintf(values, sizeof values, "[%0*d, %s]", i % 900, 0, value);
        route_path_normalize(path);
        (void)route_template_recover(path, values);
        const uint32_t keys[] = {request_name_guess(&names, "GET", path, true),
                                 request_name_of_template(&names, "GET", path), request_name_of_host(&names, path, 80)};
        for (size_t k = 0; k < ARRAY_LENGTH(keys); k++) {
            ck_assert(keys[k] != REQUEST_KEY_NONE && keys[k] < REQUEST_KEY_LIMIT);
            ck_assert(strchr(request_name_text(&names, keys[k]), '\t') == NULL);
            ck_assert_int_eq(request_name_is_outbound(&names, keys[k]), k == 2);
        }
    }
    ck_assert_uint_eq(request_name_of_host(&names, "one.more", 80), REQUEST_KEY_OTHER_HOSTS);
    request_names_free(&names);
}
END_TEST

static void check_message(struct exception_messages *messages, const char *type, const char *text, const char *kept) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", text);
    exception_messages_admit(messages, type, message);
    ck_assert_str_eq(message, kept);
}

START_TEST(messages_lose_their_numbers_and_then_their_text) {
    struct exception_messages messages = {0};
    char text[] = "order '?' is gone";
    for (text[7] = '0'; text[7] < '0' + MESSAGES_EXACT; text[7]++)
        check_message(&messages, "A", text, text);
    check_message(&messages, "A", "order 'x-77' is gone\nat a line", "order '{n}' is gone");
    for (text[7] = 'a'; text[7] < 'a' + MESSAGES_PER_TYPE - MESSAGES_EXACT - 1; text[7]++)
        check_message(&messages, "A", text, text);
    check_message(&messages, "A", "news", MESSAGE_OTHER);
    check_message(&messages, "A", "order '0' is gone", "order '0' is gone");
    check_message(&messages, "B", "news\t1", "news?1");
    exception_messages_free(&messages);
}
END_TEST

TEST_MAIN(templates_come_back_from_their_values, a_guess_prefers_a_known_template_and_folds_what_varies,
          any_text_gives_a_bounded_number_of_clean_names, messages_lose_their_numbers_and_then_their_text)
