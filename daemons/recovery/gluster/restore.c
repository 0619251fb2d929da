/*
 * Makes lost stripe files again. Each gets its old gfid, so clients that have it open carry on.
 * They can reach it as soon as it exists, so it is marked as unfinished and written in order, and
 * never has a hole.
 */
#include "daemons/recovery/gluster/gluster.h"

#include <glusterfs/glusterfs-acl.h>

/* Looks up each name from the root, which also makes each directory on a brick that has lost it. */
static int
find_directory(const struct sw_volume *volume, struct sw_gfid gfid, struct sw_lookup_result *found)
{
    char path[PATH_MAX];
    int rc = gluster_path_of(volume, gfid, path);

    if (rc < 0)
        return rc;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    rc = sw_sync_lookup(volume, sw_root_gfid, found);
    for (char **name = names; rc == 0 && *name; name++) {
        SW_AUTO_INODE *parent = inode_ref(found->inode);
        rc = **name ? sw_sync_lookup_name(volume, parent, *name, found) : 0;
    }
    return rc < 0 || sw_gfid_equal(sw_gfid_from(found->stat.ia_gfid), gfid) ? rc : -EAGAIN;
}

/* Creates or links the file under that name. -ESRCH if that is taken, or its directory gone. */
static int
ensure_link(const struct sw_volume *volume, const struct sw_dentry *dentry, struct sw_gfid gfid,
            dict_t *xattrs, struct sw_lookup_result *file)
{
    SW_AUTO_LOOKUP parent = {0};
    SW_AUTO_LOOKUP found = {0};
    SW_AUTO_LOC from = {0};
    SW_AUTO_LOC to = {0};
    int rc = find_directory(volume, dentry->parent, &parent);
    if (rc < 0)
        return rc;

    rc = sw_sync_lookup_name(volume, parent.inode, dentry->name, &found);
    if (rc == 0 && !sw_gfid_equal(sw_gfid_from(found.stat.ia_gfid), gfid))
        return -ESRCH;
    if (rc == -ENOENT && !file->inode) {
        rc = sw_sync_create(volume, parent.inode, dentry->name, S_IFREG | SW_UNFINISHED_MODE, gfid,
                            xattrs);
    } else if (rc == -ENOENT) {
        sw_loc_of(file->inode, &from);
        rc = sw_loc_in(volume, parent.inode, dentry->name, &to);
        rc = rc < 0 ? rc : syncop_link(volume->dht, &from, &to, NULL, NULL, NULL);
    }
    return rc < 0 ? rc : sw_sync_lookup(volume, gfid, file);
}

static int
copy_bytes(const struct sw_volume *volume, const struct input *input, struct extent extent,
           struct sw_gfid substitute, inode_t *inode)
{
    g_autofree char *bytes = g_malloc(SW_SEGMENT_BYTES);
    int rc = 0;

    for (uint64_t offset = extent.offset; rc == 0 && offset < extent.offset + extent.length;) {
        uint64_t segment = offset / SW_SEGMENT_BYTES;
        uint64_t end = sw_min((segment + 1) * SW_SEGMENT_BYTES, extent.offset + extent.length);
        size_t length = sw_segment_length(input->size, segment);

        if (recoverd_is_stopping())
            return -EAGAIN;
        if (substitute_read(input->file, substitute, segment, bytes, length) < 0 ||
            !input_matches(input, segment, bytes))
            return -EBADMSG;
        rc = sw_sync_write(volume, inode, bytes + offset % SW_SEGMENT_BYTES, end - offset,
                           offset - extent.offset);
        offset = end;
    }
    return rc;
}

/* The owner comes before the ACL and mode, so nobody ever has more rights than at the end. */
static int
set_attributes(const struct sw_volume *volume, inode_t *inode, struct iatt *stat, dict_t *acl)
{
    SW_AUTO_LOC loc = {0};

    sw_loc_of(inode, &loc);
    int rc = syncop_setattr(volume->dht, &loc, stat, GF_SET_ATTR_UID | GF_SET_ATTR_GID, NULL, NULL,
                            NULL, NULL);
    if (rc == 0 && acl->count > 0)
        rc = syncop_setxattr(volume->dht, &loc, acl, 0, NULL, NULL);
    else if (rc == 0) /* it may have inherited an ACL from its directory */
        (void)syncop_removexattr(volume->dht, &loc, POSIX_ACL_ACCESS_XATTR, NULL, NULL);
    rc = rc < 0 ? rc
                : syncop_setattr(volume->dht, &loc, stat,
                                 GF_SET_ATTR_MODE | GF_SET_ATTR_ATIME | GF_SET_ATTR_MTIME, NULL,
                                 NULL, NULL, NULL);
    return rc < 0 ? rc : syncop_removexattr(volume->dht, &loc, SW_UNFINISHED_XATTR, NULL, NULL);
}

