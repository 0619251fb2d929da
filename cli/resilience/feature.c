/* The options and checks of resilience, in enable and doctor. */
#include "cli/feature.h"

#include "cli/resilience/encoders.h"
#include "lib/resilience/failure_domains.h"
#include "lib/resilience/membership.h"

#define CODE_OPTION RESILIENCE_OPTION ".code"
#define BOUND_OPTION RESILIENCE_OPTION ".bound"
#define DOMAINS_OPTION RESILIENCE_OPTION ".domains"

#define WIDEST_DEFAULT 8 /* a degraded read needs k shards, so wider is for the admin to choose */
#define DEFAULT_BOUND_SHARE 0.9 /* of the code's efficiency */

static char *
normalize_code(const char *text)
{
    struct sw_code code;

    if (sw_code_parse(text, &code) < 0)
        return NULL;
    return code.n ? g_strdup_printf("%u,%u", code.n, code.k) : g_strdup("never");
}

static char *
normalize_bound(const char *text)
{
    uint64_t percent;

    return sw_parse_percent(text, &percent) == 0 && percent < 100
               ? g_strdup_printf("%u", (unsigned)percent)
               : NULL;
}

static char *
without_spaces(const char *text)
{
    g_auto(GStrv) parts = g_strsplit_set(text, " \t\r\n", -1);

    return g_strjoinv("", parts);
}

static char *
normalize_domains(const char *text)
{
    g_autofree char *bare = without_spaces(text);

    return sw_domains_are_valid(bare) && strlen(bare) <= SW_MAX_DOMAINS_TEXT
               ? g_steal_pointer(&bare)
               : NULL;
}

static char *
normalize_repair(const char *text)
{
    g_autofree char *bare = without_spaces(text);

    return g_ascii_strcasecmp(bare, "lazy") == 0 || g_ascii_strcasecmp(bare, "eager") == 0
               ? g_ascii_strdown(bare, -1)
               : NULL;
}

static const struct feature_option options[] = {
    {{"CODE",
      "For files without a class, such as RS(4,3); by default the widest up to 8 shards",
      {"code"}},
     CODE_OPTION,
     normalize_code,
     SW_CODE_EXPECTED},
    {{"PERCENT", "The least storage efficiency; by default nine tenths of the code's", {"bound"}},
     BOUND_OPTION,
     normalize_bound,
     "a percentage below 100"},
    {{"DOMAINS", "What fails together: host (the default), brick, or HOST=RACK,...", {"domains"}},
     DOMAINS_OPTION,
     normalize_domains,
     SW_DOMAINS_EXPECTED ", of at most 4000 bytes"},
    {{"TIME", "Code what is not expected to be written for this long; 30s", {"cold-after"}},
     RESILIENCE_OPTION ".cold-after",
     feature_normalize_time,
     FEATURE_TIME_EXPECTED},
    {{"lazy|eager",
      "Repair on access and within a quarter of --mtbf (the default), or at once",
      {"repair"}},
     RESILIENCE_OPTION ".repair",
     normalize_repair,
     "lazy or eager"},
    {{"TIME", "The mean time between failures of any of the volume's servers; 24h", {"mtbf"}},
     RESILIENCE_OPTION ".mtbf",
     feature_normalize_time,
     FEATURE_TIME_EXPECTED},
    {{NULL}},
};

/* The volume's value of the option, normalized; NULL if it has none that is valid. */
static char *
valid_value(const struct volume *volume, const char *key)
{
    const struct feature_option *option = options;

    while (strcmp(option->key, key) != 0)
        option++;
    return volume_option(volume, key) ? option->normalize(volume_option(volume, key)) : NULL;
}

static struct sw_brick_location *
sites_of(const struct volume *volume, const char *domains)
{
    struct sw_brick_location *sites = g_new0(struct sw_brick_location, volume->bricks->len);

    for (guint i = 0; i < volume->bricks->len; i++) {
        const struct volume_brick *brick = volume_brick(volume, i);
        sites[i] = (struct sw_brick_location){brick->host, brick->path, .may_keep = true};
    }
    sw_domains_assign(sites, volume->bricks->len, domains);
    return sites;
}

/*
 * The widest code that fits the failure domains, and survives as many lost bricks as the replicas
 * do. If none fits it is the narrowest, which the check then refuses with the reason.
 */
