/*
 * A piece gets its old gfid back, so clients that have it open go on. They can reach it from the
 * moment it exists, so it is marked as unfinished, and written in order: it never has a hole.
 */
#include "daemons/recovery/gluster/gluster.h"

#include <glusterfs/glusterfs-acl.h>

/* From the bricks, since distribute may have no layout for a directory that one of them lacks. */
static int
path_of(const struct sw_volume *volume, struct sw_gfid gfid, char path[PATH_MAX])
{
    SW_AUTO_INODE *inode = sw_bare_inode(volume, gfid);
    int rc = inode ? -ESRCH : -ENOMEM;

    for (const xlator_list_t *brick = volume->dht->children; brick && inode && rc < 0;
         brick = brick->next) {
        int error = sw_get_text(brick->xlator, inode, GET_ANCESTRY_PATH_KEY, path, PATH_MAX);
        rc = error == -ENOENT || error == -ESTALE ? rc : error;
    }
    return rc;
}

/* By name from the root, which also makes each directory on a brick that has lost it. */
static int
find_directory(const struct sw_volume *volume, struct sw_gfid gfid, struct sw_found *found)
{
    char path[PATH_MAX];
    int rc = path_of(volume, gfid, path);

    if (rc < 0)
        return rc;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    rc = sw_find(volume, sw_root_gfid, found);
    for (char **name = names; rc == 0 && *name; name++) {
        SW_AUTO_INODE *parent = inode_ref(found->inode);
        rc = **name ? sw_find_in(volume, parent, *name, found) : 0;
    }
    return rc < 0 || sw_gfid_equal(sw_gfid_from(found->stat.ia_gfid), gfid) ? rc : -EAGAIN;
}

/* Gives the file that name, unless it has it. -ESRCH if the name or its directory cannot be had. */
static int
give_name(const struct sw_volume *volume, const struct sw_dentry *place, struct sw_gfid gfid,
          dict_t *xattrs, struct sw_found *file)
{
    SW_AUTO_FOUND parent = {0};
    SW_AUTO_FOUND found = {0};
    SW_AUTO_LOC from = {0};
    SW_AUTO_LOC to = {0};
    int rc = find_directory(volume, place->parent, &parent);
    if (rc < 0)
        return rc;

    rc = sw_find_in(volume, parent.inode, place->name, &found);
    if (rc == 0 && !sw_gfid_equal(sw_gfid_from(found.stat.ia_gfid), gfid))
        return -ESRCH;
    if (rc == -ENOENT && !file->inode) {
        rc = sw_create(volume, parent.inode, place->name, S_IFREG | SW_UNFINISHED_MODE, gfid,
                       xattrs);
    } else if (rc == -ENOENT) {
        sw_loc_of(file->inode, &from);
        rc = sw_loc_in(volume, parent.inode, place->name, &to);
        rc = rc < 0 ? rc : syncop_link(volume->dht, &from, &to, NULL, NULL, NULL);
    }
    return rc < 0 ? rc : sw_find(volume, gfid, file);
}

static int
copy_bytes(const struct sw_volume *volume, const struct input *input, struct extent extent,
           struct sw_gfid stand_in, inode_t *inode)
{
    g_autofree char *bytes = g_malloc(SW_STRIPE_BYTES);
    int rc = 0;

    for (uint64_t offset = extent.offset; rc == 0 && offset < extent.offset + extent.length;) {
        uint64_t stripe = offset / SW_STRIPE_BYTES;
        uint64_t end = sw_min((stripe + 1) * SW_STRIPE_BYTES, extent.offset + extent.length);
        size_t length = sw_stripe_length(input->size, stripe);

        if (recoverd_is_stopping())
            return -EAGAIN;
        if (stand_in_read(input->file, stand_in, stripe, bytes, length) < 0 ||
            !input_matches(input, stripe, bytes))
            return -EBADMSG;
        rc = sw_write(volume, inode, bytes + offset % SW_STRIPE_BYTES, end - offset,
                      offset - extent.offset);
        offset = end;
    }
    return rc;
}

