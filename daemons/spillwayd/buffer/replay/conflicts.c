#include "daemons/spillwayd/buffer/replay/conflicts.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "lib/program/brick_paths.h"

#include <fcntl.h>

#define CONFLICTS SW_BRICK_HOME "/conflicts"
#define REVIEWED_AT_ONCE 256

struct sw_dentry
conflict_place(const struct sw_dentry *place, struct sw_gfid gfid, unsigned number)
{
    struct sw_dentry beside = *place;
    char suffix[48];

    if (number == 0)
        return beside;
    (void)sw_format(suffix, sizeof(suffix), SW_PFS_CONFLICT "%.*s%s%.0u", SW_PFS_CONFLICT_DIGITS,
                    sw_gfid_text(gfid).text, number > 1 ? "-" : "", number > 1 ? number : 0);
    (void)sw_format(beside.name, sizeof(beside.name), "%.*s%s", (int)(NAME_MAX - strlen(suffix)),
                    place->name, suffix);
    return beside;
}

static void
remember(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place)
{
    LOCK_SCOPE(&brick->lock);
    g_hash_table_replace(brick->conflicts, g_memdup2(&gfid, sizeof(gfid)),
                         g_memdup2(place, sizeof(*place)));
}

static int
load_one(int directory_fd, const char *name, void *brick)
{
    char text[2 + SW_DENTRY_TEXT_SIZE];
    struct sw_dentry place;
    struct sw_gfid gfid;

    if (sw_gfid_parse(name, &gfid) && sw_read_link(directory_fd, name, text, sizeof(text)) == 0 &&
        g_str_has_prefix(text, "1 ") && sw_dentry_parse(text + 2, &place) == 0)
        remember(brick, gfid, &place);
    return 0;
}

void
conflicts_load(struct brick *brick)
{
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, CONFLICTS);

    (void)sw_each_name(fd, ".", load_one, brick);
}

static bool
is_known(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place)
{
    LOCK_SCOPE(&brick->lock);
    const struct sw_dentry *known = g_hash_table_lookup(brick->conflicts, &gfid);

    return known && sw_dentry_equal(known, place);
}

void
conflict_note(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place)
{
    char text[2 + SW_DENTRY_TEXT_SIZE] = "1 ";

    if (is_known(brick, gfid, place))
        return;
    g_autofree char *path = sw_brick_printable_path(brick->self.brick, gfid);
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, CONFLICTS);

    g_warning("%s: %s: someone else has made or changed the PFS file of that name, so the volume's "
              "is beside it",
              brick->self.brick, path);
    sw_dentry_format(place, text + 2);
    (void)sw_replace_link(fd, sw_gfid_text(gfid).text, text);
    remember(brick, gfid, place);
}

bool
conflict_forget(struct brick *brick, struct sw_gfid gfid, const struct sw_dentry *place)
{
    if (!is_known(brick, gfid, place))
        return false;
    SW_AUTO_FD fd = sw_brick_open_directory(brick->self.brick, CONFLICTS);

    (void)unlinkat(fd, sw_gfid_text(gfid).text, 0);
    LOCK_SCOPE(&brick->lock);
    return g_hash_table_remove(brick->conflicts, &gfid);
}

static bool
exists(int parent_fd, const char *name)
{
    struct stat status;

    return fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

static void
review(struct tree *tree, struct sw_gfid gfid, const struct sw_dentry *place)
{
    SW_AUTO_FD parent_fd = map_open(tree, place->parent);
    bool is_beside = false;

    if (backlog_of(tree->backlog, gfid) || (parent_fd < 0 && parent_fd != -ENOENT))
        return;
    for (unsigned number = 1; parent_fd >= 0 && !is_beside && number <= CONFLICT_NAMES; number++)
        is_beside = exists(parent_fd, conflict_place(place, gfid, number).name);
    if (is_beside && exists(parent_fd, place->name))
        return;

    struct stat status;
    int kind = sw_brick_kind(tree->brick, gfid, &status);
    if (is_beside && kind == SW_KIND_DIRECTORY)
        (void)tree_apply(tree, &(struct step){ACTION_MOVE_DIRECTORY, gfid}, BACKLOG_NOW);
    else if (is_beside && source_holds(tree, gfid, place) > 0)
        (void)sw_tier_send(tree->control_fd, (struct sw_request){.op = SW_OP_SHOW, .gfid = gfid},
                           "", 0);
    else
        (void)conflict_forget(tree->owner, gfid, place);
}

void
conflicts_review(struct tree *tree)
{
    struct brick *brick = tree->owner;
    /* Only this thread changes the table. */
    guint count;
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(brick->conflicts, &count);
    guint first = count > REVIEWED_AT_ONCE ? (guint)g_random_int_range(0, (gint32)count) : 0;

    for (guint i = 0; i < MIN(count, REVIEWED_AT_ONCE); i++) {
        struct sw_gfid gfid = *(struct sw_gfid *)keys[(first + i) % count];
        struct sw_dentry place = *(struct sw_dentry *)g_hash_table_lookup(brick->conflicts, &gfid);

        review(tree, gfid, &place);
    }
}
