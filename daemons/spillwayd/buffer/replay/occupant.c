/*
 * Identifies, replaces and removes whatever has a name on the PFS. Users change that tree too, so a
 * file is first moved to the brick's hidden swap name and checked there. If it is no longer the
 * file that was identified, it is put back.
 */
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_ATTEMPTS 4
#define READ_FLAGS (O_RDONLY | O_NONBLOCK)

static bool
is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           sw_fingerprint_time(a->st_mtim) == sw_fingerprint_time(b->st_mtim);
}

/* Users set the times of their files to keep a purge away. */
static bool
was_only_touched(const struct tree *tree, int parent_fd, const char *name,
                 const struct sw_fingerprint *fingerprint, const struct stat *status)
{
    struct sw_pfs owner = {tree->pfs->root, tree->pfs->volume_id, fingerprint->brick_id};
    SW_AUTO_FD fd = S_ISREG(status->st_mode) && fingerprint->size == (uint64_t)status->st_size
                        ? sw_pfs_open_name(parent_fd, name, READ_FLAGS)
                        : -1;

    return fd >= 0 &&
           sw_copy_verify_file(&owner, fingerprint->gfid,
                               &(struct sw_record){.copy_id = fingerprint->copy_id}, fd) == 0;
}

static int
identify_file(const struct tree *tree, int parent_fd, const char *name,
              const struct sw_dentry *dentry, struct occupant *occupant)
{
    struct sw_fingerprint fingerprint;
    int rc = sw_fingerprint_find(tree->hidden_fd, dentry, &occupant->status, &fingerprint);

    if (rc == 1 ||
        (rc == 0 && was_only_touched(tree, parent_fd, name, &fingerprint, &occupant->status))) {
        occupant->kind = OCCUPANT_COPY;
        occupant->gfid = fingerprint.gfid;
    }
    return MIN(rc, 0);
}

/* A mover may be appending to the file, so it is foreign only if two attempts see it unchanged. */
static int
identify(const struct tree *tree, int parent_fd, const char *name, const struct sw_dentry *dentry,
         struct occupant *occupant)
{
    struct stat earlier = {0};

    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        *occupant = (struct occupant){OCCUPANT_NONE};
        int rc = sw_pfs_stat(parent_fd, name, &occupant->status);
        if (rc < 0)
            return rc == -ENOENT ? 0 : rc;

        occupant->kind = OCCUPANT_FOREIGN;
        if (is_same(&earlier, &occupant->status))
            break;
        earlier = occupant->status;
        if (!S_ISDIR(earlier.st_mode))
            rc = identify_file(tree, parent_fd, name, dentry, occupant);
        else if ((rc = sw_directory_map_gfid_of(tree->hidden_fd, earlier.st_ino,
                                                &occupant->gfid)) == 0)
            occupant->kind = OCCUPANT_DIRECTORY;
        if (rc < 0 ? rc != -ENOENT : occupant->kind != OCCUPANT_FOREIGN)
            return rc;
    }
    return 0;
}

int
occupant_identify(const struct tree *tree, int parent_fd, const struct sw_dentry *dentry,
                  struct occupant *occupant)
{
    int rc = identify(tree, parent_fd, dentry->name, dentry, occupant);

    occupant->dentry = *dentry;
    return rc;
}

int
occupant_find(const struct tree *tree, const struct sw_dentry *dentry, struct occupant *occupant)
{
    SW_AUTO_FD parent_fd = directory_map_open(tree, dentry->parent);

    *occupant = (struct occupant){OCCUPANT_NONE};
    if (parent_fd < 0)
        return parent_fd == -ENOENT ? 0 : parent_fd;
    return occupant_identify(tree, parent_fd, dentry, occupant);
}

static bool
have_same_bytes(int a_fd, int b_fd, uint64_t size)
{
    g_autofree char *a = g_malloc(SW_TRANSFER_BYTES);
    g_autofree char *b = g_malloc(SW_TRANSFER_BYTES);

    for (uint64_t offset = 0; offset < size; offset += SW_TRANSFER_BYTES) {
        int64_t a_data = sw_pfs_next_data(a_fd, offset, size);
        int64_t b_data = sw_pfs_next_data(b_fd, offset, size);
        int64_t data = MIN(a_data, b_data);
        if (data < 0)
            return false;

        offset = (uint64_t)data;
        size_t length = sw_min(size - offset, SW_TRANSFER_BYTES);
        if (sw_read_padded(a_fd, a, length, offset) < 0 ||
            sw_read_padded(b_fd, b, length, offset) < 0 || memcmp(a, b, length) != 0)
            return false;
    }
    return true;
}

