/*
 * A directory is made in the volume first, and then entered in the directory map. So the map's lock
 * is never held while Gluster's are awaited, and whoever finds it half done can finish.
 */
#include "daemons/buffer/importer/importer.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/foreign_file.h"

/* Whether the volume has the directory, or this brick has yet to replay its removal. */
static int
is_in_use(const struct session *session, struct sw_gfid gfid)
{
    struct sw_reply reply;
    struct stat status;

    if (sw_brick_kind(session->brick, gfid, &status) != SW_KIND_GONE)
        return true;
    SW_AUTO_FD fd = sw_tier_connect(session->brick);
    int rc = fd < 0
                 ? -ENOTCONN
                 : sw_tier_call(fd, (struct sw_request){.op = SW_OP_PENDING, .gfid = gfid}, &reply);
    return rc < 0 ? rc : reply.use.used;
}

struct census {
    const struct session *session;
    struct sw_gfid directory;
    unsigned depth;
    bool is_empty;
};

static int is_foreign(const struct session *session, int fd, unsigned depth, struct sw_gfid *gfid);

static int
is_foreign_name(int directory_fd, const char *name, void *context)
{
    struct census *census = context;
    struct sw_dentry dentry;
    struct sw_gfid gfid;
    struct stat status;
    SW_AUTO_FD fd = sw_pfs_open_name(directory_fd, name, O_PATH);
    int rc = fd < 0 ? fd : sw_pfs_stat(fd, "", &status);

    census->is_empty = false;
    rc = rc < 0 ? rc : sw_dentry_set(&dentry, census->directory, name);
    if (rc < 0)
        return rc == -ENOENT ? false : rc;
    return S_ISDIR(status.st_mode)
               ? is_foreign(census->session, fd, census->depth + 1, &gfid)
               : sw_foreign_file_is(census->session->pfs, census->session->hidden_fd, &dentry,
                                    &status);
}

/*
 * Whether a directory on the PFS is to be imported. One that was removed from the volume stays
 * there until the last brick has removed its files. Sets the gfid that the map has for it, if any.
 */
static int
is_foreign(const struct session *session, int fd, unsigned depth, struct sw_gfid *gfid)
{
    struct stat status;
    int rc = depth > IMPORTER_MAX_DEPTH ? -ELOOP : sw_pfs_stat(fd, "", &status);
    if (rc < 0 || status.st_nlink == 0)
        return rc;

    rc = sw_directory_map_gfid_of(session->hidden_fd, status.st_ino, gfid);
    if (rc == -ENOENT) {
        *gfid = (struct sw_gfid){0};
        return true;
    }
    rc = rc < 0 ? rc : is_in_use(session, *gfid);
    if (rc != 0)
        return rc < 0 ? rc : false;

    struct census census = {session, *gfid, depth, true};
    rc = sw_pfs_each_name(fd, ".", is_foreign_name, &census);
    return rc != 0 ? rc : census.is_empty && sw_is_imported_gfid(*gfid);
}

static int
close_result(int fd)
{
    return fd < 0 ? fd : close(fd);
}

/* -ENOENT if the PFS has no directory there, and -EBUSY if that one cannot be this one. */
static int
map(const struct place *parent, const struct sw_dentry *dentry,
    const struct sw_volume_object *object)
{
    const struct session *session = parent->session;
    struct sw_gfid known = object->gfid;
    struct sw_dentry own;
    struct stat status;
    SW_AUTO_FD lock_fd = sw_directory_map_lock(session->hidden_fd, F_WRLCK);
    int rc = lock_fd < 0          ? lock_fd
             : parent->pfs_fd < 0 ? parent->pfs_fd
                                  : sw_pfs_stat(parent->pfs_fd, dentry->name, &status);

    if (rc < 0 || !S_ISDIR(status.st_mode))
        return rc < 0 ? rc : -ENOENT;
    if (!sw_is_imported_gfid(object->gfid) && !sw_pfs_has_owner(&status, object->status.st_uid))
        return -EBUSY;

    /* A replayer may have moved it meanwhile. */
    SW_AUTO_FD mapped_fd = sw_directory_map_open(session->hidden_fd, object->gfid, &own);
    if (mapped_fd >= 0 && !sw_dentry_equal(&own, dentry))
        return -EBUSY;

    if (sw_directory_map_gfid_of(session->hidden_fd, status.st_ino, &known) == 0 &&
        !sw_gfid_equal(known, object->gfid))
        rc =
            is_in_use(session, known)
                ? -EBUSY
                : close_result(sw_directory_map_put_alias(session->hidden_fd, known, object->gfid));
    if (rc == 0 && mapped_fd < 0)
        rc = close_result(sw_directory_map_put_dentry(session->hidden_fd, object->gfid, dentry));
    return rc < 0 ? rc
                  : close_result(sw_directory_map_put_inode(session->hidden_fd, object->gfid,
                                                            status.st_ino));
}

