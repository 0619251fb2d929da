#include "cli/resilience/feature.h"

#include "cli/checks.h"
#include "lib/common/units.h"
#include "lib/resilience/failure_domains.h"
#include "lib/resilience/membership.h"

#define WIDEST_DEFAULT 8 /* a degraded read needs k shards, so wider is for the admin to choose */
#define DEFAULT_BOUND_SHARE 0.9 /* of the code's efficiency */

enum {
    CODE,
    BOUND,
    DOMAINS,
    COLD_AFTER,
    REPAIR,
    MTBF
};

static const char *const names[RESILIENCE_SETTINGS] = {"code",       "bound",  "domains",
                                                       "cold-after", "repair", "mtbf"};

static const struct setting needs[] = {
    {"features.ctime", "on", "on", "coding would change files' times"},
    {"storage.gfid2path", "on", "on", "files would not get their directories' classes"},
    {"cluster.ensure-durability", "on", "on", "a restarted brick could miss writes unnoticed"},
    {NULL},
};

void
resilience_setup_clear(struct resilience_setup *setup)
{
    for (size_t i = 0; i < RESILIENCE_SETTINGS; i++)
        g_free(setup->values[i]);
}

bool
resilience_is_asked(const struct invocation *call)
{
    bool asked = option_flag(call, "resilience");

    for (size_t i = 0; i < RESILIENCE_SETTINGS; i++)
        asked = asked || option_text(call, names[i]);
    return asked;
}

static const char *
stored(const struct volume *volume, size_t setting)
{
    g_autofree char *key = g_strconcat(RESILIENCE_OPTION ".", names[setting], NULL);

    return volume_option(volume, key);
}

static struct sw_site *
sites_of(const struct volume *volume, const char *domains)
{
    struct sw_site *sites = g_new0(struct sw_site, volume->bricks->len);

    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = &g_array_index(volume->bricks, struct volume_brick, i);
        sites[i] = (struct sw_site){brick->host, brick->path, .may_keep = true};
    }
    sw_sites_locate(sites, volume->bricks->len, domains);
    return sites;
}

/* It can lose as many bricks as the replicas can. If none suits, the narrowest is refused later. */
static struct sw_code
default_code(const struct volume *volume, const char *domains)
{
    g_autofree struct sw_site *sites = sites_of(volume, domains);
    uint8_t parity = (uint8_t)CLAMP(volume->replicas - 1, 1, WIDEST_DEFAULT - 2);
    struct sw_code code = {WIDEST_DEFAULT, WIDEST_DEFAULT - parity};
    char reason[SW_REASON_SIZE];

    while (code.k > 2 && !sw_code_suits(sites, volume->bricks->len, volume->replicas, code, reason))
        code = (struct sw_code){code.n - 1, code.k - 1};
    return code;
}

static uint64_t
best_percent(struct sw_code code)
{
    return code.n ? 100 * SW_CODING_CHUNK_BYTES / sw_stripe_cost(code, SW_CODING_CHUNK_BYTES) : 99;
}

static char *
without_spaces(const char *text)
{
    g_auto(GStrv) parts = g_strsplit_set(text, " \t\r\n", -1);

    return g_strjoinv("", parts);
}

/* A volfile takes no spaces or brackets, so each value is written anew. NULL if it is not valid. */
static char *
plain_value(size_t setting, const char *text)
{
    g_autofree char *bare = without_spaces(text);
    struct sw_code code;
    uint64_t number;

    switch (setting) {
    case CODE:
        if (sw_code_parse(text, &code) < 0)
            return NULL;
        return code.n ? g_strdup_printf("%u,%u", code.n, code.k) : g_strdup("never");
    case BOUND:
        return sw_parse_percent(text, &number) == 0 && number < 100
                   ? g_strdup_printf("%u", (unsigned)number)
                   : NULL;
    case DOMAINS:
        return sw_domains_are_valid(bare) && strlen(bare) <= SW_MAX_DOMAINS_TEXT
                   ? g_steal_pointer(&bare)
                   : NULL;
    case REPAIR:
        return g_ascii_strcasecmp(bare, "lazy") == 0 || g_ascii_strcasecmp(bare, "eager") == 0
                   ? g_ascii_strdown(bare, -1)
                   : NULL;
    default:
        return sw_parse_duration(text, &number) == 0 && number >= SW_SECOND_NS &&
                       number <= SW_LONGEST_SETTING_NS
                   ? g_strdup_printf("%" G_GUINT64_FORMAT "s", number / SW_SECOND_NS)
                   : NULL;
    }
}

bool
resilience_prepare(struct invocation *call, const struct volume *volume,
                   struct resilience_setup *setup, GError **error)
{
    static const char *const expected[RESILIENCE_SETTINGS] = {
        SW_CODE_EXPECTED,
        "a percentage below 100",
        (SW_DOMAINS_EXPECTED ", of at most 4000 bytes"),
        "a time from 1s to 10y",
        "lazy or eager",
        "a time from 1s to 10y"};
    struct sw_code code = {0};

