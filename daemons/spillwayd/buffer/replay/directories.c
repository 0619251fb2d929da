/*
 * Creating, moving and removing directories. Every brick tries; the first finds work to do.
 *
 * One that is to be renamed into place, or to take the place of another, is made under a temporary
 * name. It is moved once all bricks have shown its files, so it appears whole.
 */
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/conflicts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static struct sw_dentry
temporary_place(struct sw_gfid parent, const char *purpose)
{
    struct sw_dentry place = {parent};

    (void)sw_format(place.name, sizeof(place.name), SW_PFS_HOME "-%s-%016" PRIx64, purpose,
                    sw_random_id());
    return place;
}

/* Whether the volume has the directory, or has changes to it that the PFS has yet to follow. */
static bool
is_in_use(const struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry place;

    return backlog_view_directory(tree->backlog, directory, BACKLOG_NOW, &place) != -ENOENT ||
           backlog_of(tree->backlog, directory);
}

/*
 * What may be someone's only copy is moved aside, never removed. -ENOTEMPTY for a directory that
 * only others have files in, which stays where it is.
 */
int
directory_vacate(struct tree *tree, int parent_fd, const struct sw_dentry *place)
{
    struct sw_dentry aside = temporary_place(place->parent, "displaced");
    struct occupant occupant;
    int rc = occupant_identify(tree, parent_fd, place->name, &occupant);
    if (rc < 0 || occupant.kind == OCCUPANT_NONE)
        return rc;

    tree_touch(tree, parent_fd);
    if (occupant.kind == OCCUPANT_COPY)
        return occupant_remove(tree, parent_fd, place->name, &occupant);
    if (!S_ISDIR(occupant.status.st_mode))
        return sw_check(renameat(parent_fd, place->name, parent_fd, aside.name));
    if (occupant.kind == OCCUPANT_DIRECTORY && is_in_use(tree, occupant.gfid))
        return map_move(tree, occupant.gfid, place, &aside);
    rc = sw_check(unlinkat(parent_fd, place->name, AT_REMOVEDIR));
    if (rc == 0 && occupant.kind == OCCUPANT_DIRECTORY)
        return map_forget(tree, occupant.gfid, occupant.status.st_ino);
    return rc == -EEXIST ? -ENOTEMPTY : rc;
}

/* -ESTALE if it has gone without a snapshot. */
static int
open_source(const struct tree *tree, struct sw_gfid directory)
{
    int fd = source_open_directory(tree, directory);

    if (fd == -ENOENT)
        fd = sw_check(open(sw_brick_snapshot(tree->brick, directory, 0).path, DIRECTORY_FLAGS));
    return fd == -ENOENT ? -ESTALE : fd;
}

/*
 * Makes room for a new directory, or chooses another name for it. One that is there already, with
 * released files in it perhaps, is joined; but no user gets another's directory that way.
 */
static int
choose_name(struct tree *tree, struct sw_gfid directory, uid_t owner, int parent_fd,
            struct sw_dentry *place)
{
    const struct sw_dentry wanted = *place;

    for (unsigned number = 0; number <= CONFLICT_NAMES; number++) {
        struct occupant occupant;

        *place = conflict_place(&wanted, directory, number);
        int rc = occupant_identify(tree, parent_fd, place->name, &occupant);
        if (rc < 0)
            return rc;

        bool is_volumes = occupant.kind == OCCUPANT_COPY ||
                          (occupant.kind == OCCUPANT_DIRECTORY && is_in_use(tree, occupant.gfid));
        if (backlog_has_renamed(tree->backlog, directory, BACKLOG_NOW) ||
            (is_volumes && backlog_of(tree->backlog, directory))) {
            *place = temporary_place(place->parent, "incomplete");
            return 0;
        }
        if (is_volumes || !S_ISDIR(occupant.status.st_mode))
            rc = directory_vacate(tree, parent_fd, place);
        else if (owner != 0 && owner != occupant.status.st_uid)
            continue;
        else if (occupant.kind == OCCUPANT_DIRECTORY)
            rc =
                map_alias(tree, occupant.gfid, directory); /* other jobs may have names to remove */
        if (rc == 0 && number > 0)
            conflict_note(tree->owner, directory, &wanted);
        return rc;
    }
    return -EEXIST;
}

