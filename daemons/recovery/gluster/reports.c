/* Reading the reports that clients have left on the bricks. */
#include "daemons/recovery/gluster/gluster.h"

#include "daemons/recovery/inputs.h"
#include "lib/recovery/gluster/reports.h"

/* A flag on the hidden directory stands for a report on every input of one group. */
#define FLAG_PREFIX "trusted.spillway.untold."
#define FLAG_GROUPS 64

static int
add_flag(dict_t *xattrs, char *key, data_t *value, void *groups)
{
    if (g_str_has_prefix(key, FLAG_PREFIX))
        *(uint64_t *)groups |= UINT64_C(1)
                               << strtoul(key + strlen(FLAG_PREFIX), NULL, 10) % FLAG_GROUPS;
    return 0;
}

static int
read_flags(const struct sw_volume *brick, report_visitor *visit)
{
    SW_AUTO_LOC loc = {.inode = sw_bare_inode(brick, sw_hidden_directory)};
    SW_AUTO_DICT *xattrs = NULL;
    uint64_t groups = 0;

    gf_uuid_copy(loc.gfid, sw_hidden_directory.bytes);
    int rc = loc.inode ? syncop_getxattr(brick->dht, &loc, &xattrs, NULL, NULL, NULL) : -ENOMEM;
    if (rc >= 0 && xattrs)
        dict_foreach(xattrs, add_flag, &groups);
    if (!groups)
        return MIN(rc, 0);

    g_autoptr(GArray) files = catalog_files(false);
    inputs_want_search(); /* for those that are new */
    for (guint i = 0; i < files->len; i++) {
        struct sw_gfid file = g_array_index(files, struct sw_gfid, i);

        if (groups >> file.bytes[15] % FLAG_GROUPS & 1)
            visit(&(struct sw_report){.id = sw_random_id(), .done = true, .file = file});
    }
    for (unsigned group = 0; group < FLAG_GROUPS; group++) {
        g_autofree char *key = g_strdup_printf(FLAG_PREFIX "%u", group);

        if (groups >> group & 1)
            (void)syncop_removexattr(brick->dht, &loc, key, NULL, NULL);
    }
    return 0;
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
    VISIT_VOLUME();
    /* Not the table's inode: others would take that for one that distribute has looked up. */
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
