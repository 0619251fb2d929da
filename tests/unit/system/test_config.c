#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/config.h"
#include "tests/unit/unit.h"

static struct sw_config
parsed(const char *text)
{
    struct sw_config config;

    assert_true(sw_config_parse(&config, "f", text, strlen(text), NULL));
    return config;
}

static void
sizes_read_as_people_type_them(void **state)
{
    static const char *const same[] = {"10G",    "10g",    "10GB",    "10GiB",      " 10 gib ",
                                       "10240M", "10.0Gi", "10G\r\n", "10737418240"};
    static const char *const invalid[] = {"",    "G",     "-1G",  "1,5G", "1.5",  "1e3",
                                          "10X", "1.2.3", "0x10", "1|",   "10G/s"};
    uint64_t bytes = 0;

    for (size_t i = 0; i < SW_COUNT(same); i++) {
        assert_int_equal(sw_parse_size(same[i], &bytes), 0);
        assert_int_equal(bytes, 10 * SW_GIB);
    }
    for (size_t i = 0; i < SW_COUNT(invalid); i++)
        assert_int_equal(sw_parse_size(invalid[i], &bytes), -EINVAL);
    assert_int_equal(sw_parse_size("8192P", &bytes), -ERANGE);
    assert_int_equal(sw_parse_size("99999999999999999999999", &bytes), -ERANGE);
    assert_int_equal(bytes, 10 * SW_GIB);
    assert_int_equal(sw_parse_rate("1.5 MiB/s", &bytes), 0);
    assert_int_equal(bytes, 1536 * SW_KIB);
    assert_string_equal(sw_size_text(bytes).text, "1.5 MiB");
}

static void
clean_and_untidy_files_agree(void **state)
{
    static const char *const forms[] = {
        "\xef\xbb\xbf"
        "demotion-rate = 200M\r\nquiet-time = 90s\r\nredis = db:7000\r\n",
        "\n\n  Demotion_Rate=200 MiB/s\n\tQUIET-TIME = 1.5 min # why\nredis = \"db:7000\"",
        "; note\rdemotion-rate:\302\240200mb\rquiet-time = 90\rredis = 'db:7000'\r",
    };
    struct sw_config clean = parsed("demotion-rate = 200M\nquiet-time = 90s\nredis = db:7000\n");

    assert_int_equal(clean.demotion_bytes_per_second, 200 * SW_MIB);
    assert_int_equal(clean.tiering.quiet_ns, 90 * SW_SECOND_NS);
    assert_string_equal(clean.redis, "db:7000");
    for (size_t i = 0; i < SW_COUNT(forms); i++) {
        struct sw_config config = parsed(forms[i]);
        assert_memory_equal(&config, &clean, sizeof(config));
    }
}

static void
lustre_settings_read_as_typed(void **state)
{
    struct sw_config config = parsed("Recovery_Lustre_Patched = YES\r\n"
                                     "recovery-ost-timeout = Never\r\n"
                                     "recovery-lustre-mgs = ssh -l 'an admin' mgs1\r\n");

    assert_true(config.recovery_lustre_patched);
    assert_int_equal(config.recovery_ost_timeout_ns, 0);
    assert_string_equal(config.recovery_lustre_mgs, "ssh -l 'an admin' mgs1");
}

