/* Changes are made under the lock of the group's directory. Reading takes it only to retry. */
#include "daemons/staging/volume/volume.h"

#include "lib/common/units.h"

#include <fcntl.h>
#include <inttypes.h>

#define METADATA_LINK ".variable"

static int
write_link(int directory_fd, const struct metadata *metadata)
{
    g_autofree char *text = g_strdup_printf(
        "2 %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu64 " %" PRIu64, metadata->owner,
        metadata->type, metadata->dimensions, metadata->keep, metadata->writer);
    g_autofree char *temporary = g_strdup_printf(METADATA_LINK ".%016" PRIx64, sw_random_id());
    int rc = sw_check(symlinkat(text, directory_fd, temporary));

    return rc < 0 ? rc : sw_check(renameat(directory_fd, temporary, directory_fd, METADATA_LINK));
}

static int
read_link(int directory_fd, struct metadata *metadata)
{
    char text[96];
    uint64_t fields[5] = {[4] = SEVERAL_WRITERS}; /* format 1 does not name the writer */
    int rc = sw_read_link(directory_fd, METADATA_LINK, text, sizeof(text));
    if (rc < 0)
        return rc == -ESTALE ? -ENOENT : rc;

    const char *rest = text[0] == '1' || text[0] == '2' ? text + 1 : NULL;
    for (size_t i = 0; i < (text[0] == '1' ? 4U : 5U); i++)
        rest = sw_parse_field(rest, i < 3 ? UINT32_MAX : UINT64_MAX, &fields[i]);
    *metadata = (struct metadata){(uint32_t)fields[0], (uint32_t)fields[1], (uint32_t)fields[2],
                                  fields[3], fields[4]};
    return rest && !*rest && (metadata->type == 0 || sw_type_of(metadata->type)) ? 0 : -EBADMSG;
}

static int
lock_group(const struct key *key)
{
    SW_AUTO_FD fd = store_open_group(key_group(key), true);

    return fd < 0 ? fd : store_lock(fd);
}

int
metadata_get(const struct key *key, struct metadata *metadata)
{
    SW_AUTO_FD fd = store_open_variable(key, false);
    int rc = fd < 0 ? fd : read_link(fd, metadata);

    if (fd < 0 || rc != -ENOENT)
        return rc == -ESTALE ? -ENOENT : rc;
    /* Another node may be replacing the link. */
    SW_AUTO_FD lock_fd = lock_group(key);
    return lock_fd < 0 ? lock_fd : read_link(fd, metadata);
}

bool
metadata_match(const struct metadata *a, const struct metadata *b)
{
    return a->owner == b->owner && a->type == b->type && a->dimensions == b->dimensions;
}

/* Applies the wanted changes, and returns whether there were any. */
static bool
merge(struct metadata *metadata, const struct metadata *wanted, bool sets_keep)
{
    struct metadata before = *metadata;

    if (metadata->owner != wanted->owner)
        return false;
    if (metadata->type == 0) {
        metadata->type = wanted->type;
        metadata->dimensions = wanted->dimensions;
    }
    if (wanted->writer != 0 && wanted->writer != metadata->writer &&
        metadata_match(metadata, wanted))
        metadata->writer = metadata->writer == 0 ? wanted->writer : SEVERAL_WRITERS;
    if (sets_keep)
        metadata->keep = wanted->keep;
    return metadata->type != before.type || metadata->writer != before.writer ||
           metadata->keep != before.keep;
}

int
metadata_claim(const struct key *key, const struct metadata *wanted, bool sets_keep,
               struct metadata *metadata)
{
    if (metadata_get(key, metadata) == 0 && !merge(metadata, wanted, sets_keep))
        return 0;

    SW_AUTO_FD lock_fd = lock_group(key);
    SW_AUTO_FD fd = lock_fd < 0 ? lock_fd : store_open_variable(key, true);
    int rc = fd < 0 ? fd : read_link(fd, metadata);
    if (fd >= 0 && rc == -ENOENT) {
        *metadata = *wanted;
        return write_link(fd, metadata);
    }
    return rc == 0 && merge(metadata, wanted, sets_keep) ? write_link(fd, metadata) : rc;
}

static int
is_version(int directory_fd, const char *name, void *unused)
{
    return g_ascii_isdigit(*name);
}

int
metadata_remove(const struct key *key)
{
    SW_AUTO_FD lock_fd = lock_group(key);
    SW_AUTO_FD all_fd = lock_fd < 0 ? lock_fd : store_open_root(false);
    SW_AUTO_FD fd = all_fd < 0 ? all_fd : store_open_variable(key, false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", is_version, NULL);

    if (rc == 0) {
        rc = sw_check(unlinkat(fd, METADATA_LINK, 0));
        (void)unlinkat(all_fd, key->text, AT_REMOVEDIR);
    }
    return MIN(rc, 0);
}
