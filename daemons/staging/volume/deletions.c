#include "daemons/staging/volume/volume.h"

#include "lib/common/hex.h"
#include "lib/common/units.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>

#define DIRECTORY ".deletions"
#define EXPIRY_INTERVAL_NS (3600 * SW_SECOND_NS)

char *
deletions_format(const struct deletion *deletion)
{
    return g_strdup_printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64, deletion->key.text,
                           deletion->first, deletion->last, deletion->until_ns);
}

bool
deletions_parse(const char *text, struct deletion *deletion)
{
    const char *rest = key_parse(text, &deletion->key);

    rest = sw_parse_field(rest, UINT64_MAX, &deletion->first);
    rest = sw_parse_field(rest, UINT64_MAX, &deletion->last);
    rest = sw_parse_field(rest, UINT64_MAX, &deletion->until_ns);
    return rest && !*rest;
}

static int
open_directory(bool create)
{
    SW_AUTO_FD all_fd = store_open_root(create);
    int rc =
        all_fd < 0 || !create ? MIN(all_fd, 0) : sw_ensure_directory(all_fd, DIRECTORY, S_IRWXU);

    return rc < 0 ? rc : store_open_child(all_fd, DIRECTORY, false);
}

static int
remove_if_old(int directory_fd, const char *name, void *unused)
{
    uint64_t until_ns;

    if (sw_id_parse(name, &until_ns) && until_ns < sw_sub_sat(sw_unix_ns(), SW_DAY_NS))
        (void)unlinkat(directory_fd, name, 0);
    return 0;
}

bool
deletions_log(const struct deletion *deletion, GError **error)
{
    static _Atomic uint64_t next_expiry_ns;
    g_autofree char *name =
        g_strconcat(sw_id_text(deletion->until_ns).text, "-", broker.node_text, NULL);
    g_autofree char *fields = deletions_format(deletion);
    g_autofree char *text = g_strconcat("1 ", fields, NULL);
    SW_AUTO_FD fd = open_directory(true);
    int rc = fd < 0 ? fd : sw_check(symlinkat(text, fd, name));

    if (rc == 0 && sw_now_ns() >= next_expiry_ns) {
        next_expiry_ns = sw_now_ns() + EXPIRY_INTERVAL_NS;
        (void)sw_each_name(fd, ".", remove_if_old, NULL);
    }
    /* A deletion must work on a full volume, even though it cannot be logged there. */
    return rc == 0 || rc == -ENOSPC || rc == -EDQUOT || store_fail(error, rc, "record a deletion");
}

struct search {
    uint64_t since_ns;
    GArray *found;
};

static int
read_deletion(int directory_fd, const char *name, void *context)
{
    const struct search *search = context;
    struct deletion deletion;
    char text[sizeof(struct key) + 80];

    if (!sw_id_parse(name, &deletion.until_ns) || deletion.until_ns < search->since_ns)
        return 0;
    int rc = sw_read_link(directory_fd, name, text, sizeof(text));
    if (rc >= 0 && g_str_has_prefix(text, "1 ") && deletions_parse(text + 2, &deletion))
        g_array_append_val(search->found, deletion);
    return ignore_missing(MIN(rc, 0));
}

GArray *
deletions_since(uint64_t since_ns)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct deletion));
    SW_AUTO_FD fd = open_directory(false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", read_deletion, &(struct search){since_ns, found});

    return ignore_missing(rc) == 0 ? g_steal_pointer(&found) : NULL;
}

static int
remove_piece(int directory_fd, const char *name, void *context)
{
    struct piece_record record;

    if (sw_piece_name_parse(name, &record.timestamp, &record.box) == 0 &&
        record.timestamp > ((const struct deletion *)context)->until_ns)
        return 0;
    return ignore_missing(sw_check(unlinkat(directory_fd, name, 0)));
}

static int
remove_version(int directory_fd, const char *name, void *context)
{
    const struct deletion *deletion = context;
    uint64_t version;
    bool is_export = store_parse_version(name, ".npy", &version);

    if ((!is_export && !store_parse_version(name, "", &version)) || version < deletion->first ||
        version > deletion->last)
        return 0;
    g_message("deleting " STAGING_DIRECTORY "/%s/%s", deletion->key.text, name);
    if (is_export)
        return ignore_missing(sw_check(unlinkat(directory_fd, name, 0)));

    int rc = ignore_missing(sw_each_name(directory_fd, name, remove_piece, context));
    (void)unlinkat(directory_fd, name, AT_REMOVEDIR);
    return rc;
}

bool
deletions_remove_files(const struct deletion *deletion, GError **error)
{
    SW_AUTO_FD fd = store_open_variable(&deletion->key, false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", remove_version, (void *)deletion);

    if (rc == 0 && deletion->first == 0 && deletion->last == SPILLWAY_ALL_VERSIONS)
        rc = metadata_remove(&deletion->key);
    return ignore_missing(rc) == 0 || store_fail(error, rc, "remove a version");
}
