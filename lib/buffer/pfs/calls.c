#include "lib/buffer/pfs/calls.h"

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/buffer/pfs/projects.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PRIVATE (S_IRUSR | S_IWUSR)
#define TO_CHANGE (S_IWUSR | S_IXUSR)
#define OPEN_TO_ALL (S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH)
#define STAGED_DIRECTORY "incoming/directory"

/* A name and its directory. Without traits, that stays the path that was given. */
struct place {
    int fd;
    const char *name;
    bool is_hidden;
    bool is_opened; /* so `fd` is to be closed */
    bool is_squashed;
    struct stat directory;
};

struct call {
    int (*attempt)(const struct call *call);
    struct place to;
    struct place from;         /* of a rename */
    const struct stat *object; /* what is linked, renamed or removed, if that is known */
    const uid_t *creator;      /* who it must be made as, if anyone */
    mode_t needs;              /* of the directories' owners */
    int flags;
    const char *text;
    void *result;
    size_t size;
};

static void
leave(struct place *place)
{
    if (place->is_opened)
        sw_close(&place->fd);
}

static void
finish(struct call *call)
{
    leave(&call->to);
    leave(&call->from);
}

#define AUTO_CALL __attribute__((cleanup(finish))) struct call

static int
fetch_status(int fd, const char *name, struct stat *status)
{
    struct statx found;
    int rc = sw_check(statx(fd, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
                            STATX_BASIC_STATS, &found));

    if (rc == 0)
        *status = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                                .st_ino = found.stx_ino,
                                .st_mode = found.stx_mode,
                                .st_nlink = found.stx_nlink,
                                .st_uid = found.stx_uid,
                                .st_gid = found.stx_gid,
                                .st_size = (off_t)found.stx_size,
                                .st_blksize = found.stx_blksize,
                                .st_blocks = (blkcnt_t)found.stx_blocks,
                                .st_atim = {found.stx_atime.tv_sec, found.stx_atime.tv_nsec},
                                .st_mtim = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec},
                                .st_ctim = {found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec}};
    return rc;
}

/* Whether the kernel can be left to follow a path. */
static bool
is_plain(struct sw_pfs_traits traits)
{
    return !traits.caches_names && !traits.squashes_root;
}

