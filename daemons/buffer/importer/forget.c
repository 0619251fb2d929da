/* Takes objects out of the volume that the PFS has, so that they cost the bricks nothing. */
#include "daemons/buffer/importer/importer.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <glib.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define LOW_PERCENT 20       /* of a brick's inodes that are free */
#define URGENT_PERCENT 7     /* imports are about to wait for room */
#define IDLE_SWEEP_FACTOR 10 /* the rest after a sweep that frees nothing, in its durations */

/* Files that the volume wrote go last, since their checksums and their place in a series go too. */
static const struct pass {
    uint64_t age_ns;
    bool takes_own_files;
    unsigned until_percent;
} passes[] = {
    {3600 * SW_SECOND_NS, false, 40},
    {60 * SW_SECOND_NS, false, 40},
    {2 * SW_SECOND_NS, false, 30},
    {2 * SW_SECOND_NS, true, 10},
};

struct forgetting {
    const struct session *session;
    struct sw_gfid gfid;
    enum sw_drop_reason reason;
};

static int
forget_name(const struct sw_dentry *dentry, void *context)
{
    const struct forgetting *forgetting = context;
    const struct volume *volume = forgetting->session->volume;
    AUTO_ENTRY parent = {0};
    AUTO_ENTRY entry = {0};
    int rc = volume_find(volume, dentry->parent, &parent);

    rc = rc < 0 ? rc : volume_look_up(volume, &parent, dentry->name, &entry);
    if (rc < 0 || !sw_gfid_equal(entry.object.gfid, forgetting->gfid))
        return rc == -ENOENT ? 0 : rc;
    if (!entry.object.is_settled)
        return -EBUSY;
    rc = S_ISDIR(entry.object.status.st_mode)
             ? drop_directory(forgetting->session, &entry, !sw_is_imported_gfid(forgetting->gfid))
             : volume_drop(volume, &entry, forgetting->reason);
    return rc < 0 ? rc : 0;
}

int
forget_object(const struct session *session, struct sw_gfid gfid, enum sw_drop_reason reason)
{
    struct forgetting forgetting = {session, gfid, reason};
    struct sw_dentry dentry;
    struct stat status;
    int kind = sw_brick_kind(session->brick, gfid, &status);
    int rc = kind < 0 ? kind : 0;

    if (kind == SW_KIND_DIRECTORY && !sw_gfid_equal(gfid, sw_root_gfid)) {
        SW_AUTO_FD lock_fd = sw_import_lock(session->hidden_fd, sw_gfid_hash(gfid));
        rc = sw_brick_directory_dentry(session->brick, gfid, &dentry);
        rc = rc < 0 ? rc : forget_name(&dentry, &forgetting);
    } else if (kind == SW_KIND_FILE || kind == SW_KIND_SYMLINK) {
        rc = sw_brick_each_dentry(session->brick, gfid, forget_name, &forgetting);
    }
    return rc < 0 && rc != -ENOENT ? rc
                                   : sw_brick_kind(session->brick, gfid, &status) == SW_KIND_GONE;
}

static bool
has_free_inodes(const char *brick, unsigned percent)
{
    struct statvfs fs;

    return statvfs(brick, &fs) < 0 || fs.f_ffree >= fs.f_files / 100 * percent;
}

bool
needs_inodes(const char *brick)
{
    return !has_free_inodes(brick, LOW_PERCENT);
}

uint64_t
rest_after_idle_sweep(const char *brick, uint64_t duration_ns)
{
    return has_free_inodes(brick, URGENT_PERCENT) ? IDLE_SWEEP_FACTOR * duration_ns : duration_ns;
}

static int
stop(int directory_fd, const char *name, void *unused)
{
    return 1;
}

/* The PFS does not have the xattrs that make a directory a job's, or a staging area. */
static bool
is_empty_and_plain(const char *brick, struct sw_gfid gfid)
{
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    SW_AUTO_FD fd = sw_brick_open_gfid(brick, gfid);
    ssize_t length = fd < 0 || sw_each_name(fd, ".", stop, NULL) != 0
                         ? -1
                         : flistxattr(fd, names, XATTR_LIST_MAX);

    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        if (strstr(name, "spillway") && strcmp(name, SW_RECORD_XATTR) != 0 &&
            strcmp(name, SW_CHOSEN_TIME_XATTR) != 0)
            return false;
    }
    return length >= 0;
}

struct sweep {
    const struct session *session;
    const struct pass *pass;
    bool has_changed;
};

static int
forget_if_cold(struct sw_gfid gfid, void *context)
{
    struct sweep *sweep = context;
    const char *brick = sweep->session->brick;
    struct sw_record record;
    struct stat status;

    if (!sw_is_imported_gfid(gfid) && !sweep->pass->takes_own_files)
        return 0;
    int kind = sw_brick_kind(brick, gfid, &status);
    if (kind <= SW_KIND_GONE ||
        sw_sub_sat(sw_unix_ns(), sw_timespec_ns(status.st_ctim)) < sweep->pass->age_ns)
        return 0;

    bool is_cold = kind == SW_KIND_DIRECTORY
                       ? sw_is_imported_gfid(gfid) && is_empty_and_plain(brick, gfid)
                       : sw_record_read(sw_brick_handle(brick, gfid).path, &record) == 0 &&
                             (sw_is_imported(&record) ||
                              (sweep->pass->takes_own_files && record.state == SW_STUB));
    if (is_cold && forget_object(sweep->session, gfid, SW_DROP_COLD) > 0)
        sweep->has_changed = true;
    return 0;
}

int
free_inodes(const struct session *session)
{
    static unsigned char first_byte;
    struct sweep sweep = {session};

    for (sweep.pass = passes; sweep.pass < passes + SW_COUNT(passes); sweep.pass++) {
        for (unsigned i = 0;
             i <= UCHAR_MAX && !has_free_inodes(session->brick, sweep.pass->until_percent); i++)
            (void)sw_brick_each_handle(session->brick, first_byte++, forget_if_cold, &sweep);
    }
    return sweep.has_changed;
}
