#include "lib/common/brick.h"

#include "lib/common/directory_walk.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PLACE_XATTR_PREFIX "trusted.gfid2path."
#define BLAME_XATTR_PREFIX "trusted.afr."
#define HANDLE_TARGET_PREFIX "../../xx/yy/"

int
sw_brick_open_state(const char *brick)
{
    struct sw_handle state_directory;
    int rc =
        sw_format(state_directory.path, sizeof(state_directory.path), "%s/" SW_BRICK_STATE, brick);

    rc = rc < 0 ? rc : sw_ensure_directory(AT_FDCWD, state_directory.path, S_IRWXU);
    return rc < 0 ? rc : sw_check(open(state_directory.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int
sw_brick_open_directory(const char *brick, const char *path)
{
    struct sw_handle directory;
    int rc = sw_format(directory.path, sizeof(directory.path), "%s/%s", brick, path);

    rc = rc < 0 ? rc : sw_ensure_directory(AT_FDCWD, directory.path, S_IRWXU);
    SW_AUTO_FD fd =
        rc < 0 ? rc : sw_check(open(directory.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    rc = fd < 0 ? fd : sw_sync_directory(fd, "..");
    return rc < 0 ? rc : sw_steal(&fd);
}

int
sw_brick_id(const char *brick, uint64_t *id)
{
    char text[32];
    SW_AUTO_FD state_fd = sw_brick_open_state(brick);
    if (state_fd < 0)
        return state_fd;

    int rc = sw_read_link(state_fd, "id", text, sizeof(text));
    if (rc == -ENOENT) {
        (void)sw_format(text, sizeof(text), "1 %016" PRIx64, sw_random_id());
        rc = sw_check(symlinkat(text, state_fd, "id"));
        rc = rc < 0 ? rc : sw_check(fsync(state_fd));
    }
    if (rc == 0 && (strncmp(text, "1 ", 2) != 0 || !sw_id_parse(text + 2, id)))
        rc = -EPROTONOSUPPORT;
    return rc;
}

int
sw_brick_register(const char *brick, uint64_t id, const char *directory)
{
    char path[PATH_MAX];
    int rc = sw_ensure_directory(AT_FDCWD, SW_RUN_DIRECTORY, S_IRWXU);

    rc = rc < 0 ? rc : sw_ensure_directory(AT_FDCWD, directory, S_IRWXU);
    (void)sw_format(path, sizeof(path), "%s/%016" PRIx64, directory, id);
    return rc < 0 ? rc : sw_replace_link(AT_FDCWD, path, brick);
}

struct sw_handle
sw_brick_handle(const char *brick, struct sw_gfid gfid)
{
    struct sw_handle handle;

    (void)sw_format(handle.path, sizeof(handle.path), "%s/.glusterfs/%02x/%02x/%s", brick,
                    gfid.bytes[0], gfid.bytes[1], sw_gfid_text(gfid).text);
    return handle;
}

struct sw_handle
sw_brick_clone(const char *brick, struct sw_gfid gfid, uint64_t revision_ns)
{
    struct sw_handle handle;

    (void)sw_format(handle.path, sizeof(handle.path), "%s/" SW_BRICK_CLONES "/%s.%s", brick,
                    sw_gfid_text(gfid).text, sw_id_text(revision_ns).text);
    return handle;
}

int
sw_brick_gfid(const char *path, struct sw_gfid *gfid)
{
    int length = sw_check((int)lgetxattr(path, "trusted.gfid", gfid->bytes, sizeof(gfid->bytes)));

    if (length < 0)
        return length;
    return length == sizeof(gfid->bytes) ? 0 : -EBADMSG;
}

int
sw_brick_kind(const char *brick, struct sw_gfid gfid, struct stat *status)
{
    struct sw_handle handle = sw_brick_handle(brick, gfid);
    struct sw_gfid own;
    int rc = sw_check(lstat(handle.path, status));

    if (rc < 0)
        return rc == -ENOENT ? SW_KIND_GONE : rc;
    if (S_ISLNK(status->st_mode)) {
        rc = sw_brick_gfid(handle.path, &own);
        if (rc == -ENOENT)
            return SW_KIND_GONE;
        return rc == -ENODATA ? SW_KIND_DIRECTORY : SW_KIND_SYMLINK;
    }
    if (!S_ISREG(status->st_mode))
        return SW_KIND_OTHER;
    /* Self-heal makes a link file with its mode alone, and gives it the attribute later. */
    if ((status->st_mode & ALLPERMS) == S_ISVTX &&
        (status->st_size == 0 ||
         lgetxattr(handle.path, "trusted.glusterfs.dht.linkto", NULL, 0) >= 0))
        return SW_KIND_OTHER;
    return SW_KIND_FILE;
}

int
sw_brick_directory_dentry(const char *brick, struct sw_gfid gfid, struct sw_dentry *dentry)
{
    char target[sizeof(HANDLE_TARGET_PREFIX) + SW_DENTRY_TEXT_SIZE];
    int rc = sw_read_link(AT_FDCWD, sw_brick_handle(brick, gfid).path, target, sizeof(target));

    if (rc < 0)
        return rc;
    if (strlen(target) < strlen(HANDLE_TARGET_PREFIX))
        return -EINVAL;
    return sw_dentry_parse(target + strlen(HANDLE_TARGET_PREFIX), dentry);
}

bool
sw_brick_has_conflict(const char *brick, struct sw_gfid gfid)
{
    struct sw_handle marker;
    struct stat status;

    (void)sw_format(marker.path, sizeof(marker.path), "%s/" SW_BRICK_CONFLICTS "/%s", brick,
                    sw_gfid_text(gfid).text);
    return lstat(marker.path, &status) == 0;
}

bool
sw_brick_is_fingerprinted(const char *brick)
{
    struct sw_handle marker;
    struct stat status;

    (void)sw_format(marker.path, sizeof(marker.path), "%s/" SW_BRICK_FINGERPRINTED, brick);
    return lstat(marker.path, &status) == 0 && S_ISLNK(status.st_mode);
}

#define MIRRORED_MARKER "adopted"
#define MIRRORED_FORMAT "1 %u"

bool
sw_brick_is_mirrored(const char *brick, uint32_t activation)
{
    SW_AUTO_FD state_fd = sw_brick_open_state(brick);
    char expected[32];
    char found[32];

    (void)sw_format(expected, sizeof(expected), MIRRORED_FORMAT, activation);
    return sw_read_link(state_fd, MIRRORED_MARKER, found, sizeof(found)) == 0 &&
           strcmp(found, expected) == 0;
}

int
sw_brick_set_mirrored(const char *brick, uint32_t activation)
{
    SW_AUTO_FD state_fd = sw_brick_open_state(brick);
    char text[32];

    (void)sw_format(text, sizeof(text), MIRRORED_FORMAT, activation);
    return state_fd < 0 ? state_fd : sw_replace_link(state_fd, MIRRORED_MARKER, text);
}

#define REPLICA_SET_LINK "replica-set"

int
sw_brick_read_replica_set(const char *brick, struct sw_replica_set *set)
{
    SW_AUTO_FD state_fd = sw_brick_open_state(brick);
    char text[64];
    int rc = state_fd < 0 ? state_fd : sw_read_link(state_fd, REPLICA_SET_LINK, text, sizeof(text));
    const char *rest = rc == 0 && text[0] == '1' ? text + 1 : NULL;

    rest =
        sw_parse_field(sw_parse_field(rest, UINT32_MAX, &set->number), UINT32_MAX, &set->position);
    rest = sw_parse_field(rest, UINT32_MAX, &set->down);
    return rc < 0 || rest ? rc : -EBADMSG;
}

int
sw_brick_write_replica_set(const char *brick, struct sw_replica_set set)
{
    SW_AUTO_FD state_fd = sw_brick_open_state(brick);
    char text[64];

    (void)sw_format(text, sizeof(text), "1 %" PRIu64 " %" PRIu64 " %" PRIu64, set.number,
                    set.position, set.down);
    return state_fd < 0 ? state_fd : sw_replace_link(state_fd, REPLICA_SET_LINK, text);
}

/* A handle leads through those of all directories above, and the kernel follows only 40 links. */
static int
open_handle(struct sw_gfid directory, struct sw_dentry *dentry, void *brick)
{
    int fd =
        sw_check(open(sw_brick_handle(brick, directory).path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return fd != -ELOOP ? fd : sw_brick_directory_dentry(brick, directory, dentry) ?: SW_WALK_UP;
}

int
sw_brick_open_gfid(const char *brick, struct sw_gfid directory)
{
    return sw_walk_to_directory(directory, open_handle, sw_open_subdirectory, (void *)brick);
}

int
sw_brick_restore_handle(const char *brick, struct sw_gfid gfid, const struct sw_dentry *dentry)
{
    char target[sizeof(HANDLE_TARGET_PREFIX) + SW_DENTRY_TEXT_SIZE];

    (void)sw_format(target, sizeof(target), "../../%02x/%02x/%s/%s", dentry->parent.bytes[0],
                    dentry->parent.bytes[1], sw_gfid_text(dentry->parent).text, dentry->name);
    int rc = sw_check(symlink(target, sw_brick_handle(brick, gfid).path));
    return rc == -EEXIST ? 0 : rc;
}

int
sw_brick_each_dentry(const char *brick, struct sw_gfid gfid, sw_dentry_visitor *visit,
                     void *context)
{
    struct sw_handle handle = sw_brick_handle(brick, gfid);
    char *names = malloc(XATTR_LIST_MAX);
    if (!names)
        return -ENOMEM;

    int length = sw_check((int)llistxattr(handle.path, names, XATTR_LIST_MAX));
    int rc = length < 0 ? length : 0;
    for (int at = 0; rc == 0 && at < length; at += (int)strlen(names + at) + 1) {
        char text[SW_DENTRY_TEXT_SIZE + 1] = "";
        struct sw_dentry dentry;

        if (strncmp(names + at, PLACE_XATTR_PREFIX, strlen(PLACE_XATTR_PREFIX)) == 0 &&
            lgetxattr(handle.path, names + at, text, sizeof(text) - 1) > 0 &&
            sw_dentry_parse(text, &dentry) == 0)
            rc = visit(&dentry, context);
    }
    free(names);
    return rc;
}

static int
take_first(const struct sw_dentry *dentry, void *first)
{
    *(struct sw_dentry *)first = *dentry;
    return 1;
}

int
sw_brick_first_dentry(const char *brick, struct sw_gfid gfid, struct sw_dentry *dentry)
{
    int rc = sw_brick_each_dentry(brick, gfid, take_first, dentry);

    if (rc == 1)
        return 0;
    return rc < 0 ? rc : -ENOENT;
}

struct handle_walk {
    sw_gfid_visitor *visit;
    void *context;
};

static int
visit_handle(int directory_fd, const char *name, void *context)
{
    const struct handle_walk *walk = context;
    struct sw_gfid gfid;
    const char *rest = sw_gfid_parse(name, &gfid);

    return rest && !*rest ? walk->visit(gfid, walk->context) : 0;
}

static int
visit_handles(int directory_fd, const char *name, void *context)
{
    int rc = sw_each_name(directory_fd, name, visit_handle, context);

    return rc == -ENOTDIR ? 0 : rc;
}

int
sw_brick_each_handle(const char *brick, unsigned first_byte, sw_gfid_visitor *visit, void *context)
{
    struct sw_handle directory;
    struct handle_walk walk = {visit, context};

    (void)sw_format(directory.path, sizeof(directory.path), "%s/.glusterfs/%02x", brick,
                    first_byte);
    if (access(directory.path, F_OK) < 0 && errno == ENOENT)
        return 0;
    return sw_each_name(AT_FDCWD, directory.path, visit_handles, &walk);
}

/* The file system logs metadata in order, so syncing one change makes all earlier ones durable. */
int
sw_brick_sync_metadata(const char *brick)
{
    SW_AUTO_FD hidden_fd = sw_brick_open_state(brick);
    SW_AUTO_FD fd = hidden_fd < 0
                        ? hidden_fd
                        : sw_check(openat(hidden_fd, "barrier", O_WRONLY | O_CREAT | O_CLOEXEC,
                                          S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_check(fchmod(fd, S_IRUSR | S_IWUSR));

    return rc < 0 ? rc : sw_check(fsync(fd));
}

static bool
is_pending(const char *path, const char *name, bool counts_metadata)
{
    uint32_t pending[3]; /* data, metadata, entries */

    return lgetxattr(path, name, pending, sizeof(pending)) == sizeof(pending) &&
           (pending[0] != 0 || (counts_metadata && pending[1] != 0));
}

bool
sw_is_blame_xattr(const char *name)
{
    return strncmp(name, BLAME_XATTR_PREFIX, strlen(BLAME_XATTR_PREFIX)) == 0 &&
           strstr(name, "-client-");
}

static unsigned
count_blamed(const char *path, bool counts_metadata)
{
    char *names = malloc(XATTR_LIST_MAX);
    ssize_t length = names ? llistxattr(path, names, XATTR_LIST_MAX) : 0;
    unsigned count = 0;

    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1)
        count += sw_is_blame_xattr(names + at) && is_pending(path, names + at, counts_metadata);
    free(names);
    return count;
}

unsigned
sw_brick_unhealed(const char *brick, struct sw_gfid gfid)
{
    return count_blamed(sw_brick_handle(brick, gfid).path, false);
}

struct sw_heal_state
sw_brick_heal_state(const char *brick, struct sw_gfid gfid)
{
    struct sw_handle handle = sw_brick_handle(brick, gfid);
    /* In this order, since AFR blames a replica before it clears the other mark. */
    bool is_changing = is_pending(handle.path, BLAME_XATTR_PREFIX "dirty", false);

    return (struct sw_heal_state){count_blamed(handle.path, true), is_changing};
}

#define TIMES_XATTR "trusted.glusterfs.mdata"

struct __attribute__((packed)) stored_times {
    uint8_t version;
    uint64_t flags;
    uint64_t changed[2];
    uint64_t modified[2];
    uint64_t accessed[2];
};

static void
choose_times(const struct stored_times *stored, ssize_t length, const struct stat *status,
             struct timespec times[2])
{
    times[0] = status->st_atim;
    times[1] = status->st_mtim;
    if (length != sizeof(*stored) || stored->version != 1)
        return;
    times[0].tv_sec = (time_t)be64toh(stored->accessed[0]);
    times[0].tv_nsec = (long)(be64toh(stored->accessed[1]) % SW_SECOND_NS);
    times[1].tv_sec = (time_t)be64toh(stored->modified[0]);
    times[1].tv_nsec = (long)(be64toh(stored->modified[1]) % SW_SECOND_NS);
}

void
sw_brick_times(const char *path, const struct stat *status, struct timespec times[2])
{
    struct stored_times stored;

    choose_times(&stored, lgetxattr(path, TIMES_XATTR, &stored, sizeof(stored)), status, times);
}

void
sw_brick_times_fd(int fd, const struct stat *status, struct timespec times[2])
{
    struct stored_times stored;

    choose_times(&stored, fgetxattr(fd, TIMES_XATTR, &stored, sizeof(stored)), status, times);
}

struct chosen_time {
    char text[48];
};

static struct chosen_time
chosen_time_text(struct timespec time)
{
    struct chosen_time chosen;

    (void)sw_format(chosen.text, sizeof(chosen.text), "1 %jd %ld", (intmax_t)time.tv_sec,
                    time.tv_nsec);
    return chosen;
}

int
sw_brick_note_chosen_time(const char *brick, struct sw_gfid directory, struct timespec time)
{
    struct chosen_time chosen = chosen_time_text(time);

    return sw_check(setxattr(sw_brick_handle(brick, directory).path, SW_CHOSEN_TIME_XATTR,
                             chosen.text, strlen(chosen.text), 0));
}

bool
sw_brick_chosen_times(int fd, struct timespec times[2])
{
    struct chosen_time noted = {""};
    struct stat status;

    if (fgetxattr(fd, SW_CHOSEN_TIME_XATTR, noted.text, sizeof(noted.text) - 1) < 0 ||
        fstat(fd, &status) < 0)
        return false;
    sw_brick_times_fd(fd, &status, times);
    return strcmp(noted.text, chosen_time_text(times[1]).text) == 0;
}

int
sw_brick_set_times(const char *path, const struct stat *status)
{
    struct stored_times stored = {.version = 1,
                                  .changed = {htobe64((uint64_t)status->st_ctim.tv_sec),
                                              htobe64((uint64_t)status->st_ctim.tv_nsec)},
                                  .modified = {htobe64((uint64_t)status->st_mtim.tv_sec),
                                               htobe64((uint64_t)status->st_mtim.tv_nsec)},
                                  .accessed = {htobe64((uint64_t)status->st_atim.tv_sec),
                                               htobe64((uint64_t)status->st_atim.tv_nsec)}};
    int rc =
        sw_check(utimensat(AT_FDCWD, path, (struct timespec[]){status->st_atim, status->st_mtim},
                           AT_SYMLINK_NOFOLLOW));

    return rc < 0 ? rc : sw_check(lsetxattr(path, TIMES_XATTR, &stored, sizeof(stored), 0));
}

int
sw_brick_require(const char *brick, const char *translator, bool required)
{
    char name[32];
    int rc = sw_format(name, sizeof(name), "needs-%s", translator);
    SW_AUTO_FD state_fd = rc < 0 ? rc : sw_brick_open_state(brick);
    if (state_fd < 0)
        return state_fd;

    rc = sw_check(required ? symlinkat("1", state_fd, name) : unlinkat(state_fd, name, 0));
    return rc == 0 ? sw_check(fsync(state_fd)) : rc == -EEXIST || rc == -ENOENT ? 0 : rc;
}
