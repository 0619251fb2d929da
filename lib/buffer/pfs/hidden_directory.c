#include "lib/buffer/pfs/hidden_directory.h"

#include "lib/buffer/job.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKER "marker"
#define MARKER_SIZE 64
#define INODE_BUCKETS 251 /* a prime, since inode numbers often share their low bits */

static const char *const parts[] = {"copies", "directories", "inodes"};

static struct sw_pfs_path
marker_text(const struct sw_pfs *pfs)
{
    return sw_pfs_format_path("1 %s", sw_gfid_text(pfs->volume_id).text);
}

static int
open_hidden_directory(const struct sw_pfs *pfs)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX];
    struct statx root;
    struct stat status;
    int rc = sw_format(path, sizeof(path), "%s/" SW_PFS_HIDDEN_DIRECTORY, pfs->root);
    if (rc < 0)
        return rc;

    SW_AUTO_FD fd = sw_check(open(path, flags));
    /* NFS may remember that it was missing. */
    if (fd == -ENOENT && statx(AT_FDCWD, pfs->root, AT_STATX_FORCE_SYNC, STATX_CTIME, &root) == 0)
        fd = sw_check(open(path, flags));
    if (fd < 0)
        return fd == -ENOENT ? -ENOMEDIUM : fd;
    rc = sw_check(fstat(fd, &status));
    if (rc < 0)
        return rc;
    /* Users may be able to write to the tree's root, and so to plant a directory there. */
    bool is_roots = sw_pfs_traits_learn(fd, &status).squashes_root || status.st_uid == geteuid();
    if (!is_roots || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return -EMEDIUMTYPE;
    return sw_steal(&fd);
}

int
sw_pfs_open(const struct sw_pfs *pfs)
{
    char found[PATH_MAX];
    SW_AUTO_FD fd = open_hidden_directory(pfs);
    if (fd < 0)
        return fd;

    int rc = sw_pfs_read_link(fd, MARKER, found, sizeof(found));
    if (rc < 0)
        return rc == -ENOENT ? -ENOMEDIUM : rc;
    return strcmp(found, marker_text(pfs).text) == 0 ? sw_steal(&fd) : -EMEDIUMTYPE;
}

int
sw_pfs_create(const struct sw_pfs *pfs)
{
    SW_AUTO_FD existing = sw_pfs_open(pfs);
    if (existing != -ENOMEDIUM)
        return existing < 0 ? existing : 0;

    SW_AUTO_FD root_fd = sw_check(open(pfs->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = root_fd < 0 ? root_fd : sw_ensure_directory(root_fd, SW_PFS_HIDDEN_DIRECTORY, S_IRWXU);
    if (rc < 0)
        return rc;
    SW_AUTO_FD fd = open_hidden_directory(pfs);
    rc = fd < 0 ? fd : 0;
    for (size_t i = 0; rc == 0 && i < SW_COUNT(parts); i++)
        rc = sw_pfs_ensure_directory(fd, parts[i]);

    rc = rc < 0 ? rc : sw_pfs_take_over(pfs);
    return rc < 0 ? rc : sw_check(fsync(root_fd));
}

int
sw_pfs_owner(const char *root, struct sw_gfid *volume_id)
{
    char found[MARKER_SIZE];
    SW_AUTO_FD fd = open_hidden_directory(&(struct sw_pfs){root});
    int rc = fd < 0 ? fd : sw_pfs_read_link(fd, MARKER, found, sizeof(found));

    if (rc < 0)
        return rc;
    return strncmp(found, "1 ", 2) == 0 && sw_gfid_parse(found + 2, volume_id) ? 0 : -EMEDIUMTYPE;
}

int
sw_pfs_take_over(const struct sw_pfs *pfs)
{
    SW_AUTO_FD fd = open_hidden_directory(pfs);
    int rc = fd < 0 ? fd : sw_pfs_replace_link(fd, MARKER, marker_text(pfs).text);

    return rc < 0 ? rc : sw_check(fsync(fd));
}

int
sw_pfs_open_lock(int hidden_fd)
{
    return sw_pfs_open_name(hidden_fd, "lock", O_RDWR | O_CREAT);
}

int
sw_pfs_lock(int hidden_fd, short type, off_t byte)
{
    struct flock range = {.l_type = type, .l_start = byte, .l_len = 1};
    SW_AUTO_FD fd = type == F_RDLCK ? sw_pfs_open_name(hidden_fd, "lock", O_RDONLY) : -1;

    fd = fd < 0 ? sw_pfs_open_lock(hidden_fd) : fd;
    int rc = fd < 0 ? fd : sw_check((int)TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &range)));
    return rc < 0 ? rc : sw_steal(&fd);
}

