/* Shows and hides files. A visible name is one more hard link to the file's hidden copy. */
#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/conflicts.h"
#include "daemons/spillwayd/buffer/replay/stale_replica.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/pfs/shared_copy.h"
#include "lib/buffer/policy/checkpoint_names.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_ATTEMPTS 8 /* in case someone keeps changing the name */
#define NAME_IS_FOREIGN 2

/* Removes the name if it shows any replica's copy of the file. */
static int
remove_if_own(struct tree *tree, int parent_fd, struct sw_dentry dentry, struct sw_gfid gfid)
{
    int rc = -EAGAIN;

    for (int attempt = 0; rc == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
        struct occupant occupant;

        rc = occupant_identify(tree, parent_fd, &dentry, &occupant);
        /* A power failure may have undone its adoption. */
        if (rc == 0 && occupant.kind == OCCUPANT_FOREIGN && sw_is_imported_gfid(gfid))
            occupant.gfid = sw_foreign_file_gfid(tree->pfs, &dentry, &occupant.status);
        if (rc == 0 && !S_ISDIR(occupant.status.st_mode) && sw_gfid_equal(occupant.gfid, gfid) &&
            (rc = stale_replica_may_take_name(tree, &dentry, gfid)) > 0)
            rc = occupant_remove(tree, parent_fd, dentry.name, &occupant);
    }
    return rc;
}

/* Removes the file's conflict names from number `first` to `last`, except number `spared`. */
static int
remove_names(struct tree *tree, int parent_fd, const struct step *step, unsigned first,
             unsigned last, unsigned spared)
{
    int rc = 0;

    for (unsigned number = first; rc == 0 && number <= last; number++) {
        if (number != spared)
            rc = remove_if_own(tree, parent_fd, conflict_dentry(&step->dentry, step->gfid, number),
                               step->gfid);
    }
    return rc;
}

static int
hide(struct tree *tree, const struct step *step)
{
    SW_AUTO_FD parent_fd = directory_map_open(tree, step->dentry.parent);
    if (parent_fd < 0)
        return parent_fd == -ENOENT ? 0 : parent_fd;

    bool had_conflict = conflict_forget(tree->owner, step->gfid, &step->dentry);
    int rc =
        remove_names(tree, parent_fd, step, 0, had_conflict ? CONFLICT_MAX_NAMES : 1, UINT_MAX);
    struct sw_record record;

    /* The name leaves the fingerprint: if the file gets it again, that is someone else's doing. */
    if (rc == 0 && sw_record_read(sw_brick_handle(tree->brick, step->gfid).path, &record) == 0)
        (void)copy_refresh_names(tree, step->gfid, record.copy_id, NULL);
    return rc;
}

/* A directory that the volume has removed keeps its name while it holds foreign files. */
static int
take_from_directory(struct tree *tree, int parent_fd, const struct sw_dentry *dentry,
                    const struct occupant *occupant)
{
    if (occupant->kind != OCCUPANT_DIRECTORY)
        return NAME_IS_FOREIGN;
    if (!tree->exclusive)
        return TREE_NEEDS_EXCLUSIVE;

    int rc = directory_vacate(tree, parent_fd, dentry);
    return rc == -ENOTEMPTY ? NAME_IS_FOREIGN : rc < 0 ? rc : -EAGAIN;
}

static int
take_name(struct tree *tree, int parent_fd, const struct sw_dentry *dentry, const struct step *step)
{
    struct sw_pfs_path path = sw_pfs_copy_path(tree->pfs, step->gfid, step->copy_id, "");
    const char *copy = path.text;
    struct occupant occupant;
    struct stat own;
    int rc = sw_pfs_link(tree->hidden_fd, copy, parent_fd, dentry->name);

    if (rc != -EEXIST)
        return rc;
    rc = sw_pfs_stat(tree->hidden_fd, copy, &own);
    rc = rc < 0 ? rc : occupant_identify(tree, parent_fd, dentry, &occupant);
    if (rc < 0 || occupant.kind == OCCUPANT_NONE)
        return rc < 0 ? rc : -EAGAIN;
    if (occupant.status.st_ino == own.st_ino)
        return 0;
    /* A replica that has missed changes must not put its version back. */
    if (occupant.kind == OCCUPANT_COPY && sw_gfid_equal(occupant.gfid, step->gfid) &&
        sw_shared_copy_is_outdated(tree->pfs, tree->hidden_fd, step->gfid, step->copy_id))
        return 0;
    if (step->action != ACTION_SHOW)
        return TREE_DEFERRED;
    if (S_ISDIR(occupant.status.st_mode))
        return take_from_directory(tree, parent_fd, dentry, &occupant);
    if (occupant.kind == OCCUPANT_FOREIGN &&
        !occupant_equals(tree, parent_fd, dentry->name, &occupant, copy))
        return NAME_IS_FOREIGN;
    if (occupant.kind == OCCUPANT_COPY && !sw_gfid_equal(occupant.gfid, step->gfid) &&
        (rc = stale_replica_may_take_name(tree, dentry, occupant.gfid)) <= 0)
        return rc;
    return occupant_replace(tree, parent_fd, dentry->name, &occupant, copy);
}