bool
occupant_equals(const struct tree *tree, int parent_fd, const char *name,
                const struct occupant *occupant, const char *copy)
{
    char targets[2][PATH_MAX];
    struct stat own;

    if (sw_pfs_stat(tree->hidden_fd, copy, &own) < 0 ||
        ((own.st_mode ^ occupant->status.st_mode) & S_IFMT) ||
        own.st_size != occupant->status.st_size || own.st_uid != occupant->status.st_uid)
        return false;
    if (S_ISLNK(own.st_mode))
        return sw_pfs_read_link(parent_fd, name, targets[0], PATH_MAX) == 0 &&
               sw_pfs_read_link(tree->hidden_fd, copy, targets[1], PATH_MAX) == 0 &&
               strcmp(targets[0], targets[1]) == 0;

    SW_AUTO_FD theirs = sw_pfs_open_name(parent_fd, name, READ_FLAGS);
    SW_AUTO_FD ours = sw_pfs_open_name(tree->hidden_fd, copy, READ_FLAGS);
    return theirs >= 0 && ours >= 0 && have_same_bytes(theirs, ours, (uint64_t)own.st_size);
}

/* Frees the swap name, and returns it. A foreign file that a crash left there goes to lost/. */
static char *
clear_swap_name(const struct tree *tree)
{
    char *swap_path = g_strconcat(sw_pfs_brick_directory(tree->pfs).text, "/staged", NULL);
    g_autofree char *kept =
        g_strdup_printf(SW_PFS_LOST "/%016" G_GINT64_MODIFIER "x", sw_random_id());
    struct occupant left;

    if (identify(tree, tree->hidden_fd, swap_path, NULL, &left) < 0 || left.kind == OCCUPANT_NONE)
        return swap_path;
    if (left.kind == OCCUPANT_COPY)
        (void)sw_pfs_unlink(tree->hidden_fd, swap_path, 0);
    else if (sw_pfs_ensure_directory(tree->hidden_fd, SW_PFS_LOST) == 0)
        (void)sw_pfs_rename(tree->hidden_fd, swap_path, tree->hidden_fd, kept, 0);
    return swap_path;
}

void
occupant_recover(const struct tree *tree)
{
    g_free(clear_swap_name(tree));
}

static void
drop_named_fingerprint(const struct tree *tree, const struct occupant *occupant)
{
    if (sw_is_imported_gfid(occupant->gfid))
        sw_fingerprint_remove_named(tree->hidden_fd, occupant->status.st_ino, &occupant->dentry,
                                    occupant->gfid);
}

/* Removes the file under the swap name if it is the identified one, and returns whether it was. */
static bool
discard(const struct tree *tree, const char *swap_path, const struct occupant *occupant)
{
    struct stat found;

    if (sw_pfs_stat(tree->hidden_fd, swap_path, &found) < 0 || !is_same(&found, &occupant->status))
        return false;
    if (found.st_nlink == 1) /* before another file can get the number */
        sw_fingerprint_remove(tree->hidden_fd, found.st_ino);
    (void)sw_pfs_unlink(tree->hidden_fd, swap_path, 0);
    drop_named_fingerprint(tree, occupant);
    return true;
}

int
occupant_replace(struct tree *tree, int parent_fd, const char *name,
                 const struct occupant *occupant, const char *copy)
{
    g_autofree char *swap_path = clear_swap_name(tree);
    int rc = sw_pfs_link(tree->hidden_fd, copy, tree->hidden_fd, swap_path);
    if (rc < 0)
        return rc;

    rc = sw_pfs_rename(tree->hidden_fd, swap_path, parent_fd, name, RENAME_EXCHANGE);
    if (rc == 0 && discard(tree, swap_path, occupant))
        return 0;
    if (rc == 0) {
        rc = sw_pfs_rename(tree->hidden_fd, swap_path, parent_fd, name, RENAME_EXCHANGE);
        rc = rc < 0 ? rc : -EAGAIN;
    } else if (rc == -EINVAL) { /* Lustre and NFS cannot exchange names */
        rc = sw_pfs_rename(tree->hidden_fd, swap_path, parent_fd, name, 0);
        if (rc == 0 && occupant->status.st_nlink == 1)
            sw_fingerprint_remove(tree->hidden_fd, occupant->status.st_ino);
        if (rc == 0)
            drop_named_fingerprint(tree, occupant);
    }
    if (rc < 0)
        occupant_recover(tree);
    return rc == -ENOENT ? -EAGAIN : rc;
}

int
occupant_remove(struct tree *tree, int parent_fd, const char *name, const struct occupant *occupant)
{
    g_autofree char *swap_path = clear_swap_name(tree);
    int rc = sw_pfs_rename(parent_fd, name, tree->hidden_fd, swap_path, 0);

    tree_sync_later(tree, parent_fd);
    /* A full PFS cannot create the swap name, and a brick without copies has no directory. */
    if (rc == -ENOSPC || rc == -EDQUOT || rc == -ENOENT)
        rc = sw_pfs_unlink(parent_fd, name, 0);
    else if (rc == 0 && !discard(tree, swap_path, occupant))
        rc = -EAGAIN;
    if (rc == -EAGAIN && sw_pfs_link(tree->hidden_fd, swap_path, parent_fd, name) == 0)
        (void)sw_pfs_unlink(tree->hidden_fd, swap_path, 0);
    else if (rc == -EAGAIN)
        occupant_recover(tree);
    return rc == -ENOENT ? 0 : rc;
}