/* NFS forgets a directory's names when it finds that its attributes have changed. */
static int
locate(int directory_fd, const char *path, struct place *place)
{
    struct sw_pfs_traits traits = sw_pfs_traits_of(directory_fd);
    const char *slash = strrchr(path, '/');

    *place = (struct place){directory_fd, path, slash != NULL, false, traits.squashes_root};
    if (is_plain(traits))
        return 0;
    if (slash) {
        struct sw_pfs_path parent = sw_pfs_parent_path(path);

        place->name = slash + 1;
        place->is_opened = true;
        place->fd = openat(directory_fd, parent.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (place->fd >= 0 && fetch_status(place->fd, "", &place->directory) == 0)
            return 0;
        sw_close(&place->fd); /* the cache may be wrong about the directory itself */
        place->fd = sw_pfs_open_name(directory_fd, parent.text, O_PATH | O_DIRECTORY);
    }
    return place->fd < 0 ? place->fd : fetch_status(place->fd, "", &place->directory);
}

static bool
is_denied(int rc)
{
    return rc == -EACCES || rc == -EPERM;
}

/* Whoever made the change in the volume was allowed to, and is nearly always one of these. */
static int
attempt_as_owners(const struct call *call)
{
    const struct stat *const all[] = {&call->to.directory,
                                      call->from.name ? &call->from.directory : NULL, call->object};
    int rc = -EACCES;

    for (size_t u = 0; u < (call->creator ? 1 : SW_COUNT(all)); u++) {
        for (size_t g = 0; is_denied(rc) && all[u] && g < SW_COUNT(all); g++) {
            if (all[g]) {
                SW_ACT_AS(call->creator ? *call->creator : all[u]->st_uid, all[g]->st_gid);
                rc = call->attempt(call);
            }
        }
    }
    return rc;
}

static int
set_mode(int fd, const struct stat *status, mode_t mode)
{
    SW_ACT_AS(status->st_uid, status->st_gid);

    return sw_check(chmod(sw_fd_path(fd, NULL).text, mode & ALLPERMS));
}

/* Gives an owner rights that it has denied itself. Returns whether they are to be taken back. */
static bool
grant(int fd, const struct stat *status, mode_t needs)
{
    return (needs & ~status->st_mode) && set_mode(fd, status, status->st_mode | needs) == 0;
}

/* Directories in the hidden one stay open to all, since no user can reach them. */
static bool
grant_place(const struct place *place, mode_t needs)
{
    if (place->is_hidden)
        (void)grant(place->fd, &place->directory, OPEN_TO_ALL);
    return place->name && !place->is_hidden && grant(place->fd, &place->directory, needs);
}

static int
perform(const struct call *call)
{
    if (!call->to.is_squashed)
        return call->attempt(call);

    int rc = attempt_as_owners(call);
    if (!is_denied(rc))
        return rc;

    bool has_granted_to = grant_place(&call->to, call->needs);
    bool has_granted_from = grant_place(&call->from, call->needs);
    rc = attempt_as_owners(call);
    if (has_granted_from)
        (void)set_mode(call->from.fd, &call->from.directory, call->from.directory.st_mode);
    if (has_granted_to)
        (void)set_mode(call->to.fd, &call->to.directory, call->to.directory.st_mode);
    return rc;
}

static int
perform_at(int directory_fd, const char *path, struct call given)
{
    AUTO_CALL call = given;
    int rc = directory_fd < 0 ? directory_fd : locate(directory_fd, path, &call.to);

    return rc < 0 ? rc : perform(&call);
}

static int
attempt_open(const struct call *call)
{
    return sw_check(
        openat(call->to.fd, call->to.name, call->flags | O_NOFOLLOW | O_CLOEXEC, PRIVATE));
}

static int
open_descriptor(int fd, int flags)
{
    SW_ACT_AS_OWNER(fd);

    return sw_check(open(sw_fd_path(fd, NULL).text, (flags & ~O_NOFOLLOW) | O_CLOEXEC));
}

static int
reopen(int fd, int flags)
{
    struct stat status = {0};
    int rc = fd < 0 ? fd : open_descriptor(fd, flags);

    if (rc != -EACCES || !sw_pfs_traits_of(fd).squashes_root || fetch_status(fd, "", &status) < 0 ||
        !grant(fd, &status, (flags & O_ACCMODE) == O_RDONLY ? S_IRUSR : PRIVATE))
        return rc;
    rc = open_descriptor(fd, flags);
    (void)set_mode(fd, &status, status.st_mode);
    return rc;
}

int
sw_pfs_open_name(int directory_fd, const char *path, int flags)
{
    struct sw_pfs_traits traits = sw_pfs_traits_of(directory_fd);
    struct stat status;

    if (!*path)
        return reopen(directory_fd, flags);
    /* The directory and the file may each admit none but its own owner. */
    if (traits.squashes_root && !(flags & (O_PATH | O_CREAT))) {
        SW_AUTO_FD path_fd = sw_pfs_open_name(directory_fd, path, O_PATH | (flags & O_DIRECTORY));
        return reopen(path_fd, flags);
    }

    SW_AUTO_FD fd = perform_at(directory_fd, path,
                               (struct call){attempt_open, .needs = S_IXUSR, .flags = flags});
    /* NFS fetches the attributes only for a file that it really opens. */
    int rc = fd >= 0 && traits.caches_names && (flags & (O_PATH | O_DIRECTORY))
                 ? fetch_status(fd, "", &status)
                 : 0;
    return rc < 0 ? rc : sw_steal(&fd);
}

int
sw_pfs_open_directory(int directory_fd, const char *path)
{
    int fd = sw_pfs_open_name(directory_fd, path, O_RDONLY | O_DIRECTORY);

    return fd == -ENOTDIR || fd == -ELOOP ? -ENOENT : fd;
}

static int
attempt_stat(const struct call *call)
{
    return fetch_status(call->to.fd, call->to.name, call->result);
}

int
sw_pfs_stat(int directory_fd, const char *path, struct stat *status)
{
    if (!*path)
        return fetch_status(directory_fd, "", status);
    return perform_at(directory_fd, path,
                      (struct call){attempt_stat, .needs = S_IXUSR, .result = status});
}

int
sw_pfs_check_name(int directory_fd, const char *path)
{
    return sw_pfs_stat(directory_fd, path, &(struct stat){0});
}

static int
attempt_read_link(const struct call *call)
{
    return sw_read_link(call->to.fd, call->to.name, call->result, call->size);
}

int
sw_pfs_read_link(int directory_fd, const char *path, char *target, size_t size)
{
    return perform_at(
        directory_fd, path,
        (struct call){attempt_read_link, .needs = S_IXUSR, .result = target, .size = size});
}

struct visitor {
    sw_name_visitor *visit;
    void *context;
    struct sw_identity caller;
};

/* An NFS client gives such a name to a file that is removed while it is open. */
static int
visit_unless_removed(int directory_fd, const char *name, void *context)
{
    const struct visitor *visitor = context;
    const size_t digits = 24;

    if (strncmp(name, ".nfs", 4) == 0 && strspn(name + 4, "0123456789abcdef") == digits &&
        !name[4 + digits] && sw_pfs_traits_of(directory_fd).caches_names)
        return 0;

    SW_IDENTITY_SCOPE identity =
        visitor->caller.has_changed
            ? sw_identity_assume(visitor->caller.user, visitor->caller.group)
            : (struct sw_identity){0};
    return visitor->visit(directory_fd, name, visitor->context);
}

int
sw_pfs_each_name(int directory_fd, const char *path, sw_name_visitor *visit, void *context)
{
    int fd = sw_pfs_open_name(directory_fd, path, O_RDONLY | O_DIRECTORY);
    SW_ACT_AS_OWNER(fd);

    return sw_each_name_and_close(fd, visit_unless_removed,
                                  &(struct visitor){visit, context, identity});
}

int
sw_pfs_sync_directory(int directory_fd, const char *path)
{
    SW_AUTO_FD fd = sw_pfs_open_name(directory_fd, path, O_RDONLY | O_DIRECTORY);

    return fd < 0 ? fd : sw_check(fsync(fd));
}

static int
attempt_directory(const struct call *call)
{
    return sw_ensure_directory(call->to.fd, call->to.name, S_IRWXU);
}

int
sw_pfs_ensure_directory(int directory_fd, const char *path)
{
    return perform_at(directory_fd, path, (struct call){attempt_directory, .needs = TO_CHANGE});
}

static int
attempt_symlink(const struct call *call)
{
    return sw_check(symlinkat(call->text, call->to.fd, call->to.name));
}

int
sw_pfs_symlink(const char *target, int directory_fd, const char *path)
{
    return sw_pfs_symlink_for(target, directory_fd, path, 0);
}

static int
attempt_replace_link(const struct call *call)
{
    return sw_replace_link(call->to.fd, call->to.name, call->text);
}

int
sw_pfs_replace_link(int directory_fd, const char *path, const char *target)
{
    return perform_at(directory_fd, path, (struct call){attempt_replace_link, .text = target});
}

int
sw_pfs_create_for(int hidden_fd, const char *path, uid_t owner)
{
    return perform_at(
        hidden_fd, path,
        (struct call){attempt_open, .creator = &owner, .flags = O_RDWR | O_CREAT | O_EXCL});
}

int
sw_pfs_symlink_for(const char *target, int hidden_fd, const char *path, uid_t owner)
{
    return perform_at(hidden_fd, path,
                      (struct call){attempt_symlink, .creator = &owner, .text = target});
}

static int
make_directory_for(int directory_fd, const char *path, uid_t owner)
{
    return perform_at(directory_fd, path,
                      (struct call){attempt_directory, .creator = &owner, .needs = TO_CHANGE});
}

/*
 * An owner who cannot write to the parent makes the directory elsewhere, and the parent's owner
 * moves it. That needs the right to write to it, which it has for that moment through nobody's
 * group.
 */
int
sw_pfs_ensure_directory_for(int hidden_fd, int parent_fd, const char *name, uid_t owner)
{
    struct stat status = {.st_uid = owner, .st_gid = SW_NOBODY};
    int rc = make_directory_for(parent_fd, name, owner);

    if (!is_denied(rc) || !sw_pfs_traits_of(parent_fd).squashes_root)
        return rc;
    if ((rc = sw_pfs_check_name(parent_fd, name)) != -ENOENT)
        return rc;
    (void)sw_pfs_unlink(hidden_fd, STAGED_DIRECTORY, AT_REMOVEDIR);
    rc = sw_pfs_ensure_directory(hidden_fd, sw_pfs_parent_path(STAGED_DIRECTORY).text);
    rc = rc < 0 ? rc : make_directory_for(hidden_fd, STAGED_DIRECTORY, owner);

    SW_AUTO_FD fd = rc < 0 ? rc : sw_pfs_open_directory(hidden_fd, STAGED_DIRECTORY);
    rc = fd < 0 ? fd : sw_pfs_set_owner(fd, owner, SW_NOBODY);
    rc = rc < 0 ? rc : set_mode(fd, &status, S_IRWXU | S_IRWXG);
    rc = rc < 0 ? rc : sw_pfs_rename(hidden_fd, STAGED_DIRECTORY, parent_fd, name, 0);
    return rc < 0 ? rc : set_mode(fd, &status, S_IRWXU);
}

static int
attempt_link(const struct call *call)
{
    return sw_check(linkat(AT_FDCWD, call->text, call->to.fd, call->to.name, AT_SYMLINK_FOLLOW));
}

static int
link_once(int from_fd, const char *from, int to_fd, const char *to)
{
    if (*from && is_plain(sw_pfs_traits_of(to_fd)))
        return sw_check(linkat(from_fd, from, to_fd, to, 0));

    struct stat status;
    SW_AUTO_FD opened_fd = *from ? sw_pfs_open_name(from_fd, from, O_PATH) : -1;
    int fd = *from ? opened_fd : from_fd;
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    struct sw_fd_path source = sw_fd_path(fd, NULL);

    return rc < 0 ? rc
                  : perform_at(to_fd, to,
                               (struct call){attempt_link, .object = &status, .needs = TO_CHANGE,
                                             .text = source.text});
}

int
sw_pfs_link(int from_fd, const char *from, int to_fd, const char *to)
{
    int rc = link_once(from_fd, from, to_fd, to);

    if (rc == -EXDEV && (rc = sw_project_prepare_move(from_fd, from, to_fd, to)) == 0)
        rc = link_once(from_fd, from, to_fd, to);
    return rc;
}

static int
attempt_rename(const struct call *call)
{
    return sw_check(renameat2(call->from.fd, call->from.name, call->to.fd, call->to.name,
                              (unsigned)call->flags));
}

static int
rename_once(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    struct stat status = {0};
    AUTO_CALL call = {attempt_rename, .object = &status, .needs = TO_CHANGE, .flags = (int)flags};
    int rc = locate(from_fd, from, &call.from);

    rc = rc < 0 ? rc : locate(to_fd, to, &call.to);
    if (rc == 0 && call.to.is_squashed)
        rc = sw_pfs_stat(from_fd, from, &status);
    rc = rc < 0 ? rc : perform(&call);
    if (!is_denied(rc) || !S_ISDIR(status.st_mode))
        return rc;

    /* A directory that gets another parent is itself written to. */
    SW_AUTO_FD fd = sw_pfs_open_name(from_fd, from, O_PATH);
    if (fd >= 0 && grant(fd, &status, S_IWUSR)) {
        rc = perform(&call);
        (void)set_mode(fd, &status, status.st_mode);
    }
    return rc;
}

int
sw_pfs_rename(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    /* Lustre would not refuse, but give the file the hidden directory's project under all its
     * names. */
    if (strchr(to, '/') && sw_project_of(to_fd).is_supported)
        (void)sw_project_prepare_move(from_fd, from, to_fd, to);

    int rc = rename_once(from_fd, from, to_fd, to, flags);
    if (rc != -EXDEV)
        return rc;

    /* A directory that an admin has given a project of its own keeps that. */
    SW_AUTO_FD fd = sw_pfs_open_directory(from_fd, from);
    struct sw_project own = sw_project_of(fd);
    bool keeps = own.is_inherited && sw_project_of(from_fd).id != own.id;

    rc = keeps ? sw_project_set(fd, sw_project_of(to_fd))
               : sw_project_prepare_move(from_fd, from, to_fd, to);
    rc = rc < 0 ? rc : rename_once(from_fd, from, to_fd, to, flags);
    int restored = keeps ? sw_project_set(fd, own) : 0;
    return rc < 0 ? rc : restored;
}

static int
attempt_unlink(const struct call *call)
{
    return sw_check(unlinkat(call->to.fd, call->to.name, call->flags));
}

int
sw_pfs_unlink(int directory_fd, const char *path, int flags)
{
    struct call call = {attempt_unlink, .needs = TO_CHANGE, .flags = flags};
    struct stat status;
    int rc = perform_at(directory_fd, path, call);

    call.object = &status; /* whose owner may remove it from root's sticky directory */
    return is_denied(rc) && sw_pfs_stat(directory_fd, path, &status) == 0
               ? perform_at(directory_fd, path, call)
               : rc;
}
