#include "cli/buffer/stripes.h"

#include "cli/checks.h"
#include "cli/problems.h"
#include "cli/query.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <sys/xattr.h>
#include <unistd.h>

static int
read_page(const char *path, uint64_t number, struct sw_stripe_page *page)
{
    g_autofree char *name = g_strdup_printf(SW_STRIPE_PAGE_XATTR "%" PRIu64, number);
    int rc = sw_check((int)getxattr(path, name, page, sizeof(*page)));

    return rc < 0 ? rc : sw_stripe_decode(page, sizeof(*page), page, (size_t)rc);
}

static char *
forwarded(const struct stripe *stripe, const char *name)
{
    return g_strdup_printf(SW_STRIPE_FORWARD_XATTR "%" PRIu64 ".%s", stripe->number,
                           name + strlen(SW_VIRTUAL_PREFIX));
}

int
stripes_describe(const char *path, struct stripe *stripe)
{
    g_autofree char *name = forwarded(stripe, SW_PLACE_XATTR);
    char text[SW_PLACE_TEXT_SIZE] = "";
    int rc = sw_check((int)getxattr(path, name, text, sizeof(text) - 1));
    g_auto(GStrv) words = g_strsplit(text, " ", 4);
    bool is_known = g_strv_length(words) == 4 && strcmp(words[0], "1") == 0 &&
                    sw_parse_count(words[2], &stripe->bytes) == 0;

    g_strlcpy(stripe->state.name,
              is_known                             ? words[1]
              : rc == -ENOMEDIUM || rc == -ENODATA ? STRIPE_IS_LOST
                                                   : STRIPE_IS_UNREACHABLE,
              sizeof(stripe->state.name));
    stripe->brick = is_known ? g_intern_string(words[3]) : NULL;
    return rc == -ENXIO ? rc : 0;
}

GArray *
stripes_list(const char *path, uint64_t *stripe_bytes)
{
    GArray *stripes = g_array_new(FALSE, FALSE, sizeof(struct stripe));
    struct sw_stripe_page page = {0};
    struct stat status;
    bool has_stripes = stat(path, &status) == 0 && (uint64_t)status.st_size > SW_MIN_STRIPE_BYTES &&
                       read_page(path, 0, &page) == 0 && sw_has_stripes(&page.layout);
    struct sw_stripe_layout layout = page.layout;

    *stripe_bytes = has_stripes ? layout.stripe_bytes : 0;
    for (uint64_t number = 0; has_stripes && number * layout.stripe_bytes < layout.size &&
                              number < sw_max(sw_stripe_files_end(&layout), 1);
         number++) {
        struct stripe stripe = {
            number, sw_min(layout.stripe_bytes, layout.size - number * layout.stripe_bytes)};

        if (number > 0 && number % SW_MAP_PAGE_STRIPES == 0 &&
            read_page(path, number / SW_MAP_PAGE_STRIPES, &page) < 0)
            break;
        if ((number == 0 || sw_stripe_presence(&page, number) != SW_STRIPE_HOLE) &&
            stripes_describe(path, &stripe) == 0 && stripe.bytes > 0)
            g_array_append_val(stripes, stripe);
    }
    return stripes;
}

json_t *
stripes_query(const char *path, const struct stripe *stripe, const char *question, GError **error)
{
    g_autofree char *prefix = forwarded(stripe, SW_ASK_PREFIX);

    return query_feature(path, prefix, "Spillway", question, error);
}

void
stripes_check_volume(const struct volume *volume, bool enabling, json_t *problems)
{
    static const struct gluster_option excluded[] = {
        {"server.root-squash", "off", "off", "clients could not reach a file's stripes"},
        {"server.all-squash", "off", "off", "clients could not reach a file's stripes"},
        {"features.cache-invalidation", "off", "off",
         "clients would take a stripe's size for its file's"},
        {"cluster.nufa", "off", "off", "a file's stripes would not be on all bricks"},
        {"cluster.switch", "off", "off", "a file's stripes would not be on all bricks"},
        {NULL},
    };
    static const char *const files[] = {SW_XLATOR_DIRECTORY "/stripe.so",
                                        SW_FILTER_DIRECTORY "/spillway-stripe"};
    const char *given = volume_option(volume, "features.shard-block-size");
    uint64_t bytes = 0;

    if (!volume_is_sharded(volume))
        return;
    check_options(volume, excluded, problems);
    /* Gluster takes MB for MiB, so only a plain number can be other than whole blocks. */
    if (given && sw_parse_count(given, &bytes) == 0 && !sw_is_stripe_size(bytes))
        problems_add(problems,
                     "set features.shard-block-size on volume %s to a multiple of 64 KiB from 4MB "
                     "to 1TB",
                     volume->name);
    if (!volume_is_served_here(volume, NULL))
        return;
    for (size_t i = 0; i < SW_COUNT(files); i++) {
        if (access(files[i], R_OK) < 0)
            problems_add(problems, "%s is missing: install Spillway here", files[i]);
    }
    if (!enabling && !volume_clients_load(volume, "stripe"))
        problems_add(problems, "glusterd did not run " SW_FILTER_DIRECTORY
                               "/spillway-stripe, so clients cannot write: see its log");
}