static int
wanted_place(struct tree *tree, struct sw_gfid directory, unsigned depth, struct sw_dentry *place)
{
    int rc = depth > SW_MAX_DEPTH
                 ? -ELOOP
                 : backlog_view_directory(tree->backlog, directory, tree->time_ns, place);

    if (rc == 0 && sw_gfid_equal(place->parent, sw_root_gfid) &&
        strcmp(place->name, SW_PFS_HOME) == 0)
        return -EPERM;
    return rc == -ENOENT ? -ESTALE : rc;
}

static int
open_at_depth(struct tree *tree, struct sw_gfid directory, unsigned depth, struct sw_dentry *place)
{
    struct sw_dentry above;
    struct stat status;
    int rc = map_open_own(tree, directory, place);
    if (rc != -ENOENT)
        return rc;

    rc = wanted_place(tree, directory, depth, place);
    SW_AUTO_FD parent_fd = rc < 0 ? rc : open_at_depth(tree, place->parent, depth + 1, &above);
    SW_AUTO_FD source_fd = parent_fd < 0 ? parent_fd : open_source(tree, directory);
    rc = source_fd < 0 ? source_fd : sw_check(fstat(source_fd, &status));
    rc = rc < 0 ? rc : choose_name(tree, directory, status.st_uid, parent_fd, place);
    rc = rc < 0 ? rc : sw_ensure_directory(parent_fd, place->name, S_IRWXU);
    if (rc < 0)
        return rc;

    tree_touch(tree, parent_fd);
    SW_AUTO_FD fd = sw_check(openat(parent_fd, place->name, DIRECTORY_FLAGS));
    rc = fd < 0 ? fd : sw_attributes_copy(source_fd, fd);
    rc = rc < 0 ? rc : map_record(tree, directory, place, fd);
    if (rc < 0 && g_str_has_prefix(place->name, SW_PFS_HOME "-incomplete-"))
        (void)unlinkat(parent_fd, place->name, AT_REMOVEDIR);
    if (rc == 0)
        tree_touch(tree, fd);
    return rc < 0 ? rc : sw_steal(&fd);
}

int
directory_open(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry place;

    return open_at_depth(tree, directory, 0, &place);
}

static int
refresh(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry place;
    SW_AUTO_FD fd = map_open_own(tree, directory, &place);
    SW_AUTO_FD source_fd = fd < 0 ? fd : source_open_directory(tree, directory);

    if (source_fd < 0)
        return source_fd == -ENOENT ? 0 : source_fd;
    tree_touch(tree, fd);
    return sw_attributes_copy(source_fd, fd);
}

static int
make(struct tree *tree, struct sw_gfid directory)
{
    struct sw_dentry wanted;
    struct sw_dentry current;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return refresh(tree, directory);
    SW_AUTO_FD existing = map_open_own(tree, directory, &current);
    SW_AUTO_FD made = existing == -ENOENT ? open_at_depth(tree, directory, 0, &current) : -1;
    int rc = existing >= 0 ? refresh(tree, directory) : existing == -ENOENT ? made : existing;

    rc = rc < 0 ? rc : wanted_place(tree, directory, 0, &wanted);
    return rc < 0 ? rc : sw_dentry_equal(&current, &wanted) ? 0 : TREE_NOT_IN_PLACE;
}

/* In one step where the PFS can do that, so that the name is never absent. */
static int
take_place(struct tree *tree, struct sw_gfid directory, int fd, const struct sw_dentry *current,
           int parent_fd, const struct sw_dentry *wanted)
{
    struct occupant occupant;
    struct stat own;
    int rc = sw_check(fstat(fd, &own));

    rc = rc < 0 ? rc : occupant_identify(tree, parent_fd, wanted->name, &occupant);
    if (rc < 0 || (occupant.kind != OCCUPANT_NONE && occupant.status.st_ino == own.st_ino))
        return rc;
    if (occupant.kind == OCCUPANT_DIRECTORY && sw_gfid_equal(current->parent, wanted->parent) &&
        is_in_use(tree, occupant.gfid) &&
        (rc = map_exchange(tree, directory, own.st_ino, current, wanted)) != -EINVAL)
        return rc;
    rc = directory_vacate(tree, parent_fd, wanted);
    return rc < 0 ? rc : map_move(tree, directory, current, wanted);
}