void
sw_pfs_undo_create(const struct sw_pfs *pfs)
{
    SW_AUTO_FD fd = sw_pfs_open(pfs);

    for (size_t i = 0; i < SW_COUNT(parts); i++) {
        if (sw_pfs_unlink(fd, parts[i], AT_REMOVEDIR) < 0)
            return;
    }
    (void)sw_pfs_unlink(fd, MARKER, 0);
    SW_AUTO_FD root_fd = sw_pfs_open_directory(fd, "..");
    (void)sw_pfs_unlink(root_fd, SW_PFS_HIDDEN_DIRECTORY, AT_REMOVEDIR);
}

static const struct pfs_error {
    int error;
    const char *text; /* NULL for strerror's */
    const char *remedy;
} pfs_errors[] = {
    {ENOMEDIUM, "the PFS is not mounted (" SW_PFS_HIDDEN_DIRECTORY "/" MARKER " is missing)",
     "Mount it again"},
    {ENOTCONN, NULL, "Mount it again"},
    {ESTALE, NULL, "Mount it again"},
    {EMEDIUMTYPE,
     "the PFS's " SW_PFS_HIDDEN_DIRECTORY " belongs to another volume, version or user",
     "Mount the right one"},
    {ENOSPC, NULL, "Make room on it"},
    {EDQUOT, NULL, "Raise the owner's quota on it, or have them remove files"},
    {EROFS, NULL, "Mount it for writing"},
    {EACCES, NULL, "Turn its root squashing off for this server"},
    {EPERM, NULL, "Turn its root squashing off for this server"},
    {-SW_PFS_OTHER_OWNER, "the PFS squashes root, so it cannot be given its new owner there",
     "Run the same chown on the file server"},
    {EXDEV, "it belongs in another project, which this server cannot set on the PFS",
     "Give the volume a PFS directory that lies in one project"},
    {EBADMSG, "the data fails its checksum", "Run `spillway fsck --repair`"},
    {ENOLINK, "this replica has missed changes to it", "Wait for self-heal"},
    {ENOTRECOVERABLE, "one of its stripes was lost with a brick",
     "Run `spillway fsck --repair`, or write the file anew"},
    {EUSERS, "some bricks have yet to restart with this version of Spillway",
     "Install it on every server, and run `spillway restart`"},
    {EHOSTDOWN, "a brick that it needs is down", "Start the brick"},
    {EPROTONOSUPPORT, "it was written by a newer Spillway", NULL},
};

static struct pfs_error
find_error(int rc)
{
    for (size_t i = 0; i < SW_COUNT(pfs_errors); i++) {
        if (pfs_errors[i].error == -rc)
            return pfs_errors[i];
    }
    return (struct pfs_error){0};
}

const char *
sw_pfs_strerror(int rc)
{
    return find_error(rc).text ?: strerror(-rc);
}

const char *
sw_pfs_remedy(int rc)
{
    return find_error(rc).remedy ?: "See spillwayd's log";
}

bool
sw_xattr_is_mirrored(const char *name)
{
    return (strncmp(name, "user.", strlen("user.")) == 0 && !sw_is_mark(name)) ||
           strncmp(name, "system.posix_acl_", strlen("system.posix_acl_")) == 0;
}

struct sw_pfs_path
sw_pfs_format_path(const char *format, ...)
{
    struct sw_pfs_path path;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(path.text, sizeof(path.text), format, arguments);
    va_end(arguments);
    return path;
}

struct sw_pfs_path
sw_pfs_brick_directory(const struct sw_pfs *pfs)
{
    return sw_pfs_format_path("copies/%016" PRIx64, pfs->brick_id);
}

struct sw_pfs_path
sw_pfs_bucket(const struct sw_pfs *pfs, struct sw_gfid gfid)
{
    return sw_pfs_format_path("%s/%02x", sw_pfs_brick_directory(pfs).text, gfid.bytes[0]);
}

struct sw_pfs_path
sw_pfs_copy_path(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                 const char *suffix)
{
    return sw_pfs_format_path("%s/%s.%016" PRIx64 "%s", sw_pfs_bucket(pfs, gfid).text,
                              sw_gfid_text(gfid).text, copy_id, suffix);
}

