/*
 * A stand-in is one sparse file in the hidden directory, with the lost stripes at their own
 * offsets. It is named FILE.GFID, so each try with a new gfid hashes to a brick by chance.
 */
#include "daemons/recovery/gluster/gluster.h"

#define TRIES 200

static char *
name_of(struct sw_gfid file, struct sw_gfid stand_in)
{
    return g_strconcat(sw_gfid_text(file).text, ".", sw_gfid_text(stand_in).text, NULL);
}

int
stand_in_renew(const struct input *input, struct sw_gfid *stand_in)
{
    VISIT_VOLUME();
    SW_AUTO_FOUND hidden = {0};
    int rc = sw_find(volume, sw_hidden_directory, &hidden);

    for (int i = 0; hidden.inode && i < TRIES && (i == 0 || rc < 0); i++) {
        gf_uuid_generate(stand_in->bytes);
        g_autofree char *name = name_of(input->file, *stand_in);
        rc = sw_create(volume, hidden.inode, name, S_IFREG | S_IRUSR | S_IWUSR, *stand_in, NULL);
    }
    return MIN(rc, 0);
}

static int
lost_as_stale(int rc)
{
    return sw_is_absence(rc) ? -ESTALE : rc;
}

int
stand_in_patch(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, const void *bytes,
               size_t length)
{
    VISIT_VOLUME();
    SW_AUTO_FOUND found = {0};
    int rc = sw_find(volume, stand_in, &found);

    return lost_as_stale(
        rc < 0 ? rc : sw_write(volume, found.inode, bytes, length, stripe * SW_STRIPE_BYTES));
}

int
stand_in_read(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, void *bytes,
              size_t length)
{
    VISIT_VOLUME();
    SW_AUTO_FOUND found = {0};
    int rc = sw_find(volume, stand_in, &found);

    rc = rc < 0 ? rc : sw_read(volume, found.inode, bytes, length, stripe * SW_STRIPE_BYTES);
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
stand_in_list(GArray *pairs)
{
    VISIT_VOLUME();
    return gluster_each_entry(volume, sw_hidden_directory, collect, pairs);
}

int
stand_in_discard(struct sw_gfid file, struct sw_gfid stand_in)
{
    VISIT_VOLUME();
    g_autofree char *name = name_of(file, stand_in);
    struct sw_dentry place;
    int rc = sw_dentry_set(&place, sw_hidden_directory, name);

    return rc < 0 ? rc : sw_remove(volume, &place, stand_in);
}
