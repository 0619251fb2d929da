#include "daemons/staging/deletions.h"

#include "daemons/staging/directories.h"
#include "lib/common/hex.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <inttypes.h>

#define DIRECTORY ".deletions"
#define EXPIRY_INTERVAL_NS (3600 * SW_SECOND_NS)

bool
deletion_parse(const char *text, struct deletion *deletion)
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
    SW_AUTO_FD all_fd = directory_of_all(create);
    int rc =
        all_fd < 0 || !create ? MIN(all_fd, 0) : sw_ensure_directory(all_fd, DIRECTORY, S_IRWXU);

    return rc < 0 ? rc : directory_enter(all_fd, DIRECTORY, false);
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
deletions_add(const struct deletion *deletion, GError **error)
{
    static _Atomic uint64_t next_expiry_ns;
    g_autofree char *name =
        g_strconcat(sw_id_text(deletion->until_ns).text, "-", staged.node_text, NULL);
    g_autofree char *text =
        g_strdup_printf("1 %s %" PRIu64 " %" PRIu64 " %" PRIu64, deletion->key.text,
                        deletion->first, deletion->last, deletion->until_ns);
    SW_AUTO_FD fd = open_directory(true);
    int rc = fd < 0 ? fd : sw_check(symlinkat(text, fd, name));

    if (rc == 0 && sw_now_ns() >= next_expiry_ns) {
        next_expiry_ns = sw_now_ns() + EXPIRY_INTERVAL_NS;
        (void)sw_each_name(fd, ".", remove_if_old, NULL);
    }
    /* A deletion is how a full volume gets its space back. */
    return rc == 0 || rc == -ENOSPC || rc == -EDQUOT ||
           refuse_store(error, rc, "record a deletion");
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
    if (rc >= 0 && g_str_has_prefix(text, "1 ") && deletion_parse(text + 2, &deletion))
        g_array_append_val(search->found, deletion);
    return unless_gone(MIN(rc, 0));
}

GArray *
deletions_since(uint64_t since_ns)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct deletion));
    SW_AUTO_FD fd = open_directory(false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", read_deletion, &(struct search){since_ns, found});

    return unless_gone(rc) == 0 ? g_steal_pointer(&found) : NULL;
}