/* From the top down, so that no directory is ever moved into itself. */
static int
move(struct tree *tree, struct sw_gfid directory, unsigned depth)
{
    struct sw_dentry wanted;
    struct sw_dentry current;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return 0;
    int rc = wanted_place(tree, directory, depth, &wanted);
    rc = rc < 0 ? rc : move(tree, wanted.parent, depth + 1);
    if (rc < 0 || (depth > 0 && !backlog_has_renamed(tree->backlog, directory, tree->time_ns)))
        return rc;

    SW_AUTO_FD parent_fd = directory_open(tree, wanted.parent);
    SW_AUTO_FD fd = parent_fd < 0 ? parent_fd : open_at_depth(tree, directory, 0, &current);
    rc = fd < 0 ? fd : -ENOTEMPTY;
    for (unsigned number = 0; rc == -ENOTEMPTY && number <= CONFLICT_NAMES; number++) {
        struct sw_dentry place = conflict_place(&wanted, directory, number);

        rc = take_place(tree, directory, fd, &current, parent_fd, &place);
        if (rc == 0 && number > 0)
            conflict_note(tree->owner, directory, &wanted);
        else if (rc == 0)
            (void)conflict_forget(tree->owner, directory, &wanted);
    }
    return rc;
}

static int
hand_over(int directory_fd, const char *name, void *heir_fd)
{
    struct stat status;

    if (fstatat(*(int *)heir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
        (void)renameat(directory_fd, name, *(int *)heir_fd, name);
    return 0;
}

/* Others' files return to their path, in the directory that has taken this one's place. */
static int
merge_into_heir(struct tree *tree, const struct step *step, int fd, int parent_fd, const char *name)
{
    struct occupant heir;
    struct stat own;
    SW_AUTO_FD above_fd = step->place.name[0] ? map_open(tree, step->place.parent) : -1;

    if (above_fd < 0 || occupant_identify(tree, above_fd, step->place.name, &heir) < 0 ||
        heir.kind != OCCUPANT_DIRECTORY || sw_gfid_equal(heir.gfid, step->gfid) ||
        fstat(fd, &own) < 0 || own.st_uid != heir.status.st_uid)
        return 0;
    SW_AUTO_FD heir_fd = openat(above_fd, step->place.name, DIRECTORY_FLAGS);
    if (heir_fd < 0 || sw_each_name(fd, ".", hand_over, &heir_fd) < 0)
        return 0;
    tree_touch(tree, heir_fd);
    return unlinkat(parent_fd, name, AT_REMOVEDIR) == 0 ? map_alias(tree, step->gfid, heir.gfid)
                                                        : 0;
}

/* One that another job has yet to empty goes when that job's files do, and so may those above it.
 */
static int
remove_directory(struct tree *tree, struct step step)
{
    for (unsigned depth = 0; depth <= SW_MAX_DEPTH; depth++) {
        struct sw_dentry place;
        struct stat status;
        SW_AUTO_FD fd = map_open_own(tree, step.gfid, &place);
        int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
        SW_AUTO_FD parent_fd = rc < 0 ? rc : map_open(tree, place.parent);
        if (parent_fd < 0)
            return parent_fd == -ENOENT ? 0 : parent_fd;

        if (step.action == ACTION_RELEASE_DIRECTORY)
            return map_forget(tree, step.gfid, status.st_ino);
        tree_touch(tree, parent_fd);
        rc = sw_check(unlinkat(parent_fd, place.name, AT_REMOVEDIR));
        if (rc == -ENOTEMPTY || rc == -EEXIST)
            return merge_into_heir(tree, &step, fd, parent_fd, place.name);
        rc = rc < 0 ? rc : map_forget(tree, step.gfid, status.st_ino);
        if (rc < 0 || sw_gfid_equal(place.parent, sw_root_gfid) || is_in_use(tree, place.parent))
            return rc;
        step = (struct step){ACTION_REMOVE_DIRECTORY, place.parent};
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
