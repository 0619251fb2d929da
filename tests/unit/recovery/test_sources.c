#include "lib/common/io.h"
#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/session.h"
#include "lib/recovery/source/uri.h"
#include "tests/unit/unit.h"

#include <string.h>

static void
names_are_stored_in_one_form(void **state)
{
    static const char *const cases[][2] = {
        {"/a/../b c/%41", "file:///b%20c/%2541"},
        {"FILE://localhost/a/./b", "file:///a/b"},
        {"HTTPS://example.org/a/../b c#part", "https://example.org/b%20c"},
        {"sftp://alice@host:2222/~/f", "sftp://alice@host:2222/~/f"},
        {"http://host/f?version=2", "http://host/f?version=2"},
        {"gsiftp://host/\xc3\xa9", "gsiftp://host/%C3%A9"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autofree char *uri = sw_uri_normalize(cases[i][0], NULL);
        assert_non_null(uri);
        assert_int_equal(g_ascii_strcasecmp(uri, cases[i][1]), 0);
    }
}

static void
any_path_survives_as_a_uri(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 2000; round++) {
        char path[16] = "/x";

        fill(random, (unsigned char *)path + 2, 12);
        g_strdelimit(path + 1, "/", '%');
        g_autofree char *uri = sw_uri_normalize(path, NULL);
        g_autofree char *again = sw_uri_local_path(uri);
        assert_true(g_str_is_ascii(uri));
        assert_string_equal(again, path);
    }
}

static void
secrets_are_refused_and_not_repeated(void **state)
{
    static const char *const uris[] = {"https://alice:hush@host/f",
                                       "ftp://:hush@host/f",
                                       "https://host/f?a=1&X-Amz-Signature=hush",
                                       "https://host/f?sig=hush",
                                       "http://[hush/f",
                                       "http://hush%a4/f"};

    for (size_t i = 0; i < SW_COUNT(uris); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(sw_uri_normalize(uris[i], &error));
        assert_null(strstr(error->message, "hush"));
    }
}

static void
rules_allow_what_they_name_and_nothing_beside_it(void **state)
{
    static const char text[] =
        "\xef\xbb\xbf# sources\r\n\r\n  /nowhere/data/ \r\n'/nowhere/a b'\r\n"
        "HTTPS://*.Example.ORG/pub\r\nhttp://host:80\r\nftp://host:*\r\n"
        "gsiftp://dtn /bin/range";
    static const char *const allowed[] = {
        "file:///nowhere/data/f", "file:///nowhere/a%20b/f", "https://a.b.example.org:443/pub/f",
        "http://alice@HOST/f",    "ftp://host:2121/f",       "gsiftp://dtn/f"};
    static const char *const refused[] = {
        "file:///nowhere/database",          "file:///nowhere/data/../f",
        "file:///nowhere/data/%2e%2e/f",     "file://other/nowhere/data/f",
        "https://badexample.org/pub/f",      "https://a.example.org.test/pub/f",
        "https://a.example.org@other/pub/f", "https://other/.example.org/pub/f",
        "https://a.example.org/public",      "https://a.example.org/pub/%2e%2e/f",
        "https://a.example.org/pub/..;/f",   "https://a.example.org:8443/pub/f",
        "http://a.example.org/pub/f",        "http://host:81/f"};
    g_autoptr(GArray) rules = sw_rules_parse("f", text, strlen(text), NULL);

    assert_non_null(rules);
    for (size_t i = 0; i < SW_COUNT(allowed); i++)
        assert_non_null(sw_rules_match(rules, allowed[i]));
    for (size_t i = 0; i < SW_COUNT(refused); i++)
        assert_null(sw_rules_match(rules, refused[i]));
    assert_string_equal(sw_rules_match(rules, "gsiftp://dtn/f")->command, "/bin/range");
}

static void
a_bad_rule_is_named_by_its_line(void **state)
{
    static const char *const cases[][2] = {{"/a\nexample.org", "f:2: expected a directory"},
                                           {"gsiftp://dtn", "f:1: gsiftp needs a command"},
                                           {"/a b", "f:1: only the absolute path"},
                                           {"/data/*", "f:1: expected a directory"},
                                           {"\n\n\"/a", "f:3: a quotation"}};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(sw_rules_parse("f", cases[i][0], strlen(cases[i][0]), &error));
        assert_true(g_str_has_prefix(error->message, cases[i][1]));
    }
}

static void
a_record_reads_back_and_no_part_of_it_does(void **state)
{
    static const char text[] =
        "1 "
        "{\"size\":5,\"sums\":\"ff00000000000000000000000000000000000000000000000000000000000001\","
        "\"mirrors\":[{\"uri\":\"file:///a\",\"validator\":\"7.0\"},"
        "{\"uri\":\"http://h/a\",\"validator\":\"\"}],\"credentials\":\"/c\"}";
    g_auto(sw_source_t) source = {0};

    assert_true(sw_source_parse(text, &source, NULL));
    assert_true(source.size == 5 && source.mirror_count == 2 && source.sums.bytes[31] == 1);
    g_autofree char *again = sw_source_format(&source, NULL);
    assert_string_equal(again, text);
    for (size_t length = 0; length < strlen(text); length++) {
        g_autofree char *cut = g_strndup(text, length);
        g_auto(sw_source_t) part = {0};
        assert_false(sw_source_parse(cut, &part, NULL));
    }
}

/* The first mirror refuses, and the second is busy twice. */
static bool
attempt(size_t mirror, void *tried, GError **error)
{
    g_string_append_c(tried, (char)('0' + mirror));
    return ((GString *)tried)->len == 4 ||
           sw_source_fail(error, mirror == 0 ? SW_SOURCE_REFUSED : SW_SOURCE_BUSY, "no");
}

static void
only_a_busy_mirror_is_tried_again(void **state)
{
    const struct sw_source source = {.mirror_count = 2, .mirrors = {{"a"}, {"b"}}};
    g_autoptr(GString) tried = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    size_t mirror = 0;

    assert_true(sw_source_try_mirrors(&source, &mirror, SW_DAY_NS, attempt, tried, NULL));
    assert_string_equal(tried->str, "0111");
    assert_false(sw_source_try_mirrors(&source, &mirror, 0, attempt, tried, &error));
    assert_string_equal(error->message, "b: no; a: no");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_stored_in_one_form),
        cmocka_unit_test(any_path_survives_as_a_uri),
        cmocka_unit_test(secrets_are_refused_and_not_repeated),
        cmocka_unit_test(rules_allow_what_they_name_and_nothing_beside_it),
        cmocka_unit_test(a_bad_rule_is_named_by_its_line),
        cmocka_unit_test(a_record_reads_back_and_no_part_of_it_does),
        cmocka_unit_test(only_a_busy_mirror_is_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
