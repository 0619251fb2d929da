/*
 * Creates, moves and removes directories on the PFS. Every brick applies the same steps, and only
 * the first finds anything to do.
 *
 * A directory that has been renamed, or that replaces another, is created under a temporary name.
 * It is moved once all bricks have shown their files in it, so it appears complete.
 */
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/conflicts.h"
#include "daemons/spillwayd/buffer/replay/stale_replica.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static struct sw_dentry
temporary_dentry(struct sw_gfid parent, const char *purpose)
{
    struct sw_dentry dentry = {parent};

    (void)sw_format(dentry.name, sizeof(dentry.name), SW_PFS_HIDDEN_DIRECTORY "-%s-%016" PRIx64,
                    purpose, sw_random_id());
    return dentry;
}

/* Whether the volume has the directory, or has changes to it that the PFS has yet to follow. */
static bool
is_in_use(const struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry dentry;

    return backlog_view_directory(tree->backlog, directory, BACKLOG_NOW, &dentry) != -ENOENT ||
           backlog_first(tree->backlog, directory);
}

/*
 * Frees a name. Whatever may be the only copy of some data is renamed, never removed. -ENOTEMPTY
 * for what keeps its name: a directory that holds only foreign files, or what has it in the volume.
 */
int
directory_vacate(struct tree *tree, int parent_fd, const struct sw_dentry *dentry)
{
    struct sw_dentry aside = temporary_dentry(dentry->parent, "displaced");
    struct occupant occupant;
    int rc = occupant_identify(tree, parent_fd, dentry, &occupant);
    if (rc < 0 || occupant.kind == OCCUPANT_NONE)
        return rc;
    if ((occupant.kind == OCCUPANT_COPY || occupant.kind == OCCUPANT_DIRECTORY) &&
        (rc = stale_replica_may_take_name(tree, dentry, occupant.gfid)) <= 0)
        return rc < 0 ? rc : -ENOTEMPTY;

    tree_sync_later(tree, parent_fd);
    if (occupant.kind == OCCUPANT_COPY)
        return occupant_remove(tree, parent_fd, dentry->name, &occupant);
    if (!S_ISDIR(occupant.status.st_mode))
        return sw_pfs_rename(parent_fd, dentry->name, parent_fd, aside.name, 0);
    if (occupant.kind == OCCUPANT_DIRECTORY && is_in_use(tree, occupant.gfid))
        return directory_map_rename(tree, occupant.gfid, dentry, &aside, NULL);
    rc = sw_pfs_unlink(parent_fd, dentry->name, AT_REMOVEDIR);
    if (rc == 0 && occupant.kind == OCCUPANT_DIRECTORY)
        return sw_directory_map_forget(tree->hidden_fd, occupant.gfid, occupant.status.st_ino);
    return rc == -EEXIST ? -ENOTEMPTY : rc;
}

/* Opens the brick's directory, or its clone. -ESTALE if it was removed without one. */
static int
open_on_brick(const struct tree *tree, struct sw_gfid directory)
{
    int fd = brick_view_open_directory(tree, directory);

    if (fd == -ENOENT)
        fd = sw_check(open(sw_brick_clone(tree->brick, directory, 0).path, DIRECTORY_FLAGS));
    return fd == -ENOENT ? -ESTALE : fd;
}

/* Gluster hides self-heal's directory instead of closing it, and files of any user pass through it.
 */
static int
copy_attributes(const struct tree *tree, struct sw_gfid directory, int source_fd, int fd)
{
    return sw_is_anonymous_directory(tree->pfs->volume_id, directory)
               ? sw_check(fchmod(fd, S_IRWXU))
               : sw_attributes_copy(source_fd, fd);
}

static int remove_directory(struct tree *tree, struct step step);

/* One that still holds another job's files is moved aside instead, and `displaced` is set. */
static int
reuse(struct tree *tree, struct sw_gfid removed, struct sw_gfid successor, int parent_fd,
      const struct sw_dentry *dentry, struct sw_gfid *displaced)
{
    struct sw_dentry aside = temporary_dentry(dentry->parent, "displaced");
    int rc = sw_awaits_removal(tree->pfs, tree->hidden_fd, parent_fd, dentry);

    if (rc <= 0)
        return rc < 0 ? rc : directory_map_alias(tree, removed, successor);
    *displaced = removed;
    return directory_map_rename(tree, removed, dentry, &aside, NULL);
}

/*
 * Frees the name for a new directory, or chooses another name. A directory that is there already is
 * reused, since it may hold released files; but never one that belongs to another user.
 */
static int
choose_name(struct tree *tree, struct sw_gfid directory, uid_t owner, int parent_fd,
            struct sw_dentry *dentry, struct sw_gfid *displaced)
{
    const struct sw_dentry wanted = *dentry;