struct sw_pfs_path
sw_pfs_inode_path(const char *index, ino_t inode)
{
    return sw_pfs_format_path("%s/%02x/%jx", index, (unsigned)(inode % INODE_BUCKETS),
                              (uintmax_t)inode);
}

struct sw_pfs_path
sw_pfs_parent_path(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? sw_pfs_format_path("%.*s", (int)(slash - path), path)
                 : (struct sw_pfs_path){"."};
}

int
sw_pfs_put_link(int hidden_fd, const char *path, const char *target)
{
    struct sw_pfs_path bucket = sw_pfs_parent_path(path);
    int rc = sw_pfs_symlink(target, hidden_fd, path);

    if (rc == -ENOENT) { /* the bucket is new, or a purge has removed empty directories */
        rc = sw_pfs_ensure_directory(hidden_fd, sw_pfs_parent_path(bucket.text).text);
        rc = rc < 0 ? rc : sw_pfs_ensure_directory(hidden_fd, bucket.text);
        rc = rc < 0 ? rc : sw_pfs_symlink(target, hidden_fd, path);
    }
    if (rc == -EEXIST)
        rc = sw_pfs_replace_link(hidden_fd, path, target);
    return rc < 0 ? rc : sw_pfs_open_name(hidden_fd, bucket.text, O_RDONLY);
}

int
sw_pfs_make_bucket(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid)
{
    struct sw_pfs_path brick = sw_pfs_brick_directory(pfs);
    int rc = sw_pfs_ensure_directory(hidden_fd, "copies"); /* a purge may have removed it */

    rc = rc < 0 ? rc : sw_pfs_ensure_directory(hidden_fd, brick.text);
    rc = rc < 0 ? rc : sw_pfs_ensure_directory(hidden_fd, sw_pfs_bucket(pfs, gfid).text);
    rc = rc < 0 ? rc : sw_pfs_sync_directory(hidden_fd, brick.text);
    return rc < 0 ? rc : sw_pfs_sync_directory(hidden_fd, "copies");
}

int
sw_pfs_parse_copy_name(const char *name, struct sw_gfid *gfid, uint64_t *copy_id)
{
    const char *rest = sw_gfid_parse(name, gfid);

    rest = rest && *rest == '.' ? sw_id_parse(rest + 1, copy_id) : NULL;
    return rest && (!*rest || strcmp(rest, SW_CHECKSUMS_SUFFIX) == 0 ||
                    strcmp(rest, SW_MAP_SUFFIX) == 0)
               ? 0
               : -EINVAL;
}

struct visitor {
    sw_copy_visitor *visit;
    void *context;
};

static int
visit_copy(int directory_fd, const char *name, void *context)
{
    const struct visitor *visitor = context;
    const char *suffix = strstr(name, SW_CHECKSUMS_SUFFIX) ?: strstr(name, SW_MAP_SUFFIX);
    char data[NAME_MAX + 1];
    struct sw_gfid gfid;
    struct stat status;
    uint64_t copy_id;

    if (sw_pfs_parse_copy_name(name, &gfid, &copy_id) < 0 ||
        (suffix && sw_format(data, sizeof(data), "%.*s", (int)(suffix - name), name) == 0 &&
         sw_pfs_stat(directory_fd, data, &status) == 0))
        return 0;
    return visitor->visit(gfid, copy_id, visitor->context);
}

static int
visit_bucket(int directory_fd, const char *name, void *visitor)
{
    return strlen(name) == 2 ? sw_pfs_each_name(directory_fd, name, visit_copy, visitor) : 0;
}

int
sw_pfs_each_copy_in(const struct sw_pfs *pfs, int hidden_fd, unsigned first_byte,
                    sw_copy_visitor *visit, void *context)
{
    struct sw_pfs_path bucket;

    (void)sw_format(bucket.text, sizeof(bucket.text), "%s/%02x", sw_pfs_brick_directory(pfs).text,
                    first_byte);
    if (sw_pfs_check_name(hidden_fd, bucket.text) == -ENOENT)
        return 0;
    return sw_pfs_each_name(hidden_fd, bucket.text, visit_copy, &(struct visitor){visit, context});
}

int
sw_pfs_each_copy(const struct sw_pfs *pfs, int hidden_fd, sw_copy_visitor *visit, void *context)
{
    struct sw_pfs_path directory = sw_pfs_brick_directory(pfs);

    if (sw_pfs_check_name(hidden_fd, directory.text) == -ENOENT)
        return 0;
    return sw_pfs_each_name(hidden_fd, directory.text, visit_bucket,
                            &(struct visitor){visit, context});
}
