#include "lib/recovery/gluster/labels.h"

#include "lib/common/io.h"

#define STAMP_XATTR "trusted.spillway.stamp"

const struct sw_gfid sw_hidden_directory = {{0x5b, 0x11, 0x1d, 0xa7, 0x2e, 0xc0, 0x4f, 0x3e, 0x8a,
                                             0x61, 0x90, 0x3c, 0x57, 0xd2, 0x0e, 0x14}};

static int
read_stamp(xlator_t *brick, inode_t *inode, struct sw_label *stamp)
{
    char text[SW_STAMP_TEXT_SIZE];
    int rc = sw_get_text(brick, inode, STAMP_XATTR, text, sizeof(text));

    if (rc == -ENOENT || rc == -ESTALE)
        return -ENODATA;
    return rc < 0 ? rc : sw_label_parse(text, stamp);
}

int
sw_labels_write(const struct sw_volume *volume, const struct sw_label *stamp)
{
    SW_AUTO_FOUND root = {0};
    SW_AUTO_FOUND hidden = {0};
    char text[SW_STAMP_TEXT_SIZE];
    struct sw_label old;
    int rc = sw_find(volume, sw_root_gfid, &root);

    /* A lookup by name also makes the directory on the bricks that lack it. */
    rc = rc < 0 ? rc : sw_find_in(volume, root.inode, SW_HIDDEN_NAME, &hidden);
    if (rc == -ENOENT) {
        rc = sw_create(volume, root.inode, SW_HIDDEN_NAME, S_IFDIR | S_IRWXU, sw_hidden_directory,
                       NULL);
        rc = rc < 0 ? rc : sw_find_in(volume, root.inode, SW_HIDDEN_NAME, &hidden);
    }
    if (rc == 0 && !sw_gfid_equal(sw_gfid_from(hidden.stat.ia_gfid), sw_hidden_directory))
        return -EEXIST;

    /* Blank bricks first, or someone who counted meanwhile would see a loss in the new epoch. */
    sw_label_format(stamp, text);
    for (int pass = 0; pass < 2; pass++) {
        for (const xlator_list_t *brick = volume->dht->children; brick && rc == 0;
             brick = brick->next) {
            int found = read_stamp(brick->xlator, hidden.inode, &old);

            if (pass == 0 ? found == -ENODATA : found == 0 && old.epoch <= stamp->epoch)
                rc = sw_set_text(brick->xlator, hidden.inode, STAMP_XATTR, text);
        }
    }
    return rc;
}

int
sw_labels_read(const struct sw_volume *volume, struct sw_census *census)
{
    SW_AUTO_INODE *inode = sw_bare_inode(volume, sw_hidden_directory);
    int rc = inode ? 0 : -ENOMEM;

    *census = (struct sw_census){0};
    for (const xlator_list_t *brick = volume->dht->children; brick && rc == 0;
         brick = brick->next) {
        struct sw_label stamp;
        int found = read_stamp(brick->xlator, inode, &stamp);

        census->bricks++;
        census->down += found < 0 && found != -ENODATA;
        rc = found == -EPROTO ? found : 0;
        if (found == 0)
            sw_census_add(census, &stamp);
    }
    if (rc == 0 && sw_census_revise(census)) {
        if (sw_labels_write(volume, &census->stamp) == 0)
            census->stamped = census->bricks;
        else
            census->down = 1; /* or as good as */
    }
    return rc;
}