    for (unsigned number = 0; number <= CONFLICT_MAX_NAMES; number++) {
        struct occupant occupant;

        *dentry = conflict_dentry(&wanted, directory, number);
        int rc = occupant_identify(tree, parent_fd, dentry, &occupant);
        if (rc < 0)
            return rc;

        bool belongs_to_volume =
            occupant.kind == OCCUPANT_COPY ||
            (occupant.kind == OCCUPANT_DIRECTORY && is_in_use(tree, occupant.gfid));
        if (backlog_has_renamed(tree->backlog, directory, BACKLOG_NOW) ||
            (belongs_to_volume && backlog_first(tree->backlog, directory))) {
            *dentry = temporary_dentry(dentry->parent, "incomplete");
            return 0;
        }
        if (belongs_to_volume || !S_ISDIR(occupant.status.st_mode))
            rc = directory_vacate(tree, parent_fd, dentry);
        else if (owner != 0 && owner != occupant.status.st_uid)
            continue;
        else if (occupant.kind == OCCUPANT_DIRECTORY)
            rc = reuse(tree, occupant.gfid, directory, parent_fd, dentry, displaced);
        if (rc == 0 && number > 0)
            conflict_record(tree->owner, directory, &wanted);
        return rc;
    }
    return -EEXIST;
}

static int
wanted_dentry(struct tree *tree, struct sw_gfid directory, unsigned depth, struct sw_dentry *dentry)
{
    int rc = depth > SW_MAX_DEPTH
                 ? -ELOOP
                 : backlog_view_directory(tree->backlog, directory, tree->time_ns, dentry);

    if (rc == 0 && sw_gfid_equal(dentry->parent, sw_root_gfid) &&
        strcmp(dentry->name, SW_PFS_HIDDEN_DIRECTORY) == 0)
        return -EPERM;
    return rc == -ENOENT ? -ESTALE : rc;
}

static int
open_at_depth(struct tree *tree, struct sw_gfid directory, unsigned depth, struct sw_dentry *dentry)
{
    struct sw_gfid displaced = sw_root_gfid;
    struct sw_dentry above;
    struct stat status;
    int rc = sw_directory_map_open(tree->hidden_fd, directory, dentry);
    if (rc != -ENOENT)
        return rc;

    rc = wanted_dentry(tree, directory, depth, dentry);
    SW_AUTO_FD parent_fd = rc < 0 ? rc : open_at_depth(tree, dentry->parent, depth + 1, &above);
    SW_AUTO_FD source_fd = parent_fd < 0 ? parent_fd : open_on_brick(tree, directory);
    rc = source_fd < 0 ? source_fd : sw_check(fstat(source_fd, &status));
    rc = rc < 0 ? rc : choose_name(tree, directory, status.st_uid, parent_fd, dentry, &displaced);
    rc = rc < 0
             ? rc
             : sw_pfs_ensure_directory_for(tree->hidden_fd, parent_fd, dentry->name, status.st_uid);
    if (rc < 0)
        return rc;

    tree_sync_later(tree, parent_fd);
    SW_AUTO_FD fd = sw_pfs_open_name(parent_fd, dentry->name, DIRECTORY_FLAGS);
    rc = fd < 0 ? fd : copy_attributes(tree, directory, source_fd, fd);
    rc = rc < 0 ? rc : directory_map_record(tree, directory, dentry, fd);
    if (rc < 0 && g_str_has_prefix(dentry->name, SW_PFS_HIDDEN_DIRECTORY "-incomplete-"))
        (void)sw_pfs_unlink(parent_fd, dentry->name, AT_REMOVEDIR);
    if (rc == 0)
        tree_sync_later(tree, fd);
    if (rc == 0 && !sw_gfid_equal(displaced, sw_root_gfid))
        rc = remove_directory(tree,
                              (struct step){ACTION_REMOVE_DIRECTORY, displaced, .dentry = *dentry});
    return rc < 0 ? rc : sw_steal(&fd);
}

int
directory_open(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry dentry;

    return open_at_depth(tree, directory, 0, &dentry);
}

/* Where root is squashed, a directory gets another owner by being made again, so only while empty.
 */
