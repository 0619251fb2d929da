#include "lib/recovery/gluster/labels.h"

#include "lib/common/io.h"

#define LABEL_XATTR "trusted.spillway.stamp"

static int
read_label(xlator_t *brick, inode_t *inode, struct sw_label *label)
{
    char text[SW_LABEL_TEXT_SIZE];
    int rc = sw_sync_get_text(brick, inode, LABEL_XATTR, text, sizeof(text));

    if (rc == -ENOENT || rc == -ESTALE)
        return -ENODATA;
    return rc < 0 ? rc : sw_label_parse(text, label);
}

int
sw_labels_write(const struct sw_volume *volume, const struct sw_label *label)
{
    SW_AUTO_LOOKUP root = {0};
    SW_AUTO_LOOKUP hidden = {0};
    char text[SW_LABEL_TEXT_SIZE];
    struct sw_label old;
    int rc = sw_sync_lookup(volume, sw_root_gfid, &root);

    /* A lookup by name also makes the directory on the bricks that lack it. */
    rc = rc < 0 ? rc : sw_sync_lookup_name(volume, root.inode, SW_HIDDEN_NAME, &hidden);
    if (rc == -ENOENT) {
        rc = sw_sync_create(volume, root.inode, SW_HIDDEN_NAME, S_IFDIR | S_IRWXU,
                            sw_hidden_directory, NULL);
        rc = rc < 0 ? rc : sw_sync_lookup_name(volume, root.inode, SW_HIDDEN_NAME, &hidden);
    }
    if (rc == 0 && !sw_gfid_equal(sw_gfid_from(hidden.stat.ia_gfid), sw_hidden_directory))
        return -EEXIST;

    /* Blank bricks first, or a concurrent reader would see a blank brick in the new epoch. */
    sw_label_format(label, text);
    for (int pass = 0; pass < 2; pass++) {
        for (const xlator_list_t *brick = volume->dht->children; brick && rc == 0;
             brick = brick->next) {
            int found = read_label(brick->xlator, hidden.inode, &old);

            if (pass == 0 ? found == -ENODATA : found == 0 && old.epoch <= label->epoch)
                rc = sw_sync_set_text(brick->xlator, hidden.inode, LABEL_XATTR, text);
        }
    }
    return rc;
}

int
sw_labels_read(const struct sw_volume *volume, struct sw_health *health)
{
    SW_AUTO_INODE *inode = sw_bare_inode(volume, sw_hidden_directory);
    int rc = inode ? 0 : -ENOMEM;

    *health = (struct sw_health){0};
    for (const xlator_list_t *brick = volume->dht->children; brick && rc == 0;
         brick = brick->next) {
        struct sw_label label;
        int found = read_label(brick->xlator, inode, &label);

        health->bricks++;
        health->down += found < 0 && found != -ENODATA;
        rc = found == -EPROTO ? found : 0;
        if (found == 0)
            sw_health_add(health, &label);
    }
    if (rc == 0 && sw_health_revise(health)) {
        if (sw_labels_write(volume, &health->label) == 0)
            health->labelled = health->bricks;
        else
            health->down = 1; /* so that nobody trusts labels that could not be written */
    }
    return rc;
}