/*
 * If the copy is missing, such a file's change has to wait until a mover has made it dirty again.
 * Otherwise it would look as if someone had removed it from the PFS.
 */
static bool
is_clean_in(const struct tree *tree, const struct step *step)
{
    struct sw_record record;

    return sw_record_read(sw_brick_handle(tree->brick, step->gfid).path, &record) == 0 &&
           record.state == SW_CLEAN && record.copy_id == step->copy_id &&
           record.activation == tree->owner->self.activation;
}

static int
show(struct tree *tree, const struct step *step)
{
    struct sw_dentry own; /* so not a removed directory's successor, where it would be foreign */
    SW_AUTO_FD parent_fd = tree->exclusive
                               ? directory_open(tree, step->dentry.parent)
                               : sw_directory_map_open(tree->hidden_fd, step->dentry.parent, &own);
    if (parent_fd < 0)
        return parent_fd == -ENOENT && !tree->exclusive ? TREE_NEEDS_EXCLUSIVE : parent_fd;

    tree_sync_later(tree, parent_fd);
    for (unsigned number = 0, attempts = 0;
         number <= CONFLICT_MAX_NAMES && attempts < MAX_ATTEMPTS;) {
        struct sw_dentry dentry = conflict_dentry(&step->dentry, step->gfid, number);

        int rc = copy_refresh_names(tree, step->gfid, step->copy_id, &dentry);
        if (rc == -ENOENT)
            return is_clean_in(tree, step) ? -ESTALE : 0;

        rc = rc < 0 ? rc : take_name(tree, parent_fd, &dentry, step);
        if ((rc == -EXDEV || rc == SW_PFS_OTHER_OWNER) && step->copy_id == SW_SYMLINK_COPY_ID &&
            attempts == 0)
            rc = copy_remake_link(tree, step->gfid, parent_fd) ?: -EAGAIN;
        if (rc == 0 && number > 0)
            conflict_record(tree->owner, step->gfid, &step->dentry);
        if (rc == 0 && (number > 0 || conflict_forget(tree->owner, step->gfid, &step->dentry)))
            return remove_names(tree, parent_fd, step, 1, CONFLICT_MAX_NAMES, number);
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

struct shown_link {
    struct tree *tree;
    struct sw_gfid gfid;
};

static int
show_link_again(const struct sw_dentry *dentry, void *context)
{
    const struct shown_link *link = context;

    return name_may_show(link->tree, dentry, link->gfid)
               ? tree_apply(link->tree,
                            &(struct step){ACTION_SHOW, link->gfid, SW_SYMLINK_COPY_ID, *dentry},
                            BACKLOG_NOW)
               : 0;
}

int
name_replace_link(struct tree *tree, struct sw_gfid gfid)
{
    return copy_each_dentry(tree, gfid, show_link_again, &(struct shown_link){tree, gfid});
}

bool
name_is_pointer(const struct sw_dentry *dentry, uint64_t size)
{
    return size <= SW_POINTER_MAX_BYTES && sw_checkpoint_name_of(dentry->name, "").pointer;
}

bool
name_was_taken(const struct tree *tree, const struct step *step)
{
    struct occupant occupant;

    return occupant_find(tree, &step->dentry, &occupant) == 0 && occupant.kind == OCCUPANT_COPY &&
           !sw_gfid_equal(occupant.gfid, step->gfid);
}

bool
name_may_show(const struct tree *tree, const struct sw_dentry *dentry, struct sw_gfid gfid)
{
    struct occupant occupant;

    return occupant_find(tree, dentry, &occupant) < 0 ||
           (occupant.kind == OCCUPANT_COPY && sw_gfid_equal(occupant.gfid, gfid));
}

struct name_check {
    const struct tree *tree;
    const struct sw_file_info *file;
};

/* Any replica's copy counts as shown, also under a conflict name. */
static int
is_missing(const struct sw_dentry *dentry, void *context)
{
    const struct name_check *name_check = context;
    const struct sw_file_info *file = name_check->file;
    SW_AUTO_FD parent_fd = directory_map_open(name_check->tree, dentry->parent);
    struct occupant occupant = {OCCUPANT_FOREIGN};

    if (parent_fd < 0 && parent_fd != -ENOENT)
        return parent_fd;
    for (unsigned number = 0; parent_fd >= 0 && number <= CONFLICT_MAX_NAMES; number++) {
        struct sw_dentry tried = conflict_dentry(dentry, file->gfid, number);
        int rc = occupant_identify(name_check->tree, parent_fd, &tried, &occupant);
        if (rc < 0)
            return rc;
        if (occupant.kind == OCCUPANT_COPY && sw_gfid_equal(occupant.gfid, file->gfid))
            return false;
    }
    return brick_view_has_name(name_check->tree, file->gfid, dentry) > 0;
}

int
name_is_shown(const struct tree *tree, const struct sw_file_info *file)
{
    if (file->kind == SW_KIND_DIRECTORY) {
        SW_AUTO_FD fd = directory_map_open(tree, file->gfid);
        return fd >= 0 ? true : fd == -ENOENT ? false : fd;
    }
    int rc =
        sw_brick_each_dentry(tree->brick, file->gfid, is_missing, &(struct name_check){tree, file});
    return rc == -ENOENT ? true : rc < 0 ? rc : !rc;
}
