/* Reading the reports that clients have left on the bricks. */
#include "daemons/recovery/gluster/gluster.h"

#include "daemons/recovery/inputs.h"
#include "lib/recovery/gluster/reports.h"

/*
 * Earlier clients stored no reports. They set one of these flags on the hidden directory, which
 * says that some file with that gfid modulo 64 has changed. One may still be on a brick after an
 * upgrade.
 */
#define FLAG_PREFIX "trusted.spillway.untold."
#define FLAG_GROUPS 64

static int
read_flags(const struct sw_volume *brick, report_visitor *visit)
{
    SW_AUTO_LOC loc = {.inode = sw_bare_inode(brick, sw_hidden_directory)};
    SW_AUTO_DICT *xattrs = NULL;

    gf_uuid_copy(loc.gfid, sw_hidden_directory.bytes);
    int rc = loc.inode ? syncop_getxattr(brick->dht, &loc, &xattrs, NULL, NULL, NULL) : -ENOMEM;
    for (unsigned group = 0; rc >= 0 && group < FLAG_GROUPS; group++) {
        g_autofree char *key = g_strdup_printf(FLAG_PREFIX "%u", group);
        if (!sw_dict_has(xattrs, key))
            continue;

        g_autoptr(GArray) files = catalog_files(false);
        inputs_request_search(); /* the file may be a new input */
        for (guint i = 0; i < files->len; i++) {
            struct sw_gfid file = g_array_index(files, struct sw_gfid, i);

            if (file.bytes[15] % FLAG_GROUPS == group)
                visit(&(struct sw_report){.id = sw_random_id(), .done = true, .file = file});
        }
        (void)syncop_removexattr(brick->dht, &loc, key, NULL, NULL);
    }
    return MIN(rc, 0);
}

static int
read_entry(const struct sw_volume *brick, inode_t *directory, const gf_dirent_t *entry,
           void *context)
{
    report_visitor **visit = context;
    struct sw_report_copy copy;
    struct sw_report report;

    if (sw_report_load(brick, brick->dht, entry, &report, &copy) == 0 && (*visit)(&report))
        sw_report_remove(brick, &copy);
    return 0;
}

int
reports_each(report_visitor *visit)
{
    USE_VOLUME();
    /* A bare inode, since other threads assume that distribute has looked up those in the table. */
    SW_AUTO_INODE *directory = sw_bare_inode(volume, sw_hidden_directory);
    int rc = 0;

    for (const xlator_list_t *child = volume->dht->children; child; child = child->next) {
        const struct sw_volume brick = {child->xlator, volume->table};
        int error = read_flags(&brick, visit);

        if (error == 0)
            error = gluster_list(&brick, directory, read_entry, &visit);
        rc = error < 0 ? error : rc;
    }
    return rc;
}