    for (size_t i = 0; i < RESILIENCE_SETTINGS; i++) {
        const char *given = option_text(call, names[i]);
        g_autofree char *shown = given ? sw_printable(given) : NULL;

        if (given || stored(volume, i))
            setup->values[i] = plain_value(i, given ? given : stored(volume, i));
        call->misused = given && !setup->values[i];
        if (call->misused)
            return sw_fail(error, "--%s is \"%s\", but must be %s", names[i], shown, expected[i]);
    }
    if (!setup->values[DOMAINS])
        setup->values[DOMAINS] = g_strdup("host");
    if (!setup->values[CODE])
        setup->values[CODE] =
            plain_value(CODE, sw_code_text(default_code(volume, setup->values[DOMAINS])).text);
    (void)sw_code_parse(setup->values[CODE], &code);
    if (!setup->values[BOUND])
        setup->values[BOUND] =
            g_strdup_printf("%d", code.n ? (int)(100 * DEFAULT_BOUND_SHARE * code.k / code.n) : 0);
    return true;
}

bool
resilience_configure(const struct volume *volume, const struct resilience_setup *setup,
                     GError **error)
{
    for (size_t i = 0; i < RESILIENCE_SETTINGS; i++) {
        g_autofree char *key = g_strconcat(RESILIENCE_OPTION ".", names[i], NULL);

        if (setup->values[i] && g_strcmp0(setup->values[i], stored(volume, i)) != 0 &&
            !volume_run(volume, "set", key, setup->values[i], error))
            return false;
    }
    return apply_settings(volume, needs, error) &&
           (!volume_option(volume, DECODE_OPTION) ||
            volume_run(volume, "set", DECODE_OPTION, "off", error));
}

static void
check_layout(const struct volume *volume, const char *domains, struct sw_code code,
             json_t *problems)
{
    g_autofree struct sw_site *sites = sites_of(volume, domains);
    char reason[SW_MAX_DOMAINS_TEXT + 1];

    if (!sw_domains_are_known(domains, sites, volume->bricks->len, reason, sizeof(reason)))
        json_array_append_new(
            problems,
            json_sprintf("--domains names %s, which is no host or brick of the volume", reason));
    for (guint i = 0; i < volume->bricks->len; i += volume->replicas) {
        g_autofree char *path = sw_printable(sites[i].path);

        if (!sw_sites_are_apart(&sites[i], volume->replicas))
            json_array_append_new(
                problems,
                json_sprintf("%s:%s and all its replicas are in one failure domain: move one, or "
                             "say with --domains what fails together",
                             sites[i].host, path));
    }
    if (!sw_code_suits(sites, volume->bricks->len, volume->replicas, code, reason))
        json_array_append_new(problems, json_string(reason));
}

void
resilience_check(const struct invocation *call, const struct volume *volume,
                 const struct resilience_setup *setup, json_t *problems)
{
    const char *values[RESILIENCE_SETTINGS];
    g_autoptr(GError) error = NULL;
    struct sw_code code = {0};
    uint64_t bound = 0;

    for (size_t i = 0; i < RESILIENCE_SETTINGS; i++) {
        values[i] = setup ? setup->values[i] : stored(volume, i);
        g_autofree char *plain = values[i] ? plain_value(i, values[i]) : NULL;
        if (values[i] && !plain) {
            json_array_append_new(
                problems, json_sprintf(RESILIENCE_OPTION
                                       ".%s is not valid: set it with `spillway enable --%s`",
                                       names[i], names[i]));
            return;
        }
    }
    check_volume(volume, problems);
    if (!setup)
        check_each_setting(volume, needs, problems);
    if (!volume->replicated || volume->replicas > SW_MAX_REPLICAS ||
        volume->bricks->len > SW_MAX_BRICKS) {
        json_array_append_new(
            problems,
            json_sprintf(
                "resilience needs a replicated volume, of 2 to %d copies and at most %d bricks",
                SW_MAX_REPLICAS, SW_MAX_BRICKS));
        return;
    }
    (void)sw_code_parse(values[CODE] ? values[CODE] : "never", &code);
    check_layout(volume, values[DOMAINS] ? values[DOMAINS] : "host", code, problems);
    if (values[BOUND] && sw_parse_percent(values[BOUND], &bound) == 0 && bound > best_percent(code))
        json_array_append_new(
            problems,
            json_sprintf("%s cannot hold a bound of %u%%: give a --bound of at most %u%%",
                         sw_code_text(code).text, (unsigned)bound, (unsigned)best_percent(code)));
    if (setup && !cluster_tell(call, volume, json_pack("{ss}", "op", "coders"), &error))
        json_array_append_new(problems, json_string(error->message));
}