/*
 * A listing takes a directory from its name's own brick, which may be new, or have lost it in a
 * power failure. The importer's lookup has DHT make it there. -ENOENT if no brick has it.
 */
static int
heal(const struct place *place, const char *name, struct sw_gfid gfid)
{
    AUTO_ENTRY directory = {0};
    int rc = gf_uuid_is_null(gfid.bytes)
                 ? -ENOENT
                 : volume_look_up(place->session->volume, place->directory, name, &directory);

    return rc < 0 ? rc : true;
}

int
import_directory(const struct place *place, const struct sw_dentry *dentry, int fd)
{
    const struct session *session = place->session;
    struct sw_gfid gfid = {0};
    SW_AUTO_ATTRIBUTES attributes = {0};
    SW_AUTO_FD lock_fd = sw_directory_map_lock(session->hidden_fd, F_RDLCK);
    int rc = lock_fd < 0 ? lock_fd : is_foreign(session, fd, 0, &gfid);

    /* It would get another gfid, under which the files that are yet to go would be imported. */
    if (rc > 0 && !gf_uuid_is_null(gfid.bytes) && !sw_is_imported_gfid(gfid) &&
        (rc = sw_awaits_removal(session->pfs, session->hidden_fd, place->pfs_fd, dentry)) >= 0)
        rc = !rc;
    sw_close(&lock_fd);
    int healed = rc < 0 ? rc : heal(place, dentry->name, gfid);
    if (rc <= 0 || healed != -ENOENT)
        return healed == -ENOENT ? rc : healed;

    /* One that was forgotten keeps its gfid, which processes may hold as their working directory.
     */
    bool is_mapped = sw_is_imported_gfid(gfid);
    if (!is_mapped)
        gfid = sw_foreign_directory_gfid();
    rc = sw_attributes_read(fd, &attributes);
    rc = rc < 0 ? rc : create_entry(place, dentry->name, gfid, &attributes, NULL);
    if (rc < 0 || is_mapped || (rc = map(place, dentry, &(struct sw_volume_object){gfid})) == 0)
        return rc < 0 ? rc : true;

    AUTO_ENTRY entry = {0};
    if (volume_look_up(session->volume, place->directory, dentry->name, &entry) == 0 &&
        sw_gfid_equal(entry.object.gfid, gfid))
        (void)volume_drop(session->volume, &entry, SW_DROP_CHANGED);
    return rc == -ENOENT || rc == -EBUSY ? -EAGAIN : rc;
}

int
drop_directory(const struct session *session, struct entry *entry, bool unmaps)
{
    struct sw_gfid gfid = entry->object.gfid;
    struct sw_dentry dentry;
    struct stat status = {0};
    int rc = volume_drop(session->volume, entry, SW_DROP_CHANGED);
    if (rc < 0 || !unmaps)
        return rc < 0 ? rc : true;

    SW_AUTO_FD lock_fd = sw_directory_map_lock(session->hidden_fd, F_WRLCK);
    SW_AUTO_FD fd = sw_directory_map_open(session->hidden_fd, gfid, &dentry);
    if (lock_fd >= 0 && (fd < 0 || fstat(fd, &status) == 0) && is_in_use(session, gfid) == 0)
        (void)sw_directory_map_forget(session->hidden_fd, gfid, status.st_ino);
    return true;
}

/* It stays if it holds anything that the PFS has yet to get. */
static int
follow_removal(const struct place *parent, struct entry *entry)
{
    int emptied =
        parent->depth > IMPORTER_MAX_DEPTH
            ? -ELOOP
            : follow_listing(&(struct place){parent->session, entry, -ENOENT, parent->depth + 1});
    int rc = emptied < 0 ? emptied : drop_directory(parent->session, entry, true);

    return rc == -ENOTEMPTY || rc == -EBUSY ? emptied : rc;
}

int
follow_directory_entry(const struct session *session, const struct place *parent,
                       struct entry *entry)
{
    struct sw_dentry dentry = entry_dentry(entry);
    bool is_remade;

    if (!entry->object.is_settled)
        return false;

    SW_AUTO_FD fd = sw_directory_map_find(session->hidden_fd, entry->object.gfid, &is_remade);
    if (parent && (fd == -ENODATA || is_remade)) {
        int rc = map(parent, &dentry, &entry->object);

        /* For one of the volume's own, a missing entry in the map is no proof of a removal. */
        if (rc == -ENOENT && fd == -ENODATA && !sw_is_imported_gfid(entry->object.gfid))
            return false;
        if (rc == -ENOENT || (rc == -EBUSY && is_remade))
            return follow_removal(parent, entry);
        if (rc < 0)
            return rc == -EBUSY ? false : rc;
        sw_close(&fd);
        fd = sw_directory_map_find(session->hidden_fd, entry->object.gfid, NULL);
    }
    if (fd == -ENOENT && parent)
        return follow_removal(parent, entry);
    return fd < 0 ? fd : follow_attributes(session->volume, entry, fd);
}
