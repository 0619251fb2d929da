/*
 * spillway restore: putting what the PFS tree has, and the volume lacks, into the volume.
 *
 * A sparse file is made under a temporary name, since under its real name it could be demoted over
 * the PFS file. The PFS file is linked into SW_PFS_INCOMING, and the brick adopts that link as the
 * file's copy. A PFS file that has other links, or is for a replicated volume, is copied instead,
 * since a brick must not share its copy.
 *
 * Users can change both trees meanwhile, so all is done relative to open directories.
 */
#include "cli/buffer/orphans.h"
#include "cli/buffer/pfs.h"
#include "cli/mount.h"
#include "cli/task.h"
#include "lib/buffer/pfs/attributes.h"
#include "lib/common/io.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* Gluster hashes .NAME.SUFFIX like NAME, so the rename does not move the file to another brick. */
#define SUFFIX ".spillway-restore"
#define BATCH_FILES 200
#define MAX_DEPTH 2048
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A file under its temporary name. */
struct pending {
    int source_fd;
    int directory_fd; /* in the volume */
    char *name;
    char *temporary;
    char *path; /* of the temporary name, from the volume's root */
    struct sw_pfs_path incoming;
};

struct restoration {
    const struct invocation *call;
    const struct volume *volume;
    const struct mounted_path *mount;
    int hidden_fd;
    int lock_fd;
    int top_fd;         /* the directory in the volume that was named */
    GHashTable *linked; /* PFS inodes with several names, to the first one's path from there */
    GPtrArray *pending;
    uint64_t files;
    uint64_t copied_files;
    GError **error;
};

struct level {
    struct restoration *restoration;
    int target_fd;
    const char *path; /* from top_fd; "" there */
    unsigned depth;
};

static void
free_pending(gpointer item)
{
    struct pending *pending = item;

    sw_close(&pending->source_fd);
    sw_close(&pending->directory_fd);
    g_free(pending->name);
    g_free(pending->temporary);
    g_free(pending->path);
    g_free(pending);
}

static bool
run_task(const struct restoration *restoration, const char *goal, json_t *paths)
{
    json_t *request = json_pack("{ss so}", "goal", goal, "paths", paths);
    g_autoptr(json_t) bricks =
        task_run(restoration->call, restoration->volume, request, restoration->error);

    return bricks;
}

static int
copy_bytes(int source_fd, int target_fd, uint64_t size)
{
    g_autofree char *buffer = g_malloc(SW_MIB);
    int rc = 0;

    for (uint64_t offset = 0; rc == 0 && offset < size; offset += SW_MIB) {
        int64_t data = sw_next_data(source_fd, offset, size);
        if (data < 0)
            return (int)data;

        offset = (uint64_t)data;
        rc = sw_read_padded(source_fd, buffer, sw_min(size - offset, SW_MIB), offset);
        rc = rc < 0 ? rc : sw_write_all(target_fd, buffer, sw_min(size - offset, SW_MIB), offset);
    }
    return rc;
}

/* The file has mode 0 until it has its bytes and the original's attributes. */
static int
make_file(struct pending *pending, bool with_bytes)
{
    struct stat status;

    (void)unlinkat(pending->directory_fd, pending->temporary, 0);
    SW_AUTO_FD fd = sw_check(openat(pending->directory_fd, pending->temporary,
                                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0));
    int rc = fd < 0 ? fd : sw_check(fstat(pending->source_fd, &status));

    rc = rc < 0 ? rc : sw_check(ftruncate(fd, status.st_size));
    rc = rc < 0 || !with_bytes ? rc : copy_bytes(pending->source_fd, fd, (uint64_t)status.st_size);
    rc = rc < 0 ? rc : sw_attributes_copy(pending->source_fd, fd);
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    return rc < 0 ? rc
                  : sw_check(futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim}));
}

static int
finish_file(struct restoration *restoration, struct pending *pending, bool is_adopted)
{
    struct stat status;
    int rc = is_adopted ? 0 : make_file(pending, true);
    int found =
        sw_check(fstatat(pending->directory_fd, pending->name, &status, AT_SYMLINK_NOFOLLOW));

    if (rc == 0 && found == -ENOENT) {
        rc = sw_check(renameat(pending->directory_fd, pending->temporary, pending->directory_fd,
                               pending->name));
        restoration->files += rc == 0;
        restoration->copied_files += rc == 0 && !is_adopted;
    } else {
        (void)unlinkat(pending->directory_fd, pending->temporary, 0);
        rc = rc < 0 ? rc : found;
    }
    return rc;
}

