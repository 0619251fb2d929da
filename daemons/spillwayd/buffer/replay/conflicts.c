#include "daemons/spillwayd/buffer/replay/conflicts.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "lib/program/brick_paths.h"

#include <fcntl.h>

#define BATCH_SIZE 256

struct sw_dentry
conflict_dentry(const struct sw_dentry *dentry, struct sw_gfid gfid, unsigned number)
{
    struct sw_dentry renamed = *dentry;
    char suffix[48];

    if (number == 0)
        return renamed;
    (void)sw_format(suffix, sizeof(suffix), SW_PFS_CONFLICT "%.*s%s%.0u", SW_PFS_CONFLICT_DIGITS,
                    sw_gfid_text(gfid).text, number > 1 ? "-" : "", number > 1 ? number : 0);
    (void)sw_format(renamed.name, sizeof(renamed.name), "%.*s%s", (int)(NAME_MAX - strlen(suffix)),
                    dentry->name, suffix);
    return renamed;
}

static void
add_to_table(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    LOCK_SCOPE(&brick->lock);
    g_hash_table_replace(brick->conflicts, g_memdup2(&gfid, sizeof(gfid)),
                         g_memdup2(dentry, sizeof(*dentry)));
}

static int
load_one(int directory_fd, const char *name, void *brick)
{
    char text[2 + SW_DENTRY_TEXT_SIZE];
    struct sw_dentry dentry;
    struct sw_gfid gfid;

    if (sw_gfid_parse(name, &gfid) && sw_read_link(directory_fd, name, text, sizeof(text)) == 0 &&
        g_str_has_prefix(text, "1 ") && sw_dentry_parse(text + 2, &dentry) == 0)
        add_to_table(brick, gfid, &dentry);
    return 0;
}

void
conflicts_load(struct brick *brick)
{
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, SW_BRICK_CONFLICTS);

    (void)sw_each_name(fd, ".", load_one, brick);
}

static bool
is_known(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    LOCK_SCOPE(&brick->lock);
    const struct sw_dentry *known = g_hash_table_lookup(brick->conflicts, &gfid);

    return known && sw_dentry_equal(known, dentry);
}

void
conflict_record(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    char text[2 + SW_DENTRY_TEXT_SIZE] = "1 ";

    if (is_known(brick, gfid, dentry))
        return;
    g_autofree char *path = sw_brick_printable_path(brick->self.brick, gfid);
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, SW_BRICK_CONFLICTS);

    g_warning("%s: %s: someone else has made or changed the PFS file of that name, so the volume's "
              "is beside it",
              brick->self.brick, path);
    sw_dentry_format(dentry, text + 2);
    (void)sw_replace_link(fd, sw_gfid_text(gfid).text, text);
    add_to_table(brick, gfid, dentry);
}

bool
conflict_forget(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    if (!is_known(brick, gfid, dentry))
        return false;
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, SW_BRICK_CONFLICTS);

    (void)unlinkat(fd, sw_gfid_text(gfid).text, 0);
    LOCK_SCOPE(&brick->lock);
    return g_hash_table_remove(brick->conflicts, &gfid);
}

static bool
exists(int parent_fd, const char *name)
{
    return sw_pfs_check_name(parent_fd, name) != -ENOENT;
}

static void
review(struct tree *tree, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    SW_AUTO_FD parent_fd = directory_map_open(tree, dentry->parent);
    bool has_conflict_name = false;

    if (backlog_first(tree->backlog, gfid) || (parent_fd < 0 && parent_fd != -ENOENT))
        return;
    for (unsigned number = 1; parent_fd >= 0 && !has_conflict_name && number <= CONFLICT_MAX_NAMES;
         number++)
        has_conflict_name = exists(parent_fd, conflict_dentry(dentry, gfid, number).name);
    if (has_conflict_name && exists(parent_fd, dentry->name))
        return;

    struct stat status;
    int kind = sw_brick_kind(tree->brick, gfid, &status);
    if (has_conflict_name && kind == SW_KIND_DIRECTORY)
        (void)tree_apply(tree, &(struct step){ACTION_MOVE_DIRECTORY, gfid}, BACKLOG_NOW);
    else if (has_conflict_name && brick_view_has_name(tree, gfid, dentry) > 0)
        (void)sw_tier_send(tree->control_fd, (struct sw_request){.op = SW_OP_SHOW, .gfid = gfid},
                           "", 0);
    else
        (void)conflict_forget(tree->owner, gfid, dentry);
}

void
conflicts_review(struct tree *tree)
{
    struct brick *brick = tree->owner;
    /* Only this thread changes the table. */
    guint count;
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(brick->conflicts, &count);
    guint first = count > BATCH_SIZE ? (guint)g_random_int_range(0, (gint32)count) : 0;

    for (guint i = 0; i < MIN(count, BATCH_SIZE); i++) {
        struct sw_gfid gfid = *(struct sw_gfid *)keys[(first + i) % count];
        struct sw_dentry dentry = *(struct sw_dentry *)g_hash_table_lookup(brick->conflicts, &gfid);

        review(tree, gfid, &dentry);
    }
}
