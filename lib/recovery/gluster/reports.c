#include "lib/recovery/gluster/reports.h"

#include "lib/common/io.h"
#include "lib/recovery/gluster/labels.h"

#define NAME_PREFIX "report."
#define REPORT_XATTR "trusted.spillway.report"

static int
store_on(const struct sw_volume *volume, xlator_t *brick, const struct sw_report *report,
         struct sw_report_copy *copy)
{
    SW_AUTO_INODE *directory = sw_bare_inode(volume, sw_hidden_directory);
    SW_AUTO_DICT *xattrs = dict_new();
    char text[SW_REPORT_TEXT_SIZE];
    struct sw_gfid gfid;

    gf_uuid_generate(gfid.bytes);
    (void)sw_format(copy->name, sizeof(copy->name), NAME_PREFIX "%s", sw_gfid_text(gfid).text);
    sw_report_format(report, text);
    int rc = directory ? sw_dict_set(xattrs, REPORT_XATTR, text, strlen(text)) : -ENOMEM;

    /* An internal fop may use the space that a full brick keeps in reserve. */
    rc = rc < 0 ? rc : dict_set_int8(xattrs, GLUSTERFS_INTERNAL_FOP_KEY, 1);
    rc = rc < 0 ? rc
                : sw_sync_create(&(struct sw_volume){brick, volume->table}, directory, copy->name,
                                 S_IFREG | S_IRUSR, gfid, xattrs);
    copy->brick = rc < 0 ? NULL : brick;
    return rc < 0 ? rc : 0;
}

struct sw_report_copy
sw_report_store(const struct sw_volume *volume, const struct sw_report *report)
{
    const xlator_list_t *first = volume->dht->children;
    struct sw_report_copy copy = {0};
    uint64_t count = 1;

    /* The id picks the brick to try first, so that all bricks share the work. */
    for (const xlator_list_t *brick = first->next; brick; brick = brick->next)
        count++;
    for (uint64_t i = report->id % count; i > 0 && first->next; i--)
        first = first->next;
    for (const xlator_list_t *brick = first; count > 0 && !copy.brick; count--) {
        (void)store_on(volume, brick->xlator, report, &copy);
        brick = brick->next ? brick->next : volume->dht->children;
    }
    return copy;
}

int
sw_report_store_everywhere(const struct sw_volume *volume, const struct sw_report *report)
{
    struct sw_report_copy copy;
    int rc = -ENOTCONN;

    for (const xlator_list_t *brick = volume->dht->children; brick; brick = brick->next) {
        int error = store_on(volume, brick->xlator, report, &copy);
        rc = rc == 0 ? 0 : error;
    }
    return rc;
}

int
sw_report_load(const struct sw_volume *volume, xlator_t *brick, const gf_dirent_t *entry,
               struct sw_report *report, struct sw_report_copy *copy)
{
    char text[SW_REPORT_TEXT_SIZE];

    if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 ||
        sw_format(copy->name, sizeof(copy->name), "%s", entry->d_name) < 0)
        return -ENODATA;
    SW_AUTO_INODE *inode = sw_bare_inode(volume, sw_gfid_from(entry->d_stat.ia_gfid));
    if (!inode || gf_uuid_is_null(inode->gfid))
        return -ENODATA;

    int rc = sw_sync_get_text(brick, inode, REPORT_XATTR, text, sizeof(text));
    copy->brick = brick;
    return rc < 0 ? rc : sw_report_parse(text, report);
}

void
sw_report_remove(const struct sw_volume *volume, const struct sw_report_copy *copy)
{
    SW_AUTO_INODE *directory = copy->brick ? sw_bare_inode(volume, sw_hidden_directory) : NULL;
    SW_AUTO_LOC loc = {0};

    if (directory && sw_loc_in(volume, directory, copy->name, &loc) == 0)
        (void)syncop_unlink(copy->brick, &loc, NULL, NULL);
}