/* In this order, nobody has more rights on the way than at the end. */
static int
finish(const struct sw_volume *volume, inode_t *inode, struct iatt *stat, dict_t *acl)
{
    SW_AUTO_LOC loc = {0};

    sw_loc_of(inode, &loc);
    int rc = syncop_setattr(volume->dht, &loc, stat, GF_SET_ATTR_UID | GF_SET_ATTR_GID, NULL, NULL,
                            NULL, NULL);
    if (rc == 0 && acl->count > 0)
        rc = syncop_setxattr(volume->dht, &loc, acl, 0, NULL, NULL);
    else if (rc == 0) /* it may have inherited one */
        (void)syncop_removexattr(volume->dht, &loc, POSIX_ACL_ACCESS_XATTR, NULL, NULL);
    rc = rc < 0 ? rc
                : syncop_setattr(volume->dht, &loc, stat,
                                 GF_SET_ATTR_MODE | GF_SET_ATTR_ATIME | GF_SET_ATTR_MTIME, NULL,
                                 NULL, NULL, NULL);
    return rc < 0 ? rc : syncop_removexattr(volume->dht, &loc, SW_UNFINISHED_XATTR, NULL, NULL);
}

static GArray *
places_of(const struct input *input, uint64_t piece)
{
    if (piece == 0)
        return g_array_ref(input->places);

    GArray *places = g_array_new(FALSE, TRUE, sizeof(struct sw_dentry));
    g_array_set_size(places, 1);
    sw_piece_place(input->file, piece, (struct sw_dentry *)places->data);
    return places;
}

int
restore_piece(const struct input *input, uint64_t piece, struct sw_gfid stand_in)
{
    VISIT_VOLUME();
    struct sw_gfid gfid = layout_piece_gfid(input, piece);
    struct iatt stat = sw_stat_from_json(json_object_get(input->layout, "stat"), gfid, 0);
    g_autoptr(GArray) places = places_of(input, piece);
    SW_AUTO_DICT *xattrs =
        sw_xattrs_from_json(piece ? NULL : json_object_get(input->layout, "xattrs"));
    SW_AUTO_DICT *acl = dict_new();
    SW_AUTO_FOUND file = {0};
    int rc = acl ? sw_dict_set(xattrs, SW_UNFINISHED_XATTR, "1", 1) : -ENOMEM;

    if (rc == 0 && sw_dict_has(xattrs, POSIX_ACL_ACCESS_XATTR)) {
        rc = dict_set(acl, POSIX_ACL_ACCESS_XATTR, dict_get(xattrs, POSIX_ACL_ACCESS_XATTR));
        dict_del(xattrs, POSIX_ACL_ACCESS_XATTR);
    }
    (void)sw_find(volume, gfid, &file); /* left by an earlier attempt */
    for (guint i = 0; i < places->len && (rc == 0 || rc == -ESRCH); i++)
        rc = give_name(volume, &g_array_index(places, struct sw_dentry, i), gfid, xattrs, &file);
    if (rc < 0 && rc != -ESRCH)
        return rc;
    if (!file.inode)
        return piece == 0 ? -ESRCH : -EEXIST;
    if (piece > 0)
        stat.ia_uid = stat.ia_gid = 0; /* as shard has them */
    rc = copy_bytes(volume, input, layout_extent(input, piece), stand_in, file.inode);
    return rc < 0 ? rc : finish(volume, file.inode, &stat, acl);
}

int
restore_directories(const struct input *input)
{
    VISIT_VOLUME();
    SW_AUTO_FOUND found = {0};
    int rc = 0;

    for (guint i = 0; i < input->places->len && (rc == 0 || rc == -ESRCH); i++)
        rc = find_directory(volume, g_array_index(input->places, struct sw_dentry, i).parent,
                            &found);
    return rc == -ESRCH ? 0 : rc;
}

void
restore_abandon(const struct input *input)
{
    VISIT_VOLUME();
    struct sw_census census;

    if (sw_labels_read(volume, &census) == 0 && sw_census_is_settled(&census))
        return;
    for (uint64_t piece = 0; piece == 0 || layout_extent(input, piece).length > 0; piece++) {
        struct sw_gfid gfid = layout_piece_gfid(input, piece);
        g_autoptr(GArray) places = places_of(input, piece);
        SW_AUTO_FOUND found = {0};

        if (gf_uuid_is_null(gfid.bytes) || sw_find(volume, gfid, &found) < 0 ||
            !sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR))
            continue;
        for (guint i = 0; i < places->len; i++)
            (void)sw_remove(volume, &g_array_index(places, struct sw_dentry, i), gfid);
    }
}