static struct sw_code
default_code(const struct volume *volume, const char *domains)
{
    g_autofree struct sw_brick_location *sites = sites_of(volume, domains);
    uint8_t parity = (uint8_t)CLAMP(volume->replicas - 1, 1, WIDEST_DEFAULT - 2);
    struct sw_code code = {WIDEST_DEFAULT, WIDEST_DEFAULT - parity};
    char reason[SW_REASON_SIZE];

    while (code.k > 2 &&
           !sw_domains_allow_code(sites, volume->bricks->len, volume->replicas, code, reason))
        code = (struct sw_code){code.n - 1, code.k - 1};
    return code;
}

/* The default code depends on the domains, and the default bound on the code. */
static bool
plan(const struct invocation *call, struct volume *volume, GError **error)
{
    g_autofree char *domains = valid_value(volume, DOMAINS_OPTION);
    g_autofree char *code_text = valid_value(volume, CODE_OPTION);
    g_autofree char *bound = valid_value(volume, BOUND_OPTION);
    struct sw_code code = {0};

    volume_plan_option(volume, DOMAINS_OPTION, "%s", domains ? domains : "host");
    if (!code_text)
        code_text = normalize_code(
            sw_code_text(default_code(volume, volume_option(volume, DOMAINS_OPTION))).text);
    volume_plan_option(volume, CODE_OPTION, "%s", code_text);
    (void)sw_code_parse(code_text, &code);
    if (!bound)
        bound =
            g_strdup_printf("%d", code.n ? (int)(100 * DEFAULT_BOUND_SHARE * code.k / code.n) : 0);
    volume_plan_option(volume, BOUND_OPTION, "%s", bound);
    if (volume_option(volume, DECODE_OPTION)) /* left on by disable */
        volume_plan_option(volume, DECODE_OPTION, "off");
    return true;
}

static void
check_domains(const struct volume *volume, const char *domains, struct sw_code code,
              json_t *problems)
{
    g_autofree struct sw_brick_location *sites = sites_of(volume, domains);
    char reason[SW_MAX_DOMAINS_TEXT + 1];

    if (!sw_domains_are_known(domains, sites, volume->bricks->len, reason, sizeof(reason)))
        problems_add(problems, "--domains names %s, which is no host or brick of the volume",
                     reason);
    for (guint i = 0; i < volume->bricks->len; i += volume->replicas) {
        g_autofree char *path = sw_printable(sites[i].path);

        if (!sw_domains_separate_replicas(&sites[i], volume->replicas))
            problems_add(problems,
                         "%s:%s and all its replicas are in one failure domain: move one, or say "
                         "with --domains what fails together",
                         sites[i].host, path);
    }
    if (!sw_domains_allow_code(sites, volume->bricks->len, volume->replicas, code, reason))
        problems_add(problems, "%s", reason);
}

static void
check(const struct invocation *call, const struct volume *volume, bool enabling, json_t *problems)
{
    const char *domains = volume_option(volume, DOMAINS_OPTION);
    const char *code_text = volume_option(volume, CODE_OPTION);
    const char *bound_text = volume_option(volume, BOUND_OPTION);
    g_autoptr(GError) error = NULL;
    struct sw_code code = {0};
    uint64_t bound = 0;

    for (const struct feature_option *option = options; option->key; option++) {
        g_autofree char *value = valid_value(volume, option->key);

        if (volume_option(volume, option->key) && !value) {
            problems_add(problems, "%s is not valid: set it with `spillway enable --%s`",
                         option->key, option->row.key.name);
            return;
        }
    }
    (void)sw_code_parse(code_text ? code_text : "never", &code);
    check_domains(volume, domains ? domains : "host", code, problems);

    uint64_t best =
        code.n ? 100 * SW_CODING_CHUNK_BYTES / sw_parity_group_cost(code, SW_CODING_CHUNK_BYTES)
               : 99;
    if (bound_text && sw_parse_percent(bound_text, &bound) == 0 && bound > best)
        problems_add(problems, "%s cannot hold a bound of %u%%: give a --bound of at most %u%%",
                     sw_code_text(code).text, (unsigned)bound, (unsigned)best);
    if (enabling && !cluster_tell(call, volume, json_pack("{ss}", "op", "coders"), &error))
        problems_add(problems, "%s", error->message);
}

const struct feature_ops resilience_feature_ops = {
    .options = options,
    .plan = plan,
    .check = check,
    .steps[ENABLE_RESTARTED] = encoders_await,
    .steps[DISABLE_RESTORE_DATA] = encoders_decode_all,
    .add_status = resilience_add_status,
    .print_status = resilience_print_status,
};
