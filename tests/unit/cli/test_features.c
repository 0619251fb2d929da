/* What enable, disable and doctor decide from a volume's description, without asking a server. */
#include "cli/commands.h"
#include "cli/feature.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#define OPTION(key, value) "<option><name>" key "</name><value>" value "</value></option>"
#define TIER OPTION(TIER_OPTION, "posix")
#define BUFFER TIER OPTION(SCHEDULER_OPTION, "io-threads")
#define RESILIENCE OPTION(RESILIENCE_OPTION, "changelog")
#define LAYOUT OPTION(LAYOUT_OPTION, "bitrot-stub")
#define RECOVERY OPTION(RECOVERY_OPTION, "on")
#define REPLICATED "<replicaCount>2</replicaCount>"

typedef struct invocation invocation_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(invocation_t, invocation_clear)

/* Four bricks on four hosts. */
static struct volume *
make_volume(const char *type, const char *options)
{
    g_autoptr(GString) xml = g_string_new("<cliOutput><volInfo><volumes><volume><name>v</name>");

    g_string_append_printf(xml, "%s<options>%s</options><bricks>", type, options);
    for (int i = 0; i < 4; i++)
        g_string_append_printf(xml, "<brick><name>h%d:/b</name><hostUuid>%d</hostUuid></brick>", i,
                               i);
    g_string_append(xml, "</bricks></volume></volumes></volInfo></cliOutput>");
    return volume_parse(xml->str, "v", NULL);
}

static struct invocation
parse(const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    g_autofree char **argv = g_memdup2(words, (g_strv_length(words) + 1) * sizeof(*words));
    const struct command *command = commands;
    struct invocation call = {0};

    while (strcmp(command->name, words[0]) != 0)
        command++;
    assert_true(invocation_parse(command, (int)g_strv_length(words), argv, &call, NULL));
    return call;
}

static const struct feature *
feature_named(const char *name)
{
    const struct feature *feature = features;

    while (strcmp(feature->name, name) != 0)
        feature++;
    return feature;
}

static void
assert_features(feature_set set, const char *expected)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (const struct feature *feature = NULL; (feature = feature_next(set, feature));)
        g_string_append_printf(names, "%s%s", names->len ? " " : "", feature->name);
    assert_string_equal(names->str, expected);
}