static int
fail_at(const struct restoration *restoration, const char *path, int rc)
{
    g_autofree char *shown = sw_printable(path);

    if (rc < 0 && !*restoration->error)
        sw_fail(restoration->error, "%s: %s. Run it again to go on", shown, sw_pfs_strerror(rc));
    return rc;
}

/* The brick has taken the incoming link, and uses the original as the file's copy. */
static bool
was_adopted(const struct restoration *restoration, const struct pending *pending)
{
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d/%s", pending->directory_fd, pending->temporary);
    struct file_state state;
    struct stat status;

    return unlinkat(restoration->hidden_fd, pending->incoming.text, 0) < 0 && errno == ENOENT &&
           fstat(pending->source_fd, &status) == 0 && status.st_nlink > 1 &&
           mount_state(path, &state) == 0 &&
           (strcmp(state.name, "direct") == 0 || strcmp(state.name, "stub") == 0);
}

static int
adopt_pending(struct restoration *restoration)
{
    GPtrArray *batch = restoration->pending;
    if (batch->len == 0)
        return 0;

    json_t *paths = json_array();
    for (guint i = 0; i < batch->len; i++)
        task_add_path(paths, ((struct pending *)batch->pdata[i])->path);
    int rc = run_task(restoration, "adopt", paths) ? 0 : -ECANCELED;
    for (guint i = 0; rc == 0 && i < batch->len; i++) {
        struct pending *pending = batch->pdata[i];
        rc = fail_at(restoration, pending->path,
                     finish_file(restoration, pending, was_adopted(restoration, pending)));
    }
    g_ptr_array_set_size(batch, 0);
    return rc;
}

static int
offer_for_adoption(const struct restoration *restoration, struct pending *pending)
{
    g_autofree char *path =
        g_strdup_printf("/proc/self/fd/%d/%s", pending->directory_fd, pending->temporary);
    g_autofree char *source = g_strdup_printf("/proc/self/fd/%d", pending->source_fd);
    struct sw_gfid gfid;
    int rc = make_file(pending, false);

    if (rc < 0 || !mount_gfid(path, &gfid, restoration->error))
        return rc < 0 ? rc : -ECANCELED;
    pending->incoming = sw_pfs_incoming_path(gfid);
    return sw_check(linkat(AT_FDCWD, source, restoration->hidden_fd, pending->incoming.text,
                           AT_SYMLINK_FOLLOW));
}

/* Follows no link on the way. */
static int
open_below(int top_fd, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    SW_AUTO_FD fd = sw_check(openat(top_fd, ".", DIRECTORY_FLAGS));

    for (char **name = names; fd >= 0 && *name; name++) {
        SW_AUTO_FD parent_fd = sw_steal(&fd);
        fd = sw_check(openat(parent_fd, *name, DIRECTORY_FLAGS));
    }
    return sw_steal(&fd);
}

/* The owner and size must match, or a user could have put someone else's file at that path. */
static int
link_to_first(const struct level *level, const char *first, const char *name,
              const struct stat *original)
{
    g_autofree char *directory = g_path_get_dirname(first);
    g_autofree char *base = g_path_get_basename(first);
    SW_AUTO_FD fd = open_below(level->restoration->top_fd, directory);
    struct stat status;
    int rc = fd < 0 ? fd : sw_check(fstatat(fd, base, &status, AT_SYMLINK_NOFOLLOW));

    if (rc == 0 && (status.st_uid != original->st_uid || status.st_size != original->st_size))
        return -ESTALE;
    return rc < 0 ? rc : sw_check(linkat(fd, base, level->target_fd, name, 0));
}

static int
restore_file(const struct level *level, int directory_fd, const char *name, const char *path)
{
    struct restoration *restoration = level->restoration;
    struct pending *pending = g_new0(struct pending, 1);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    struct stat status;

    pending->source_fd = sw_check(
        openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_CLOEXEC));
    pending->directory_fd = fcntl(level->target_fd, F_DUPFD_CLOEXEC, 0);
    pending->name = g_strdup(name);
    pending->temporary =
        g_strconcat(".", strlen(name) + sizeof(SUFFIX) > NAME_MAX ? digest : name, SUFFIX, NULL);
    pending->path =
        g_build_path("/", restoration->mount->inside, level->path, pending->temporary, NULL);
    int rc =
        pending->source_fd < 0 ? pending->source_fd : sw_check(fstat(pending->source_fd, &status));
    const char *first =
        rc < 0 ? NULL : g_hash_table_lookup(restoration->linked, GSIZE_TO_POINTER(status.st_ino));

    if (rc == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
        !restoration->volume->replicated) {
        g_ptr_array_add(restoration->pending, pending);
        rc = offer_for_adoption(restoration, pending);
        return rc < 0 || restoration->pending->len < BATCH_FILES ? rc : adopt_pending(restoration);
    }
    if (rc == 0 && S_ISREG(status.st_mode) &&
        (!first || link_to_first(level, first, name, &status) < 0)) {
        rc = finish_file(restoration, pending, false);
        if (status.st_nlink > 1)
            g_hash_table_replace(restoration->linked, GSIZE_TO_POINTER(status.st_ino),
                                 g_strdup(path));
    }
    free_pending(pending);
    return rc;
}