static void
mistakes_are_named_and_change_nothing(void **state)
{
    static const char *const cases[][2] = {
        {"\ndemotion-rat = 1M",
         "f:2: there is no key \"demotion-rat\"; the nearest is demotion-rate"},
        {"demoters = 33", "f:1: demoters is \"33\", but must be a number from 1 to 32"},
        {"demotion-rate = 200", "f:1: demotion-rate is \"200\", but must be a rate of at least 1M"},
        {"period = 1h\n\nperiod = 2h", "f:3: period was already set on line 1"},
        {"quiet-time 2s\nperiod = x", "f:1: expected KEY = VALUE"},
        {"version = 2", "f:1: version is \"2\""},
        {"[main]\nperiod = 1h", "f:2: the file has no sections"},
        {"cgroup = ../x", "f:1: cgroup is"},
        {"recovery-lustre-mgs = ssh 'mgs1", "f:1: recovery-lustre-mgs is"},
        {"recovery-lustre-patched = some", "f:1: recovery-lustre-patched is"},
        {"recovery-ost-timeout = 2 days", "f:1: recovery-ost-timeout is"},
        {"redis = db:70000", "f:1: redis is"},
        {"redis-tls-ca-file = /ca", "f: the redis-tls-* settings need redis-tls = yes"},
        {"redis-tls = yes\nredis-tls-key-file = /key", "f: redis-tls-key-file needs"},
        {"redis-tls = yes\nredis = /socket", "f: redis-tls needs redis to be HOST:PORT"},
    };
    struct sw_config config = parsed("demoters = 7");

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;

        assert_false(sw_config_parse(&config, "f", cases[i][0], strlen(cases[i][0]), &error));
        if (!g_str_has_prefix(error->message, cases[i][1]))
            fail_msg("got: %s", error->message);
        assert_int_equal(config.demoters, 7);
    }
}

static void
limits_are_enforced(void **state)
{
    g_autofree char *long_line = g_strnfill(SW_CONFIG_MAX_BYTES + 1, 'a');
    g_autoptr(GError) error = NULL;
    struct sw_config config;

    assert_false(sw_config_parse(&config, "f", long_line, 5000, &error));
    assert_non_null(strstr(error->message, "f:1: the line is longer"));
    assert_false(sw_config_parse(&config, "f", long_line, SW_CONFIG_MAX_BYTES + 1, NULL));
    assert_false(sw_config_parse(&config, "f", "\xff\xfep\0e\0", 6, NULL));
    long_line[0] = '#';
    assert_true(sw_config_parse(&config, "f", long_line, 5000, NULL));
}

static void
the_example_shows_the_defaults(void **state)
{
    g_autofree char *text = NULL;
    g_autoptr(GRegex) commented = g_regex_new("^#(?=[a-z])", G_REGEX_MULTILINE, 0, NULL);

    assert_true(g_file_get_contents(SOURCE_ROOT "/etc/spillway.conf", &text, NULL, NULL));
    g_autofree char *active = g_regex_replace(commented, text, -1, 0, "", 0, NULL);
    struct sw_config example = parsed(active);
    struct sw_config defaults = parsed("");
    assert_string_not_equal(active, text);
    assert_memory_equal(&example, &defaults, sizeof(example));
}

static void
the_generated_files_are_up_to_date(void **state)
{
    static const char *const files[][2] = {
        {"conf", SOURCE_ROOT "/etc/spillway.conf"},
        {"reference", SOURCE_ROOT "/docs/reference/settings.md"},
    };

    for (size_t i = 0; i < SW_COUNT(files); i++) {
        char *arguments[] = {BUILD_ROOT "/document-settings", (char *)files[i][0], NULL};
        g_autofree char *generated = NULL;
        g_autofree char *committed = NULL;

        assert_true(
            g_spawn_sync(NULL, arguments, NULL, 0, NULL, NULL, &generated, NULL, NULL, NULL));
        assert_true(g_file_get_contents(files[i][1], &committed, NULL, NULL));
        if (strcmp(generated, committed) != 0)
            fail_msg("%s is stale: run `scripts/build release update-settings`", files[i][1]);
    }
}

static void
any_text_becomes_one_printable_line(void **state)
{
    g_autofree char *shown = sw_printable("a b\n\xff\\\xc3\xa9\033");

    assert_string_equal(shown, "a b\\x0a\\xff\\x5c\xc3\xa9\\x1b");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_type_them),
        cmocka_unit_test(clean_and_untidy_files_agree),
        cmocka_unit_test(lustre_settings_read_as_typed),
        cmocka_unit_test(mistakes_are_named_and_change_nothing),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(the_example_shows_the_defaults),
        cmocka_unit_test(the_generated_files_are_up_to_date),
        cmocka_unit_test(any_text_becomes_one_printable_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
