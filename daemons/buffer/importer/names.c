/* Makes one name in the volume what it is on the PFS. */
#include "daemons/buffer/importer/importer.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/hash.h"

#define MAX_ROUNDS 6 /* a name that changes under that many is left for the next request */

static int
open_name(const struct place *place, const char *name)
{
    return place->pfs_fd < 0 ? place->pfs_fd : sw_pfs_open_name(place->pfs_fd, name, O_PATH);
}

static int
import_absent_name(const struct place *place, const char *name)
{
    struct sw_dentry dentry;
    struct stat status;
    struct stat parent;
    int rc = sw_dentry_set(&dentry, place->directory->object.gfid, name);
    if (rc < 0 || sw_foreign_name_is_reserved(&dentry))
        return rc;

    SW_AUTO_FD fd = open_name(place, name);
    rc = fd < 0 ? fd : sw_pfs_stat(fd, "", &status);
    rc = rc < 0 ? rc : sw_check(fstat(place->pfs_fd, &parent));
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;

    /* No hard link could lead from there to the hidden directory. */
    if (status.st_dev != parent.st_dev)
        return -EXDEV;
    if (S_ISDIR(status.st_mode))
        return import_directory(place, &dentry, fd);
    return S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) ? import_file(place, &dentry, fd)
                                                              : -EOPNOTSUPP;
}

/*
 * Each replica's importer is asked for the name. Gluster's locks do not order those while one has
 * yet to reach a restarted brick, and each would then blame the other's replica. So they take
 * turns.
 */
int
import_name(const struct place *place, const char *name)
{
    const struct session *session = place->session;
    AUTO_ENTRY entry = {0};

    if (!volume_is_replicated(session->volume))
        return import_absent_name(place, name);

    uint64_t hash = sw_hash(sw_gfid_hash(place->directory->object.gfid), name, strlen(name));
    SW_AUTO_FD lock_fd = sw_import_lock(session->hidden_fd, (uint32_t)hash);
    int rc =
        lock_fd < 0 ? lock_fd : volume_look_up(session->volume, place->directory, name, &entry);

    if (rc == -ENOENT && lock_fd >= 0)
        return import_absent_name(place, name);
    return rc < 0 ? rc : -EEXIST;
}

static int
follow_file_entry(const struct place *place, struct entry *entry)
{
    const struct session *session = place->session;
    struct sw_dentry dentry = entry_dentry(entry);
    int rc =
        sw_compare_file(session->pfs, session->hidden_fd, place->pfs_fd, &dentry, &entry->object);

    if (rc == SW_OTHER_OBJECT) {
        rc = volume_drop(session->volume, entry, SW_DROP_CHANGED);
        return rc < 0 ? rc : true;
    }
    if (rc <= SW_NO_DIFFERENCE)
        return rc;

    SW_AUTO_FD fd = open_name(place, dentry.name);
    return fd < 0 ? (fd == -ENOENT ? -EAGAIN : fd) : follow_attributes(session->volume, entry, fd);
}

int
follow_name(const struct place *place, const char *name, const struct sw_gfid *outdated)
{
    bool has_changed = false;
    int rc = 0;

    for (int round = 0; round < MAX_ROUNDS; round++) {
        AUTO_ENTRY entry = {0};
        int found = volume_look_up(place->session->volume, place->directory, name, &entry);

        if (found < 0)
            rc = found == -ENOENT ? import_name(place, name) : found;
        else if (S_ISDIR(entry.object.status.st_mode))
            rc = follow_directory_entry(place->session, place, &entry);
        else if (outdated && entry.object.is_imported &&
                 !sw_gfid_equal(entry.object.gfid, *outdated))
            return true;
        else
            rc = follow_file_entry(place, &entry);

        has_changed = has_changed || rc > 0;
        if (rc == -EEXIST || rc == -EAGAIN || rc == -EBUSY)
            (void)usleep(1000U << round);
        else if (rc <= 0 || found < 0) /* what was dropped may have a successor */
            break;
    }
    if (has_changed || rc == -EBUSY)
        return has_changed;
    return rc == -EEXIST ? -EAGAIN : rc;
}

int
open_place(const struct session *session, struct sw_gfid gfid, unsigned depth,
           struct entry *directory, int *pfs_fd)
{
    int rc = 0;

    for (int attempt = 0; attempt < 2; attempt++) {
        entry_clear(directory);
        sw_close(pfs_fd);
        if (attempt > 0 && (rc = follow_directory(session, gfid, depth + 1)) < 0)
            return rc;

        rc = volume_find(session->volume, gfid, directory);
        *pfs_fd = rc < 0 ? rc : sw_directory_map_find(session->hidden_fd, gfid, NULL);
        if (rc != -ENOENT && *pfs_fd != -ENODATA)
            break;
    }
    return rc < 0 || *pfs_fd >= 0 || *pfs_fd == -ENOENT ? rc : *pfs_fd;
}

/* No client may look into it, and what self-heal keeps there is not the users' to change. */
static bool
is_anonymous(const struct session *session, struct sw_gfid directory)
{
    return sw_is_anonymous_directory(session->pfs->volume_id, directory);
}

int
follow_dentry(const struct session *session, const struct sw_dentry *dentry,
              const struct sw_gfid *outdated, unsigned depth)
{
    if (is_anonymous(session, dentry->parent))
        return false;

    AUTO_ENTRY directory = {0};
    SW_AUTO_FD fd = -1;
    int rc = depth > IMPORTER_MAX_DEPTH
                 ? -ELOOP
                 : open_place(session, dentry->parent, depth, &directory, &fd);

    return rc < 0 ? rc
                  : follow_name(&(struct place){session, &directory, fd}, dentry->name, outdated);
}

int
follow_directory(const struct session *session, struct sw_gfid gfid, unsigned depth)
{
    struct sw_dentry dentry;

    if (is_anonymous(session, gfid))
        return false;
    if (sw_gfid_equal(gfid, sw_root_gfid)) {
        AUTO_ENTRY root = {0};
        int rc = volume_find(session->volume, gfid, &root);
        return rc < 0 ? rc : follow_directory_entry(session, NULL, &root);
    }
    if (sw_brick_directory_dentry(session->brick, gfid, &dentry) < 0) {
        SW_AUTO_FD fd = sw_directory_map_open(session->hidden_fd, gfid, &dentry);
        if (fd < 0)
            return fd;
    }
    return follow_dentry(session, &dentry, NULL, depth);
}