static int
make_symlink(int directory_fd, int target_fd, const char *name, const struct stat *status)
{
    char target[PATH_MAX];
    int rc = sw_read_link(directory_fd, name, target, sizeof(target));

    rc = rc < 0 ? rc : sw_check(symlinkat(target, target_fd, name));
    SW_AUTO_FD fd =
        rc < 0 ? rc : sw_check(openat(target_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat made;
    rc = fd < 0 ? fd : sw_check(fstat(fd, &made));
    if (rc == 0 && !S_ISLNK(made.st_mode))
        return -ESTALE;
    rc = rc < 0 ? rc : sw_check(fchownat(fd, "", status->st_uid, status->st_gid, AT_EMPTY_PATH));
    return rc < 0
               ? rc
               : sw_check(utimensat(fd, "", (struct timespec[]){status->st_atim, status->st_mtim},
                                    AT_EMPTY_PATH));
}

static int
make_directory(int directory_fd, int target_fd, const char *name)
{
    SW_AUTO_FD source_fd = sw_check(openat(directory_fd, name, DIRECTORY_FLAGS));
    int rc = source_fd < 0 ? source_fd : sw_check(mkdirat(target_fd, name, S_IRWXU));
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(openat(target_fd, name, DIRECTORY_FLAGS));

    return fd < 0 ? fd : sw_attributes_copy(source_fd, fd);
}

/*
 * Makes a directory or a symbolic link. The PFS tree's lock keeps a brick from copying the new
 * object's attributes to the original before they are right. Signals are blocked, or an
 * interrupted restore would leave the object owned by root.
 */
static int
make_directory_or_link(const struct level *level, int directory_fd, const char *name,
                       const struct stat *status)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    int rc = sw_check(fcntl(level->restoration->lock_fd, F_OFD_SETLKW, &range));
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (rc == 0)
        rc = S_ISLNK(status->st_mode) ? make_symlink(directory_fd, level->target_fd, name, status)
                                      : make_directory(directory_fd, level->target_fd, name);
    range.l_type = F_UNLCK;
    (void)fcntl(level->restoration->lock_fd, F_OFD_SETLK, &range);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc;
}

/* Whether the name is the one under which the PFS shows the volume's own side of a conflict. */
static bool
is_conflict_name(const struct level *level, const char *name)
{
    const char *suffix = strstr(name, SW_PFS_CONFLICT);
    g_autofree char *plain = suffix ? g_strndup(name, (size_t)(suffix - name)) : NULL;
    g_autofree char *path =
        plain ? g_strdup_printf("/proc/self/fd/%d/%s", level->target_fd, plain) : NULL;
    struct sw_gfid gfid;

    return path && mount_gfid(path, &gfid, NULL) &&
           strncmp(suffix + strlen(SW_PFS_CONFLICT), sw_gfid_text(gfid).text,
                   SW_PFS_CONFLICT_DIGITS) == 0;
}

static int
visit(int directory_fd, const char *name, void *context)
{
    const struct level *level = context;
    g_autofree char *path = g_build_path("/", level->path, name, NULL);
    bool at_root = level->depth == 0 && !*level->restoration->mount->inside;
    struct stat original;
    struct stat present;

    if ((at_root &&
         (g_str_has_prefix(name, SW_PFS_HIDDEN_DIRECTORY) || strcmp(name, ".glusterfs") == 0)) ||
        g_str_has_suffix(name, SUFFIX) || is_conflict_name(level, name))
        return 0;
    int rc = sw_check(fstatat(directory_fd, name, &original, AT_SYMLINK_NOFOLLOW));
    if (rc < 0)
        return rc == -ENOENT ? 0 : fail_at(level->restoration, path, rc);

    rc = sw_check(fstatat(level->target_fd, name, &present, AT_SYMLINK_NOFOLLOW));
    if (rc == -ENOENT && S_ISREG(original.st_mode))
        rc = restore_file(level, directory_fd, name, path);
    else if (rc == -ENOENT)
        rc = S_ISDIR(original.st_mode) || S_ISLNK(original.st_mode)
                 ? make_directory_or_link(level, directory_fd, name, &original)
                 : 0;

    SW_AUTO_FD fd = rc == 0 && S_ISDIR(original.st_mode)
                        ? sw_check(openat(level->target_fd, name, DIRECTORY_FLAGS))
                        : -ENOTDIR;
    if (fd >= 0)
        rc = level->depth == MAX_DEPTH
                 ? -ELOOP
                 : sw_each_name(directory_fd, name, visit,
                                &(struct level){level->restoration, fd, path, level->depth + 1});
    return fail_at(level->restoration, path, fd < 0 && fd != -ENOTDIR && fd != -ELOOP ? fd : rc);
}

static int
remove_link(int directory_fd, const char *name, void *unused)
{
    return sw_check(unlinkat(directory_fd, name, 0));
}

static int
begin(struct restoration *restoration)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = SW_PFS_RESTORE_LOCK, .l_len = 1};
    int rc = sw_ensure_directory(restoration->hidden_fd, SW_PFS_INCOMING, S_IRWXU);

    if (rc == 0 && fcntl(restoration->lock_fd, F_OFD_SETLK, &range) < 0) {
        g_printerr("Waiting for another `spillway restore`\n");
        rc = sw_check(fcntl(restoration->lock_fd, F_OFD_SETLKW, &range));
    }
    return rc < 0 ? rc : sw_each_name(restoration->hidden_fd, SW_PFS_INCOMING, remove_link, NULL);
}

