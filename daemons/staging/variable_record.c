/* Changes are made under the lock of the group's directory. Reading seldom needs it. */
#include "daemons/staging/variable_record.h"

#include "daemons/staging/directories.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <inttypes.h>

#define TRAITS_LINK ".variable"

static int
traits_write(int directory_fd, const struct traits *traits)
{
    g_autofree char *text =
        g_strdup_printf("2 %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu64 " %" PRIu64, traits->owner,
                        traits->type, traits->dimensions, traits->keep, traits->writer);
    g_autofree char *draft = g_strdup_printf(TRAITS_LINK ".%016" PRIx64, sw_random_id());
    int rc = sw_check(symlinkat(text, directory_fd, draft));

    return rc < 0 ? rc : sw_check(renameat(directory_fd, draft, directory_fd, TRAITS_LINK));
}

int
traits_read(int directory_fd, struct traits *traits)
{
    char text[96];
    uint64_t fields[5] = {[4] = SEVERAL_WRITERS}; /* version 1 does not name the writer */
    int rc = sw_read_link(directory_fd, TRAITS_LINK, text, sizeof(text));
    if (rc < 0)
        return rc == -ESTALE ? -ENOENT : rc;

    const char *rest = text[0] == '1' || text[0] == '2' ? text + 1 : NULL;
    for (size_t i = 0; i < (text[0] == '1' ? 4U : 5U); i++)
        rest = sw_parse_field(rest, i < 3 ? UINT32_MAX : UINT64_MAX, &fields[i]);
    *traits = (struct traits){(uint32_t)fields[0], (uint32_t)fields[1], (uint32_t)fields[2],
                              fields[3], fields[4]};
    return rest && !*rest && (traits->type == 0 || sw_type_of(traits->type)) ? 0 : -EBADMSG;
}

static int
lock_group(const struct key *key)
{
    SW_AUTO_FD fd = directory_of_group(key_group(key), true);

    return fd < 0 ? fd : directory_lock(fd);
}

int
traits_get(const struct key *key, struct traits *traits)
{
    SW_AUTO_FD fd = directory_of(key, false);
    int rc = fd < 0 ? fd : traits_read(fd, traits);

    if (fd < 0 || rc != -ENOENT)
        return rc == -ESTALE ? -ENOENT : rc;
    /* Another node may be replacing the link. */
    SW_AUTO_FD lock_fd = lock_group(key);
    return lock_fd < 0 ? lock_fd : traits_read(fd, traits);
}

bool
traits_match(const struct traits *a, const struct traits *b)
{
    return a->owner == b->owner && a->type == b->type && a->dimensions == b->dimensions;
}

/* Returns whether that changes them. */
static bool
merge(struct traits *traits, const struct traits *offered, bool sets_keep)
{
    struct traits before = *traits;

    if (traits->owner != offered->owner)
        return false;
    if (traits->type == 0) {
        traits->type = offered->type;
        traits->dimensions = offered->dimensions;
    }
    if (offered->writer != 0 && offered->writer != traits->writer && traits_match(traits, offered))
        traits->writer = traits->writer == 0 ? offered->writer : SEVERAL_WRITERS;
    if (sets_keep)
        traits->keep = offered->keep;
    return traits->type != before.type || traits->writer != before.writer ||
           traits->keep != before.keep;
}

int
traits_claim(const struct key *key, const struct traits *offered, bool sets_keep,
             struct traits *traits)
{
    if (traits_get(key, traits) == 0 && !merge(traits, offered, sets_keep))
        return 0;

    SW_AUTO_FD lock_fd = lock_group(key);
    SW_AUTO_FD fd = lock_fd < 0 ? lock_fd : directory_of(key, true);
    int rc = fd < 0 ? fd : traits_read(fd, traits);
    if (fd >= 0 && rc == -ENOENT) {
        *traits = *offered;
        return traits_write(fd, traits);
    }
    return rc == 0 && merge(traits, offered, sets_keep) ? traits_write(fd, traits) : rc;
}

static int
is_version(int directory_fd, const char *name, void *unused)
{
    return g_ascii_isdigit(*name);
}

int
traits_remove(const struct key *key)
{
    SW_AUTO_FD lock_fd = lock_group(key);
    SW_AUTO_FD all_fd = lock_fd < 0 ? lock_fd : directory_of_all(false);
    SW_AUTO_FD fd = all_fd < 0 ? all_fd : directory_of(key, false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", is_version, NULL);

    if (rc == 0) {
        rc = sw_check(unlinkat(fd, TRAITS_LINK, 0));
        (void)unlinkat(all_fd, key->text, AT_REMOVEDIR);
    }
    return MIN(rc, 0);
}
