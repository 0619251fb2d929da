/*
 * Telling what has a name on the PFS, and taking the name from it. Others work there too, so a file
 * is first moved to a hidden name, and is put back if it turns out not to be the one that was
 * meant.
 */
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/buffer/pfs/copy.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_LOOKS 4
#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

static bool
is_same(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           sw_fingerprint_time(a->st_mtim) == sw_fingerprint_time(b->st_mtim);
}

/* Users set the times of their files to keep a purge away. */
static bool
was_only_touched(const struct tree *tree, int parent_fd, const char *name,
                 const struct sw_fingerprint *print, const struct stat *status)
{
    struct sw_pfs owner = {tree->pfs->root, tree->pfs->volume_id, print->brick_id};
    SW_AUTO_FD fd = S_ISREG(status->st_mode) && print->size == (uint64_t)status->st_size
                        ? openat(parent_fd, name, READ_FLAGS)
                        : -1;

    return fd >= 0 && sw_copy_vouch(&owner, print->gfid,
                                    &(struct sw_record){.copy_id = print->copy_id}, fd) == 0;
}

static int
identify_file(const struct tree *tree, int parent_fd, const char *name, struct occupant *occupant)
{
    struct sw_fingerprint print;
    int rc = sw_fingerprint_get(tree->home_fd, occupant->status.st_ino, &print);

    if (rc == 0 && (sw_fingerprint_matches(&print, &occupant->status) ||
                    was_only_touched(tree, parent_fd, name, &print, &occupant->status))) {
        occupant->kind = OCCUPANT_COPY;
        occupant->gfid = print.gfid;
    }
    return rc;
}

/* Its brick may be appending to it, so a file is foreign only if it stays as it is meanwhile. */
int
occupant_identify(const struct tree *tree, int parent_fd, const char *name,
                  struct occupant *occupant)
{
    struct stat earlier = {0};

    for (int look = 0; look < MAX_LOOKS; look++) {
        *occupant = (struct occupant){OCCUPANT_NONE};
        int rc = sw_pfs_stat(parent_fd, name, &occupant->status);
        if (rc < 0)
            return rc == -ENOENT ? 0 : rc;

        occupant->kind = OCCUPANT_FOREIGN;
        if (is_same(&earlier, &occupant->status))
            break;
        earlier = occupant->status;
        if (!S_ISDIR(earlier.st_mode))
            rc = identify_file(tree, parent_fd, name, occupant);
        else if ((rc = map_owner(tree, earlier.st_ino, &occupant->gfid)) == 0)
            occupant->kind = OCCUPANT_DIRECTORY;
        if (rc < 0 ? rc != -ENOENT : occupant->kind != OCCUPANT_FOREIGN)
            return rc;
    }
    return 0;
}

static bool
have_same_bytes(int a_fd, int b_fd, uint64_t size)
{
    g_autofree char *a = g_malloc(SW_TRANSFER_BYTES);
    g_autofree char *b = g_malloc(SW_TRANSFER_BYTES);

    for (uint64_t offset = 0; offset < size; offset += SW_TRANSFER_BYTES) {
        int64_t data = MIN(sw_next_data(a_fd, offset, size), sw_next_data(b_fd, offset, size));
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

    if (fstatat(tree->home_fd, copy, &own, AT_SYMLINK_NOFOLLOW) < 0 ||
        ((own.st_mode ^ occupant->status.st_mode) & S_IFMT) ||
        own.st_size != occupant->status.st_size || own.st_uid != occupant->status.st_uid)
        return false;
    if (S_ISLNK(own.st_mode))
        return sw_read_link(parent_fd, name, targets[0], PATH_MAX) == 0 &&
               sw_read_link(tree->home_fd, copy, targets[1], PATH_MAX) == 0 &&
               strcmp(targets[0], targets[1]) == 0;

    SW_AUTO_FD theirs = openat(parent_fd, name, READ_FLAGS);
    SW_AUTO_FD ours = openat(tree->home_fd, copy, READ_FLAGS);
    return theirs >= 0 && ours >= 0 && have_same_bytes(theirs, ours, (uint64_t)own.st_size);
}

/* What is under the staging name may be someone's only copy, if a crash left it there. */
static char *
clear_staging_name(const struct tree *tree)
{
    char *staged = g_strconcat(sw_pfs_brick_directory(tree->pfs).text, "/staged", NULL);
    g_autofree char *kept =
        g_strdup_printf(SW_PFS_LOST "/%016" G_GINT64_MODIFIER "x", sw_random_id());
    struct occupant left;

    if (occupant_identify(tree, tree->home_fd, staged, &left) < 0 || left.kind == OCCUPANT_NONE)
        return staged;
    if (left.kind == OCCUPANT_COPY || (!S_ISDIR(left.status.st_mode) && left.status.st_nlink > 1))
        (void)unlinkat(tree->home_fd, staged, 0);
    else if (sw_ensure_directory(tree->home_fd, SW_PFS_LOST, S_IRWXU) == 0)
        (void)renameat(tree->home_fd, staged, tree->home_fd, kept);
    return staged;
}

/* Returns whether it was the one that was meant. */
static bool
discard(const struct tree *tree, const char *staged, const struct occupant *occupant)
{
    struct stat found;

    if (fstatat(tree->home_fd, staged, &found, AT_SYMLINK_NOFOLLOW) < 0 ||
        !is_same(&found, &occupant->status))
        return false;
    if (found.st_nlink == 1)
        sw_fingerprint_remove(tree->home_fd, found.st_ino);
    (void)unlinkat(tree->home_fd, staged, 0);
    return true;
}

int
occupant_replace(struct tree *tree, int parent_fd, const char *name,
                 const struct occupant *occupant, const char *copy)
{
    g_autofree char *staged = clear_staging_name(tree);
    int rc = sw_check(linkat(tree->home_fd, copy, tree->home_fd, staged, 0));
    if (rc < 0)
        return rc;

    rc = sw_check(renameat2(tree->home_fd, staged, parent_fd, name, RENAME_EXCHANGE));
    if (rc == 0 && discard(tree, staged, occupant))
        return 0;
    if (rc == 0) {
        rc = sw_check(renameat2(tree->home_fd, staged, parent_fd, name, RENAME_EXCHANGE));
        rc = rc < 0 ? rc : -EAGAIN;
    } else if (rc == -EINVAL) { /* Lustre and NFS cannot exchange names */
        rc = sw_check(renameat(tree->home_fd, staged, parent_fd, name));
        if (rc == 0 && occupant->status.st_nlink == 1)
            sw_fingerprint_remove(tree->home_fd, occupant->status.st_ino);
    }
    if (rc < 0)
        g_free(clear_staging_name(tree));
    return rc == -ENOENT ? -EAGAIN : rc;
}

int
occupant_remove(struct tree *tree, int parent_fd, const char *name, const struct occupant *occupant)
{
    g_autofree char *staged = clear_staging_name(tree);
    int rc = sw_check(renameat(parent_fd, name, tree->home_fd, staged));

    tree_touch(tree, parent_fd);
    /* A full PFS has no room for another name, and a brick without copies has no directory. */
    if (rc == -ENOSPC || rc == -EDQUOT || rc == -ENOENT)
        rc = sw_check(unlinkat(parent_fd, name, 0));
    else if (rc == 0 && !discard(tree, staged, occupant))
        rc = -EAGAIN;
    if (rc == -EAGAIN) {
        (void)linkat(tree->home_fd, staged, parent_fd, name, 0);
        g_free(clear_staging_name(tree));
    }
    return rc == -ENOENT ? 0 : rc;
}