static int
remake(struct tree *tree, struct sw_gfid directory, const struct sw_dentry *dentry, int source_fd,
       int old_fd)
{
    struct sw_dentry made = temporary_dentry(dentry->parent, "incomplete");
    struct stat source;
    struct stat old;
    SW_AUTO_FD parent_fd = directory_map_open(tree, dentry->parent);
    int rc = parent_fd < 0 ? parent_fd : sw_check(fstat(source_fd, &source));

    rc = rc < 0 ? rc : sw_check(fstat(old_fd, &old));
    rc = rc < 0 ? rc
                : sw_pfs_ensure_directory_for(tree->hidden_fd, parent_fd, made.name, source.st_uid);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_pfs_open_directory(parent_fd, made.name);
    rc = fd < 0 ? fd : sw_attributes_copy(source_fd, fd);
    rc = rc < 0 ? rc : sw_pfs_rename(parent_fd, made.name, parent_fd, dentry->name, 0);
    if (rc < 0) {
        (void)sw_pfs_unlink(parent_fd, made.name, AT_REMOVEDIR);
        return rc == -ENOTEMPTY || rc == -EEXIST ? SW_PFS_OTHER_OWNER : rc;
    }
    (void)sw_pfs_unlink(tree->hidden_fd,
                        sw_pfs_inode_path(SW_DIRECTORY_MAP_INODES, old.st_ino).text, 0);
    return directory_map_record(tree, directory, dentry, fd);
}

static int
is_any_name(int directory_fd, const char *name, void *unused)
{
    return true;
}

static int
refresh(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry dentry;
    SW_AUTO_FD fd = sw_directory_map_open(tree->hidden_fd, directory, &dentry);
    SW_AUTO_FD source_fd = fd < 0 ? fd : brick_view_open_directory(tree, directory);

    if (source_fd < 0)
        return source_fd == -ENOENT ? 0 : source_fd;
    if (stale_replica_would_undo_attributes(tree, directory, source_fd, fd))
        return -EAGAIN;
    int rc = copy_attributes(tree, directory, source_fd, fd);
    if (rc == SW_PFS_OTHER_OWNER && sw_gfid_equal(directory, sw_root_gfid))
        rc = 0; /* the admin has chosen that one's owner */
    if (rc == SW_PFS_OTHER_OWNER && sw_pfs_each_name(fd, ".", is_any_name, NULL) == 0)
        return remake(tree, directory, &dentry, source_fd, fd);
    tree_sync_later(tree, fd);
    return rc;
}

/* The heal will make a journal entry of its own. */
static int
refresh_unless_stale(struct tree *tree, struct sw_gfid directory)
{
    int rc = refresh(tree, directory);

    return rc == -EAGAIN ? 0 : rc;
}

static int
make(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry wanted;
    struct sw_dentry current;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return refresh_unless_stale(tree, directory);
    SW_AUTO_FD existing = sw_directory_map_open(tree->hidden_fd, directory, &current);
    SW_AUTO_FD made = existing == -ENOENT ? open_at_depth(tree, directory, 0, &current) : -1;
    const struct change *first = backlog_first(tree->backlog, directory);
    int rc = existing == -ENOENT ? made : existing;

    /* A rename leaves its attributes, in case others have changed them on the PFS. */
    if (existing >= 0 && !(first && first->kind == SW_JOURNAL_NAME))
        rc = refresh_unless_stale(tree, directory);

    rc = rc < 0 ? rc : wanted_dentry(tree, directory, 0, &wanted);
    return rc < 0 ? rc : sw_dentry_equal(&current, &wanted) ? 0 : TREE_DEFERRED;
}

/* Exchanges the two directories where the PFS can, so that the name never disappears. */
static int
move_to(struct tree *tree, struct sw_gfid directory, int fd, const struct sw_dentry *current,
        int parent_fd, const struct sw_dentry *wanted)
{
    struct occupant occupant;
    struct stat own;
    int rc = sw_check(fstat(fd, &own));

    rc = rc < 0 ? rc : occupant_identify(tree, parent_fd, wanted, &occupant);
    if (rc < 0 || (occupant.kind != OCCUPANT_NONE && occupant.status.st_ino == own.st_ino))
        return rc;
    if (occupant.kind == OCCUPANT_DIRECTORY && sw_gfid_equal(current->parent, wanted->parent) &&
        is_in_use(tree, occupant.gfid) &&
        (rc = directory_map_rename(tree, directory, current, wanted, &own.st_ino)) != -EINVAL)
        return rc;
    rc = directory_vacate(tree, parent_fd, wanted);
    return rc < 0 ? rc : directory_map_rename(tree, directory, current, wanted, NULL);
}

