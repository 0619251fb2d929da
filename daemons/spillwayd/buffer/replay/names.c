/* Showing and hiding files. A visible name is one more hard link to the file's hidden copy. */
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/conflicts.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_ATTEMPTS 8 /* against someone who keeps changing the name */
#define NAME_IS_FOREIGN 2

/* Any replica's copy of the file counts. */
static int
remove_if_own(struct tree *tree, int parent_fd, const char *name, struct sw_gfid gfid)
{
    int rc = -EAGAIN;

    for (int attempt = 0; rc == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
        struct occupant occupant;

        rc = occupant_identify(tree, parent_fd, name, &occupant);
        if (rc == 0 && occupant.kind == OCCUPANT_COPY && sw_gfid_equal(occupant.gfid, gfid))
            rc = occupant_remove(tree, parent_fd, name, &occupant);
    }
    return rc;
}

/* Under the names from number `first` on, but for one. */
static int
remove_versions(struct tree *tree, int parent_fd, const struct step *step, unsigned first,
                unsigned last, unsigned spared)
{
    int rc = 0;

    for (unsigned number = first; rc == 0 && number <= last; number++) {
        if (number != spared)
            rc = remove_if_own(tree, parent_fd,
                               conflict_place(&step->place, step->gfid, number).name, step->gfid);
    }
    return rc;
}

static int
hide(struct tree *tree, const struct step *step)
{
    SW_AUTO_FD parent_fd = map_open(tree, step->place.parent);
    if (parent_fd < 0)
        return parent_fd == -ENOENT ? 0 : parent_fd;

    bool had_conflict = conflict_forget(tree->owner, step->gfid, &step->place);
    return remove_versions(tree, parent_fd, step, 0, had_conflict ? CONFLICT_NAMES : 1, UINT_MAX);
}

/* A directory that the volume has removed stays for the sake of what others have put in it. */
static int
take_from_directory(struct tree *tree, int parent_fd, const struct sw_dentry *place,
                    const struct occupant *occupant)
{
    if (occupant->kind != OCCUPANT_DIRECTORY)
        return NAME_IS_FOREIGN;
    if (!tree->exclusive)
        return TREE_NEEDS_EXCLUSIVE;

    int rc = directory_vacate(tree, parent_fd, place);
    return rc == -ENOTEMPTY ? NAME_IS_FOREIGN : rc < 0 ? rc : -EAGAIN;
}

static int
take_name(struct tree *tree, int parent_fd, const struct sw_dentry *place, const char *copy,
          bool may_replace)
{
    struct occupant occupant;
    struct stat own;
    int rc = sw_check(linkat(tree->home_fd, copy, parent_fd, place->name, 0));

    if (rc != -EEXIST)
        return rc;
    rc = sw_check(fstatat(tree->home_fd, copy, &own, AT_SYMLINK_NOFOLLOW));
    rc = rc < 0 ? rc : occupant_identify(tree, parent_fd, place->name, &occupant);
    if (rc < 0 || occupant.kind == OCCUPANT_NONE)
        return rc < 0 ? rc : -EAGAIN;
    if (occupant.status.st_ino == own.st_ino)
        return 0;
    if (!may_replace)
        return TREE_NOT_IN_PLACE;
    if (S_ISDIR(occupant.status.st_mode))
        return take_from_directory(tree, parent_fd, place, &occupant);
    if (occupant.kind == OCCUPANT_FOREIGN &&
        !occupant_equals(tree, parent_fd, place->name, &occupant, copy))
        return NAME_IS_FOREIGN;
    return occupant_replace(tree, parent_fd, place->name, &occupant, copy);
}

static int
show(struct tree *tree, const struct step *step)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, step->gfid, step->copy_id, "");
    SW_AUTO_FD parent_fd = tree->exclusive ? directory_open(tree, step->place.parent)
                                           : map_open(tree, step->place.parent);
    if (parent_fd < 0)
        return parent_fd == -ENOENT && !tree->exclusive ? TREE_NEEDS_EXCLUSIVE : parent_fd;

    int rc = copy_refresh(tree, step->gfid, step->copy_id);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    tree_touch(tree, parent_fd);
    for (unsigned number = 0, attempts = 0; number <= CONFLICT_NAMES && attempts < MAX_ATTEMPTS;) {
        struct sw_dentry place = conflict_place(&step->place, step->gfid, number);

        rc = take_name(tree, parent_fd, &place, copy.text, step->action == ACTION_SHOW);
        if (rc == 0 && number > 0)
            conflict_note(tree->owner, step->gfid, &step->place);
        if (rc == 0 && (number > 0 || conflict_forget(tree->owner, step->gfid, &step->place)))
            return remove_versions(tree, parent_fd, step, 1, CONFLICT_NAMES, number);
        if (rc != NAME_IS_FOREIGN && rc != -EAGAIN)
            return rc;
        number += rc == NAME_IS_FOREIGN;
        attempts += rc == -EAGAIN;
    }
    return -EEXIST;
}

int
name_apply(struct tree *tree, const struct step *step)
{
    return step->action == ACTION_HIDE ? hide(tree, step) : show(tree, step);
}

bool
name_was_taken(const struct tree *tree, const struct step *step)
{
    struct occupant occupant;
    SW_AUTO_FD parent_fd = map_open(tree, step->place.parent);

    return parent_fd >= 0 && occupant_identify(tree, parent_fd, step->place.name, &occupant) == 0 &&
           occupant.kind == OCCUPANT_COPY && !sw_gfid_equal(occupant.gfid, step->gfid);
}

struct inquiry {
    const struct tree *tree;
    const struct sw_file_info *file;
};

/* Any replica's copy will do, also beside someone else's file. */
static int
is_missing(const struct sw_dentry *place, void *context)
{
    const struct inquiry *inquiry = context;
    const struct sw_file_info *file = inquiry->file;
    SW_AUTO_FD parent_fd = map_open(inquiry->tree, place->parent);
    struct occupant occupant = {OCCUPANT_FOREIGN};

    if (parent_fd < 0 && parent_fd != -ENOENT)
        return parent_fd;
    for (unsigned number = 0; parent_fd >= 0 && number <= CONFLICT_NAMES; number++) {
        int rc = occupant_identify(inquiry->tree, parent_fd,
                                   conflict_place(place, file->gfid, number).name, &occupant);
        if (rc < 0)
            return rc;
        if (occupant.kind == OCCUPANT_COPY && sw_gfid_equal(occupant.gfid, file->gfid))
            return false;
    }
    return source_holds(inquiry->tree, file->gfid, place) > 0;
}

int
name_is_shown(const struct tree *tree, const struct sw_file_info *file)
{
    if (file->kind == SW_KIND_DIRECTORY) {
        SW_AUTO_FD fd = map_open(tree, file->gfid);
        return fd >= 0 ? true : fd == -ENOENT ? false : fd;
    }
    int rc =
        sw_brick_each_dentry(tree->brick, file->gfid, is_missing, &(struct inquiry){tree, file});
    return rc == -ENOENT ? true : rc < 0 ? rc : !rc;
}
