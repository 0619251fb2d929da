#include "daemons/staging/volume/volume.h"

#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#define LOCKED_MODE S_IWUSR
#define SEALED_MODE (S_IRUSR | S_IRGRP)

static int
add_part(const struct spillway_box *box, void *context)
{
    const struct spool *spool = context;

    g_array_append_vals(spool->parts, &(struct piece_record){*box, spool->whole.timestamp}, 1);
    return 0;
}

struct spool *
spool_create(const struct version_ref *ref, const struct piece_record *whole, bool is_export,
             GError **error)
{
    uint64_t most_elements =
        broker.config.staging_piece_bytes / sw_type_of(ref->metadata.type)->bytes;
    int directory_fd = store_open_version(ref, error);
    if (directory_fd < 0)
        return NULL;

    struct spool *spool = g_new(struct spool, 1);
    *spool = (struct spool){*ref,
                            *whole,
                            g_array_new(FALSE, FALSE, sizeof(struct piece_record)),
                            .directory_fd = directory_fd,
                            .first_fd = -1,
                            .part_fd = -1,
                            .is_export = is_export};
    (void)sw_box_each_part(&whole->box, is_export ? UINT64_MAX : most_elements, add_part, spool);
    return spool;
}

static char *
name_of(const struct spool *spool, guint index)
{
    return g_strconcat(
        sw_piece_name(spool->whole.timestamp, &record_at(spool->parts, index)->box).text,
        spool->is_export ? SPOOL_EXPORT_SUFFIX : "", NULL);
}

/* Gluster strips a suffix that names a subvolume from the name, and creates the file there. */
static int
create_near(int directory_fd, const char *name)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    g_autofree char *suffix = server_choice_suffix();
    g_autofree char *addressed = g_strconcat(name, suffix, NULL);
    int fd = *suffix ? openat(directory_fd, addressed, flags | O_EXCL, 0) : -1;

    return fd >= 0 ? fd : sw_check(openat(directory_fd, name, flags | O_TRUNC | O_NOFOLLOW, 0));
}

/* Works by name and not by descriptor, so that it fails if the file has been removed. */
static int
mark_unfinished(const struct spool *spool)
{
    g_autofree char *name = name_of(spool, 0);

    return sw_check(fchmodat(spool->directory_fd, name, LOCKED_MODE, 0));
}

static int
lock_first(const struct spool *spool)
{
    int rc = sw_check(flock(spool->first_fd, LOCK_EX | LOCK_NB));

    return rc < 0 ? rc : mark_unfinished(spool);
}

/* Checks that a part is whole, and makes it durable and then readable. */
static bool
seal(const struct spool *spool, int fd, guint index, GError **error)
{
    const struct spillway_box *box = &record_at(spool->parts, index)->box;
    uint32_t type = spool->ref.metadata.type;
    struct stat status;
    int rc = sw_check(fsync(fd));

    rc = rc < 0 ? rc : sw_check(fstat(fd, &status));
    if (rc == 0 && (uint64_t)status.st_size != store_offset(type, box) + sw_box_bytes(box, type))
        return broker_fail(error, EIO, "a file in the volume was not written whole");
    rc = rc < 0 ? rc : sw_check(fchmod(fd, SEALED_MODE));
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    return rc == 0 || store_fail(error, rc, "write a file");
}

/*
 * The first file is synced before a second is created. Otherwise a power failure could lose it, and
 * the other files would look like a finished put.
 */
static bool
end_part(struct spool *spool, GError **error)
{
    int rc = spool->begun == 1 && spool->parts->len > 1 ? sw_check(fsync(spool->first_fd)) : 0;

    if (rc < 0)
        return store_fail(error, rc, "write a file");
    if (spool->part_fd >= 0 && !seal(spool, spool->part_fd, spool->begun - 1, error))
        return false;
    sw_close(&spool->part_fd);
    return true;
}

int
spool_begin_part(struct spool *spool, GError **error)
{
    const struct version_ref *ref = &spool->ref;
    struct sw_npy_header header =
        sw_npy_header(ref->metadata.type, &record_at(spool->parts, spool->begun)->box);
    g_autofree char *name = name_of(spool, spool->begun);
    int *fd = spool->begun == 0 ? &spool->first_fd : &spool->part_fd;

    if (!end_part(spool, error))
        return -1;
    *fd = create_near(spool->directory_fd, name);
    int rc = *fd < 0 ? *fd : sw_check(fchown(*fd, ref->metadata.owner, key_group(&ref->key)));
    rc = rc < 0 || spool->begun > 0 ? rc : lock_first(spool);
    rc = rc < 0 ? rc : sw_write_all(*fd, header.bytes, header.length, 0);
    if (rc == 0) {
        spool->begun++;
        return *fd;
    }
    sw_close(fd);
    (void)unlinkat(spool->directory_fd, name, 0);
    store_fail(error, rc, "make a file");
    return -1;
}

bool
spool_commit(struct spool *spool, GError **error)
{
    if (!end_part(spool, error))
        return false;

    /* A broken connection loses the lock, and the put may then have been removed as abandoned. */
    int rc = lock_first(spool);
    if (rc == -ENOENT || rc == -ESTALE)
        return broker_fail(error, ESTALE, "the version was deleted during the put");
    if (rc < 0)
        return store_fail(error, rc, "finish a put");
    if (!seal(spool, spool->first_fd, 0, error))
        return false;

    g_autofree char *temporary = name_of(spool, 0);
    g_autofree char *name = g_strdup_printf("../%" PRIu64 ".npy", spool->ref.version);
    if (spool->is_export)
        rc = sw_check(renameat(spool->directory_fd, temporary, spool->directory_fd, name));
    spool->is_kept = rc == 0;
    return rc == 0 || store_fail(error, rc, "rename a file");
}

/* The first file is removed last, as it marks the others as unfinished. */
static void
remove_files(const struct spool *spool)
{
    (void)mark_unfinished(spool);
    for (guint i = spool->begun; i-- > 0;) {
        g_autofree char *name = name_of(spool, i);

        if (store_remove_unfinished(spool->directory_fd, name) < 0)
            return;
    }
}

void
spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    sw_close(&spool->part_fd);
    if (!spool->is_kept && spool->begun > 0)
        remove_files(spool);
    sw_close(&spool->first_fd);
    sw_close(&spool->directory_fd);
    g_array_unref(spool->parts);
    g_free(spool);
}

static bool
has_locked_mode(int fd, int flags)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH | flags, STATX_MODE, &status) == 0 &&
           (status.stx_mode & ACCESSPERMS) == LOCKED_MODE;
}

/*
 * The mode is checked again with the lock, as the writer may just have committed. The fsync brings
 * Gluster's cached attributes up to date.
 */
bool
spool_is_abandoned(int fd)
{
    return has_locked_mode(fd, 0) && flock(fd, LOCK_EX | LOCK_NB) == 0 && fsync(fd) == 0 &&
           has_locked_mode(fd, AT_STATX_FORCE_SYNC);
}