/* From the top down, so that no directory is ever moved into itself. */
static int
move(struct tree *tree, struct sw_gfid directory, unsigned depth)
{
    struct sw_dentry wanted;
    struct sw_dentry current;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return 0;
    int rc = wanted_dentry(tree, directory, depth, &wanted);
    if (rc == 0 && sw_is_anonymous_directory(tree->pfs->volume_id, wanted.parent))
        return 0; /* self-heal has yet to give it its name */
    rc = rc < 0 ? rc : move(tree, wanted.parent, depth + 1);
    if (rc < 0 || (depth > 0 && !backlog_has_renamed(tree->backlog, directory, tree->time_ns)))
        return rc;

    SW_AUTO_FD parent_fd = directory_open(tree, wanted.parent);
    SW_AUTO_FD fd = parent_fd < 0 ? parent_fd : open_at_depth(tree, directory, 0, &current);
    if (fd >= 0 && !sw_dentry_equal(&current, &wanted) &&
        !g_str_has_prefix(current.name, SW_PFS_HIDDEN_DIRECTORY "-") &&
        stale_replica_has_missed_rename(tree, directory))
        return -ESTALE;
    rc = fd < 0 ? fd : -ENOTEMPTY;
    for (unsigned number = 0; rc == -ENOTEMPTY && number <= CONFLICT_MAX_NAMES; number++) {
        struct sw_dentry dentry = conflict_dentry(&wanted, directory, number);

        rc = move_to(tree, directory, fd, &current, parent_fd, &dentry);
        if (rc == 0 && number > 0)
            conflict_record(tree->owner, directory, &wanted);
        else if (rc == 0)
            (void)conflict_forget(tree->owner, directory, &wanted);
    }
    return rc;
}

struct merge {
    const struct tree *tree;
    struct sw_gfid directory;
    int successor_fd;
};

static int
move_to_successor(int directory_fd, const char *name, void *context)
{
    const struct merge *merge = context;
    struct sw_dentry dentry;

    if (sw_dentry_set(&dentry, merge->directory, name) == 0 &&
        sw_awaits_removal(merge->tree->pfs, merge->tree->hidden_fd, directory_fd, &dentry) == 0 &&
        sw_pfs_check_name(merge->successor_fd, name) == -ENOENT)
        (void)sw_pfs_rename(directory_fd, name, merge->successor_fd, name, 0);
    return 0;
}

/* Moves foreign files back to their path, into the directory that has replaced this one. */
static int
merge_into_successor(struct tree *tree, const struct step *step, int fd, int parent_fd,
                     const char *name)
{
    struct occupant successor;
    struct stat own;
    SW_AUTO_FD above_fd = step->dentry.name[0] ? directory_map_open(tree, step->dentry.parent) : -1;

    if (above_fd < 0 || occupant_identify(tree, above_fd, &step->dentry, &successor) < 0 ||
        successor.kind != OCCUPANT_DIRECTORY || sw_gfid_equal(successor.gfid, step->gfid) ||
        fstat(fd, &own) < 0 || own.st_uid != successor.status.st_uid)
        return 0;
    SW_AUTO_FD successor_fd = sw_pfs_open_name(above_fd, step->dentry.name, DIRECTORY_FLAGS);
    if (successor_fd < 0 || sw_pfs_each_name(fd, ".", move_to_successor,
                                             &(struct merge){tree, step->gfid, successor_fd}) < 0)
        return 0;
    tree_sync_later(tree, successor_fd);
    return sw_pfs_unlink(parent_fd, name, AT_REMOVEDIR) == 0
               ? directory_map_alias(tree, step->gfid, successor.gfid)
               : 0;
}

/*
 * A directory that still holds another job's files is removed later, with the last of them. So this
 * also removes the parents that the volume no longer has.
 */
static int
remove_directory(struct tree *tree, struct step step)
{
    for (unsigned depth = 0; depth <= SW_MAX_DEPTH; depth++) {
        struct sw_dentry dentry;
        struct stat status;
        SW_AUTO_FD fd = sw_directory_map_open(tree->hidden_fd, step.gfid, &dentry);
        int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
        SW_AUTO_FD parent_fd = rc < 0 ? rc : directory_map_open(tree, dentry.parent);
        if (parent_fd < 0)
            return parent_fd == -ENOENT ? 0 : parent_fd;

        if (step.action == ACTION_RELEASE_DIRECTORY)
            return sw_directory_map_forget(tree->hidden_fd, step.gfid, status.st_ino);
        tree_sync_later(tree, parent_fd);
        rc = sw_pfs_unlink(parent_fd, dentry.name, AT_REMOVEDIR);
        if (rc == -ENOTEMPTY || rc == -EEXIST)
            return merge_into_successor(tree, &step, fd, parent_fd, dentry.name);
        rc = rc < 0 ? rc : sw_directory_map_forget(tree->hidden_fd, step.gfid, status.st_ino);
        if (rc < 0 || sw_gfid_equal(dentry.parent, sw_root_gfid) || is_in_use(tree, dentry.parent))
            return rc;
        step = (struct step){ACTION_REMOVE_DIRECTORY, dentry.parent};
    }
    return 0;
}

int
directory_apply(struct tree *tree, const struct step *step)
{
    switch (step->action) {
    case ACTION_MAKE_DIRECTORY:
        return make(tree, step->gfid);
    case ACTION_MOVE_DIRECTORY:
        return move(tree, step->gfid, 0);
    case ACTION_REFRESH_DIRECTORY:
        return refresh(tree, step->gfid);
    default:
        return sw_gfid_equal(step->gfid, sw_root_gfid) ? 0 : remove_directory(tree, *step);
    }
}
