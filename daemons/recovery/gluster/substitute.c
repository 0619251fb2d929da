/*
 * A substitute is one sparse file in the hidden directory, with the lost segments at their offsets
 * in the input. Its name is FILE-GFID.OWN-GFID, so trying new gfids finds a name that hashes to a
 * live brick.
 */
#include "daemons/recovery/gluster/gluster.h"

#define TRIES 200

static char *
name_of(struct sw_gfid file, struct sw_gfid substitute)
{
    return g_strconcat(sw_gfid_text(file).text, ".", sw_gfid_text(substitute).text, NULL);
}

int
substitute_create(const struct input *input, struct sw_gfid *substitute)
{
    USE_VOLUME();
    SW_AUTO_LOOKUP hidden = {0};
    int rc = sw_sync_lookup(volume, sw_hidden_directory, &hidden);

    for (int i = 0; hidden.inode && i < TRIES && (i == 0 || rc < 0); i++) {
        gf_uuid_generate(substitute->bytes);
        g_autofree char *name = name_of(input->file, *substitute);
        rc = sw_sync_create(volume, hidden.inode, name, S_IFREG | S_IRUSR | S_IWUSR, *substitute,
                            NULL);
    }
    return MIN(rc, 0);
}

static int
lost_as_stale(int rc)
{
    return sw_is_missing_error(rc) ? -ESTALE : rc;
}

int
substitute_patch(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment,
                 const void *bytes, size_t length)
{
    USE_VOLUME();
    SW_AUTO_LOOKUP found = {0};
    int rc = sw_sync_lookup(volume, substitute, &found);

    return lost_as_stale(
        rc < 0 ? rc
               : sw_sync_write(volume, found.inode, bytes, length, segment * SW_SEGMENT_BYTES));
}

int
substitute_read(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment, void *bytes,
                size_t length)
{
    USE_VOLUME();
    SW_AUTO_LOOKUP found = {0};
    int rc = sw_sync_lookup(volume, substitute, &found);

    rc = rc < 0 ? rc : sw_sync_read(volume, found.inode, bytes, length, segment * SW_SEGMENT_BYTES);
    return rc < 0 ? lost_as_stale(rc) : (size_t)rc == length ? 0 : -ENODATA;
}

static int
collect(const struct sw_volume *volume, inode_t *directory, const gf_dirent_t *entry, void *pairs)
{
    struct sw_gfid pair[2];
    const char *rest = sw_gfid_parse(entry->d_name, &pair[0]);

    if (rest && *rest == '.' && sw_gfid_parse(rest + 1, &pair[1]))
        g_array_append_vals(pairs, pair, 2);
    return 0;
}

int
substitute_list(GArray *pairs)
{
    USE_VOLUME();
    return gluster_each_entry(volume, sw_hidden_directory, collect, pairs);
}

int
substitute_discard(struct sw_gfid file, struct sw_gfid substitute)
{
    USE_VOLUME();
    g_autofree char *name = name_of(file, substitute);
    struct sw_dentry dentry;
    int rc = sw_dentry_set(&dentry, sw_hidden_directory, name);

    return rc < 0 ? rc : sw_sync_unlink(volume, &dentry, substitute);
}