static void
enable_selects_the_named_features_or_else_those_on_the_bricks(void **state)
{
    static const char *const cases[][3] = {
        {"enable", "", "buffer"},
        {"enable", RECOVERY, "buffer"},
        {"enable", RESILIENCE LAYOUT, "resilience layout"},
        {"enable --take-over --profile checkpoint", LAYOUT, "layout"},
        {"enable --recovery", BUFFER, "recovery"},
        {"enable --bound 50%", BUFFER, "resilience"},
        {"enable --layout-mode manual --pfs /p", RESILIENCE, "buffer layout"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_auto(invocation_t) call = parse(cases[i][0]);
        g_autoptr(volume_t) volume = make_volume("", cases[i][1]);

        assert_features(features_to_enable(&call, volume), cases[i][2]);
    }
}

static void
disable_selects_the_named_features_or_else_all(void **state)
{
    static const char *const cases[][4] = {
        {"disable --recall", BUFFER LAYOUT RECOVERY, "buffer layout recovery", ""},
        {"disable --layout", BUFFER LAYOUT, "layout", ""},
        {"disable --layout --resilience", RESILIENCE, "", "volume v has no partial replicas"},
        {"disable --recovery", BUFFER OPTION(RECOVERY_OPTION, "off"), "",
         "volume v has no recovery"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_auto(invocation_t) call = parse(cases[i][0]);
        g_autoptr(volume_t) volume = make_volume("", cases[i][1]);
        g_autoptr(GError) error = NULL;

        assert_features(features_to_disable(&call, volume, &error), cases[i][2]);
        assert_string_equal(error ? error->message : "", cases[i][3]);
    }
}

static void
only_a_missing_translator_needs_a_restart(void **state)
{
    g_autoptr(volume_t) whole = make_volume("", BUFFER);
    g_autoptr(volume_t) unscheduled = make_volume("", TIER);
    feature_set buffer = FEATURE_BIT(feature_named("buffer"));

    assert_false(features_need_restart(buffer | FEATURE_BIT(feature_named("recovery")), whole));
    assert_true(features_need_restart(buffer | FEATURE_BIT(feature_named("layout")), whole));
    assert_true(features_need_restart(buffer, unscheduled));
}

/* The planned options in order, with ? for an epoch and without what was found; or the error. */
static void
assert_plan(const char *line, const char *type, const char *options, const char *expected)
{
    g_auto(invocation_t) call = parse(line);
    g_autoptr(volume_t) volume = make_volume(type, options);
    g_autoptr(GString) found = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    const json_t *value;
    const char *key;

    (void)feature_plan(feature_next(features_to_enable(&call, volume), NULL), &call, volume,
                       &error);
    json_object_foreach (volume->planned, key, value)
        if (!g_str_has_suffix(key, ".found"))
            g_string_append_printf(found, "%s=%s ", strrchr(key, '.') + 1,
                                   g_str_has_suffix(key, ".epoch") ? "?"
                                                                   : json_string_value(value));
    assert_string_equal(error ? error->message : g_strchomp(found->str), expected);
    assert_int_equal(call.misused, g_str_has_prefix(expected, "--"));
}

static void
only_options_that_differ_are_planned(void **state)
{
    assert_plan(
        "enable --pfs /", "", OPTION("performance.lazy-open", "Disable"),
        "reserve=0 flush-behind=off open-behind=off cache-invalidation=on bricks=4 pfs=/ epoch=?");
    assert_plan("enable --recovery", "", "", "");
    assert_plan("enable --recovery", "", OPTION("features.shard", "on"), "aggregate-size=0");
    assert_plan("enable --layout-budget 2M --layout-mode Manual", "",
                LAYOUT OPTION(LAYOUT_OPTION ".automatic", "off"), "budget=2097152");
}

static void
an_activation_begins_only_when_the_translator_is_loaded(void **state)
{
#define REQUIRED OPTION("performance.flush-behind", "off") OPTION("performance.lazy-open", "off")
#define CONFIGURED OPTION(TIER_OPTION ".pfs", "/") OPTION(TIER_OPTION ".bricks", "3")
#define FOR_OPENS                                                                                  \
    OPTION("performance.open-behind", "off") OPTION("performance.cache-invalidation", "on")
#define IN_USE OPTION("storage.reserve", "0") REQUIRED FOR_OPENS CONFIGURED
    assert_plan("enable", "", IN_USE, "bricks=4 epoch=?");
    assert_plan("enable", "", IN_USE BUFFER, "bricks=4");
    assert_plan("enable --layout", "", "", "epoch=?");
    assert_plan("enable --layout", "", LAYOUT, "");
}

static void
resilience_completes_its_options_from_the_volume(void **state)
{
    assert_plan("enable --resilience", REPLICATED, "", "domains=host code=4,3 bound=67");
    assert_plan("enable --code RS(3,2) --mtbf 2h", REPLICATED, OPTION(DECODE_OPTION, "on"),
                "code=3,2 mtbf=7200s domains=host bound=60 decode=off");
    assert_plan("enable --resilience", REPLICATED,
                OPTION(RESILIENCE_OPTION ".code", "3,2") OPTION(RESILIENCE_OPTION ".bound", "55"),
                "domains=host");
}

static void
a_bad_value_is_refused_with_what_is_expected(void **state)
{
    assert_plan("enable --repair soon", REPLICATED, "",
                "--repair is \"soon\", but must be lazy or eager");
    assert_plan("enable --layout-unused-after 11y", "", "",
                "--layout-unused-after is \"11y\", but must be a time from 1s to 10y");
    assert_plan("enable --pfs /dev", "", BUFFER OPTION(TIER_OPTION ".pfs", "/"),
                "the volume already uses the PFS at /: disable it first");
}

static void
doctor_names_each_fault_once(void **state)
{
    /* The features, the volume's type, its options, and the start of the only problem. */
    static const char *const cases[][4] = {
        {"layout resilience", REPLICATED, "", NULL},
        {"layout resilience", REPLICATED, OPTION("features.quota", "on"),
         "set features.quota to off"},
        {"resilience", REPLICATED, OPTION("feature.simple-quota-pass-through", "false"),
         "set feature.simple-quota-pass-through to on"},
        {"layout resilience", REPLICATED "<snapshotCount>1</snapshotCount>", "",
         "volume v has snapshots"},
        {"layout resilience", "<disperseCount>4</disperseCount>", "", "volume v is dispersed"},
        {"layout resilience", "", "", "resilience needs a replicated volume"},
        {"layout", REPLICATED "<arbiterCount>1</arbiterCount>", "", "volume v has an arbiter"},
        {"recovery", REPLICATED, "", "volume v has redundancy of its own"},
        {"resilience", REPLICATED, OPTION("features.ctime", "off"), "set features.ctime to on"},
        {"resilience", REPLICATED, OPTION(RESILIENCE_OPTION ".repair", "soon"),
         RESILIENCE_OPTION ".repair is not valid"},
        {"resilience", REPLICATED,
         OPTION(RESILIENCE_OPTION ".code", "3,2") OPTION(RESILIENCE_OPTION ".bound", "70"),
         "RS(3,2) cannot hold a bound of 70%"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_auto(GStrv) names = g_strsplit(cases[i][0], " ", -1);
        g_autoptr(volume_t) volume = make_volume(cases[i][1], cases[i][2]);
        g_autoptr(json_t) problems = json_array();

        for (char **name = names; *name; name++)
            feature_check(feature_named(*name), NULL, volume, false, problems);
        assert_int_equal(json_array_size(problems), cases[i][3] != NULL);
        if (cases[i][3])
            assert_true(
                g_str_has_prefix(json_string_value(json_array_get(problems, 0)), cases[i][3]));
    }
}

static void
the_volume_in_use_is_chosen_when_none_is_named(void **state)
{
#define VOLUME(name, options) "<volume><name>" name "</name><options>" options "</options></volume>"
#define VOLUMES(list) "<cliOutput><volInfo><volumes>" list "</volumes></volInfo></cliOutput>"
    static const char *const cases[][2] = {
        {VOLUMES(VOLUME("a", "") VOLUME("b", "") VOLUME("c", RECOVERY)), "c"},
        {VOLUMES(VOLUME("a", OPTION(TIER_OPTION ".pfs", "/")) VOLUME("b", "")), "a"},
        {VOLUMES(VOLUME("a", LAYOUT) VOLUME("b", BUFFER) VOLUME("c", "")),
         "there are several volumes: name one with --volume"},
        {"not XML", "glusterd knows no volume: see `gluster volume list`"},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(volume_t) volume = volume_parse(cases[i][0], NULL, &error);

        assert_string_equal(volume ? volume->name : error->message, cases[i][1]);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(enable_selects_the_named_features_or_else_those_on_the_bricks),
        cmocka_unit_test(disable_selects_the_named_features_or_else_all),
        cmocka_unit_test(only_a_missing_translator_needs_a_restart),
        cmocka_unit_test(only_options_that_differ_are_planned),
        cmocka_unit_test(an_activation_begins_only_when_the_translator_is_loaded),
        cmocka_unit_test(resilience_completes_its_options_from_the_volume),
        cmocka_unit_test(a_bad_value_is_refused_with_what_is_expected),
        cmocka_unit_test(doctor_names_each_fault_once),
        cmocka_unit_test(the_volume_in_use_is_chosen_when_none_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
