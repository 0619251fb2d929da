#include "daemons/buffer/importer/importer.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <sys/xattr.h>

#define CLOCK_TICK_NS (10 * SW_MILLISECOND_NS)
#define ROOM_WAIT_NS (10 * SW_SECOND_NS)
#define ROOM_RETRY_US 50000

int
read_stable_attributes(int fd, struct sw_attributes *attributes)
{
    int rc = sw_attributes_read(fd, attributes);
    struct timespec changed = attributes->status.st_ctim;
    uint64_t tick_ns =
        changed.tv_nsec ? CLOCK_TICK_NS : SW_SECOND_NS + CLOCK_TICK_NS; /* Lustre has seconds */
    uint64_t wait_ns = sw_sub_sat(sw_timespec_ns(changed) + tick_ns, sw_unix_ns());

    if (rc < 0 || wait_ns == 0)
        return rc;
    (void)usleep((useconds_t)(sw_min(wait_ns, tick_ns) / 1000));
    sw_attributes_clear(attributes);
    return sw_attributes_read(fd, attributes);
}

int
create_entry(const struct place *place, const char *name, struct sw_gfid gfid,
             const struct sw_attributes *attributes, const char *target)
{
    const struct volume *volume = place->session->volume;
    uint64_t start_ns = sw_now_ns();
    AUTO_ENTRY entry = {0};
    int rc;

    while ((rc = volume_create(volume, place->directory, name, gfid, attributes, target)) ==
               -ENOSPC &&
           sw_now_ns() - start_ns < ROOM_WAIT_NS)
        (void)usleep(ROOM_RETRY_US);

    /* Until a lookup, access-control assumes that the new object has inherited its parent's ACL. */
    if (rc == 0 && (sw_attributes_digest(attributes).acls || place->directory->object.digest.acls))
        (void)volume_look_up(volume, place->directory, name, &entry);
    return rc < 0 ? rc : true;
}

/*
 * A brick takes away a removed file's name first, and then the links and the fingerprint that show
 * whose it is. So it can seem foreign only to someone who opened it before the name went.
 */
static int
is_still_foreign(const struct place *place, const char *name, const struct stat *judged)
{
    struct stat now;
    int rc = sw_pfs_stat(place->pfs_fd, name, &now);

    if (rc < 0)
        return rc == -ENOENT ? false : rc;
    return now.st_ino == judged->st_ino && now.st_nlink == judged->st_nlink &&
                   (now.st_nlink == 1 || sw_copy_stamp(&now) == sw_copy_stamp(judged))
               ? true
               : -EAGAIN;
}

int
import_file(const struct place *place, const struct sw_dentry *dentry, int fd)
{
    const struct session *session = place->session;
    char target[PATH_MAX];
    SW_AUTO_ATTRIBUTES attributes = {0};
    const struct stat *status = &attributes.status;
    int rc = read_stable_attributes(fd, &attributes);

    if (rc == 0 && status->st_nlink == 0)
        return -EAGAIN;
    if (rc == 0 && S_ISLNK(status->st_mode))
        rc = sw_read_link(fd, "", target, sizeof(target));
    rc = rc < 0 ? rc : sw_foreign_file_is(session->pfs, session->hidden_fd, dentry, status);
    rc = rc <= 0 ? rc : is_still_foreign(place, dentry->name, status);
    if (rc <= 0)
        return rc;

    /* The lock keeps two names of one file from being imported to two bricks. */
    struct sw_gfid gfid = sw_foreign_file_gfid(session->pfs, dentry, status);
    bool has_links = status->st_nlink > 1;
    SW_AUTO_FD lock_fd = has_links ? sw_import_lock(session->hidden_fd, sw_gfid_hash(gfid)) : -1;
    AUTO_ENTRY file = {0};

    rc = has_links ? volume_find(session->volume, gfid, &file) : -ENOENT;
    if (rc == -ENOENT)
        return create_entry(place, dentry->name, gfid, &attributes,
                            S_ISLNK(status->st_mode) ? target : NULL);
    rc = rc < 0 ? rc : volume_link(session->volume, &file, place->directory, dentry->name);
    return rc < 0 ? rc : true;
}
