/* Showing and hiding files. A visible name is one more hard link to the file's hidden copy. */
#include "lib/policy/names.h"
#include "daemons/spillwayd/tree/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool
shows(const struct tree *tree, int parent_fd, const char *name, const char *copy)
{
    struct stat visible;
    struct stat hidden;

    return fstatat(parent_fd, name, &visible, AT_SYMLINK_NOFOLLOW) == 0 &&
           fstatat(tree->home_fd, copy, &hidden, AT_SYMLINK_NOFOLLOW) == 0 &&
           visible.st_ino == hidden.st_ino;
}

static int
hide(struct tree *tree, const struct sw_entry *entry)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, entry->gfid, entry->copy_id, "");
    SW_AUTO_FD parent_fd = map_open(tree, entry->place.parent);

    if (parent_fd < 0 || !shows(tree, parent_fd, entry->place.name, copy.text))
        return parent_fd < 0 ? parent_fd : 0;
    tree_touch(tree, parent_fd);
    return sw_check(unlinkat(parent_fd, entry->place.name, 0));
}

static int
refresh_file(struct tree *tree, const char *source, const struct sw_record *record,
             const char *copy)
{
    struct stat status;
    struct timespec times[2];
    SW_AUTO_FD source_fd = sw_check(open(source, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    SW_AUTO_FD fd = source_fd < 0
                        ? source_fd
                        : sw_check(openat(tree->home_fd, copy, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return fd;

    tree_touch(tree, fd);
    int rc = sw_attributes_copy(source_fd, fd);
    /* An older copy of a file that has changed since keeps its older time. */
    if (rc < 0 || !sw_is_drained(record->state) || (rc = sw_check(fstat(source_fd, &status))) < 0)
        return rc;
    sw_brick_times(source, &status, times);
    return sw_check(futimens(fd, times));
}

static int
refresh_symlink(struct tree *tree, struct sw_gfid gfid, const char *source,
                const struct stat *status, const char *copy)
{
    char target[PATH_MAX];
    struct timespec times[2];
    int rc = sw_read_link(AT_FDCWD, source, target, sizeof(target));

    rc = rc < 0 ? rc : sw_check(symlinkat(target, tree->home_fd, copy));
    if (rc == -ENOENT && sw_pfs_make_bucket(tree->pfs, tree->home_fd, gfid) == 0 &&
        sw_read_link(AT_FDCWD, source, target, sizeof(target)) == 0)
        rc = sw_check(symlinkat(target, tree->home_fd, copy));
    if (rc < 0 && rc != -EEXIST)
        return rc;
    sw_brick_times(source, status, times);
    rc = sw_check(
        fchownat(tree->home_fd, copy, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW));
    return rc < 0 ? rc : sw_check(utimensat(tree->home_fd, copy, times, AT_SYMLINK_NOFOLLOW));
}

static int
show(struct tree *tree, const struct sw_place *place, const char *copy)
{
    g_autofree char *staged = g_strconcat(sw_pfs_brick_directory(tree->pfs).text, "/staged", NULL);
    SW_AUTO_FD parent_fd =
        tree->exclusive ? directory_place(tree, place->parent) : map_open(tree, place->parent);

    if (parent_fd < 0)
        return parent_fd == -ENOENT && !tree->exclusive ? TREE_NEEDS_EXCLUSIVE : parent_fd;
    tree_touch(tree, parent_fd);
    int rc = sw_check(linkat(tree->home_fd, copy, parent_fd, place->name, 0));
    if (rc != -EEXIST || shows(tree, parent_fd, place->name, copy))
        return rc == -EEXIST ? 0 : rc;

    (void)unlinkat(tree->home_fd, staged, 0);
    rc = sw_check(linkat(tree->home_fd, copy, tree->home_fd, staged, 0));
    rc = rc < 0 ? rc : sw_check(renameat(tree->home_fd, staged, parent_fd, place->name));
    if (rc == -EISDIR) {
        rc = tree->exclusive ? directory_vacate(tree, parent_fd, place) : TREE_NEEDS_EXCLUSIVE;
        rc = rc < 0 ? rc : sw_check(renameat(tree->home_fd, staged, parent_fd, place->name));
    }
    if (rc < 0)
        (void)unlinkat(tree->home_fd, staged, 0);
    return rc;
}

static int
follow(struct tree *tree, const struct sw_entry *entry)
{
    struct sw_handle source = sw_brick_handle(tree->brick, entry->gfid);
    struct sw_record record = {0};
    struct stat status;
    int kind = sw_brick_kind(tree->brick, entry->gfid, &status);

    /* The record first: whatever replaces it or the name from here on comes with its own entry. */
    int rc = kind == SW_KIND_FILE ? sw_record_read(source.path, &record) : MIN(kind, 0);
    int holds = rc < 0 && rc != -ENOENT ? rc : source_holds(tree, entry->gfid, &entry->place);
    if (holds <= 0)
        return holds < 0 || entry->keep ? holds : hide(tree, entry);
    if (kind != SW_KIND_SYMLINK && record.copy_id == 0)
        return 0;

    /* Its time is read after its record, and so is no earlier than that of the copy. */
    if (tree->must_wait && sw_name_of(entry->place.name, "").pointer &&
        lstat(source.path, &status) == 0 && status.st_size <= SW_POINTER_MAX_BYTES &&
        tree->must_wait(tree->context, entry->gfid, &status))
        return TREE_MUST_WAIT;

    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, entry->gfid, record.copy_id, "");
    rc = kind == SW_KIND_SYMLINK
             ? refresh_symlink(tree, entry->gfid, source.path, &status, copy.text)
             : refresh_file(tree, source.path, &record, copy.text);
    return rc < 0 ? rc : show(tree, &entry->place, copy.text);
}

int
name_follow(struct tree *tree, const struct sw_entry *entry)
{
    int rc = follow(tree, entry);

    /* What has just gone has an entry of its own; a copy that has gone cannot be shown. */
    return rc == -ENOENT ? 0 : rc;
}

struct inquiry {
    const struct tree *tree;
    const struct sw_file_info *file;
};

/* Any replica's copy will do. A pointer may have to wait. */
static int
is_missing(const struct sw_place *place, void *context)
{
    const struct inquiry *inquiry = context;
    const struct sw_file_info *file = inquiry->file;
    SW_AUTO_FD parent_fd = map_open(inquiry->tree, place->parent);
    struct stat status;
    int rc = parent_fd < 0
                 ? parent_fd
                 : sw_check(fstatat(parent_fd, place->name, &status, AT_SYMLINK_NOFOLLOW));

    if (rc < 0 && rc != -ENOENT)
        return rc;
    if ((rc == 0 &&
         (file->kind == SW_KIND_SYMLINK ? S_ISLNK(status.st_mode)
                                        : S_ISREG(status.st_mode) && status.st_nlink > 1 &&
                                              (uint64_t)status.st_size == file->size)) ||
        (sw_name_of(place->name, "").pointer && file->size <= SW_POINTER_MAX_BYTES))
        return false;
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
        sw_brick_each_place(tree->brick, file->gfid, is_missing, &(struct inquiry){tree, file});
    return rc == -ENOENT ? true : rc < 0 ? rc : !rc;
}