static bool
restore(struct restoration *restoration)
{
    SW_AUTO_FD root_fd = sw_check(openat(restoration->hidden_fd, "..", DIRECTORY_FLAGS));
    SW_AUTO_FD source_fd = root_fd < 0 ? root_fd : open_below(root_fd, restoration->mount->inside);
    int rc = MIN(source_fd, MIN(restoration->top_fd, restoration->lock_fd));

    rc = rc < 0 ? rc : begin(restoration);
    rc = rc < 0 ? rc
                : sw_each_name(source_fd, ".", visit,
                               &(struct level){restoration, restoration->top_fd, ""});
    rc = rc < 0 ? rc : adopt_pending(restoration);
    return fail_at(restoration, restoration->mount->absolute, rc) == 0;
}

bool
command_restore(struct invocation *call, GError **error)
{
    g_autoptr(mounted_path_t) mount = call->arguments[0]
                                          ? mount_resolve(call->arguments[0], true, error)
                                          : mount_find(call->volume, error);
    g_autoptr(volume_t) volume = mount ? volume_load_buffer(mount->volume, error) : NULL;
    SW_AUTO_FD hidden_fd = volume ? pfs_open_hidden(volume, error) : -1;
    if (hidden_fd < 0)
        return false;

    SW_AUTO_FD lock_fd = sw_pfs_open_lock(hidden_fd);
    SW_AUTO_FD top_fd = sw_check(open(mount->absolute, DIRECTORY_FLAGS));
    g_autoptr(GHashTable) linked = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(free_pending);
    struct restoration restoration = {call,   volume, mount,   hidden_fd,     lock_fd,
                                      top_fd, linked, pending, .error = error};
    struct orphans orphans;

    sw_raise_file_limit();
    /*
     * The first drain removes from the PFS what has been removed from the volume. The last one
     * computes the checksums of the adopted copies.
     */
    if (!run_task(&restoration, "drain", json_array()) ||
        !orphans_find(call, volume, true, &orphans, error) || !restore(&restoration) ||
        !run_task(&restoration, "drain", json_array()))
        return false;
    print_result(call,
                 json_pack("{sI sI sI}", "files", (json_int_t)restoration.files, "copied_files",
                           (json_int_t)restoration.copied_files, "unnamed_files",
                           (json_int_t)orphans.kept_files),
                 "Restored %" PRIu64 " files, %" PRIu64 " of them by copying.%s", restoration.files,
                 restoration.copied_files,
                 orphans.kept_files ? " Copies that had no name yet are in " SW_PFS_HIDDEN_DIRECTORY
                                      "/" SW_PFS_LOST " on the PFS."
                                    : "");
    return true;
}