static GArray *
dentries_of(const struct input *input, uint64_t stripe)
{
    if (stripe == 0)
        return g_array_ref(input->dentries);

    GArray *dentries = g_array_new(FALSE, TRUE, sizeof(struct sw_dentry));
    g_array_set_size(dentries, 1);
    sw_stripe_file_dentry(input->file, stripe, (struct sw_dentry *)dentries->data);
    return dentries;
}

int
restore_stripe(const struct input *input, uint64_t stripe, struct sw_gfid substitute)
{
    USE_VOLUME();
    struct sw_gfid gfid = layout_stripe_gfid(input, stripe);
    struct iatt stat = sw_stat_from_json(json_object_get(input->layout, "stat"), gfid, 0);
    g_autoptr(GArray) dentries = dentries_of(input, stripe);
    SW_AUTO_DICT *xattrs =
        sw_xattrs_from_json(stripe ? NULL : json_object_get(input->layout, "xattrs"));
    SW_AUTO_DICT *acl = dict_new();
    SW_AUTO_LOOKUP file = {0};
    int rc = acl ? sw_dict_set(xattrs, SW_UNFINISHED_XATTR, "1", 1) : -ENOMEM;

    if (rc == 0 && sw_dict_has(xattrs, POSIX_ACL_ACCESS_XATTR)) {
        rc = dict_set(acl, POSIX_ACL_ACCESS_XATTR, dict_get(xattrs, POSIX_ACL_ACCESS_XATTR));
        dict_del(xattrs, POSIX_ACL_ACCESS_XATTR);
    }
    (void)sw_sync_lookup(volume, gfid, &file); /* left by an earlier attempt */
    for (guint i = 0; i < dentries->len && (rc == 0 || rc == -ESRCH); i++)
        rc =
            ensure_link(volume, &g_array_index(dentries, struct sw_dentry, i), gfid, xattrs, &file);
    if (rc < 0 && rc != -ESRCH)
        return rc;
    if (!file.inode)
        return stripe == 0 ? -ESRCH : -EEXIST;
    if (stripe > 0)
        stat.ia_uid = stat.ia_gid = 0; /* Gluster's sharding gives stripe files to root */
    rc = copy_bytes(volume, input, layout_extent(input, stripe), substitute, file.inode);
    return rc < 0 ? rc : set_attributes(volume, file.inode, &stat, acl);
}

int
restore_directories(const struct input *input)
{
    USE_VOLUME();
    SW_AUTO_LOOKUP found = {0};
    int rc = 0;

    for (guint i = 0; i < input->dentries->len && (rc == 0 || rc == -ESRCH); i++)
        rc = find_directory(volume, g_array_index(input->dentries, struct sw_dentry, i).parent,
                            &found);
    return rc == -ESRCH ? 0 : rc;
}

void
restore_abandon(const struct input *input)
{
    USE_VOLUME();
    struct sw_health health;

    if (sw_labels_read(volume, &health) == 0 && sw_health_is_intact(health))
        return;
    for (uint64_t stripe = 0; stripe == 0 || layout_extent(input, stripe).length > 0; stripe++) {
        struct sw_gfid gfid = layout_stripe_gfid(input, stripe);
        g_autoptr(GArray) dentries = dentries_of(input, stripe);
        SW_AUTO_LOOKUP found = {0};

        if (gf_uuid_is_null(gfid.bytes) || sw_sync_lookup(volume, gfid, &found) < 0 ||
            !sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR))
            continue;
        for (guint i = 0; i < dentries->len; i++)
            (void)sw_sync_unlink(volume, &g_array_index(dentries, struct sw_dentry, i), gfid);
    }
}
