/* Needs only stock Lustre. The new file is FID.new in the store, and the input keeps its FID. */
#include "daemons/recovery/lustre/lustre.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

static int
open_rebuilt(const char *path, struct lustre_file *rebuilt, struct sw_gfid *id)
{
    int rc = sw_fid_of(AT_FDCWD, path, id);

    rc = rc < 0 ? rc : file_open(rebuilt, *id, O_RDWR);
    return rc == 0 && (!rebuilt->layout || file_is_out(rebuilt, ALL_OBJECTS)) ? -ESTALE : rc;
}

/* Gives the file the input's layout on other OSTs, or the default if too few are left. */
static int
create(const char *path, const struct lustre_file *file)
{
    size_t size = 0;
    const void *layout = file->layout ? g_bytes_get_data(file->layout, &size) : NULL;
    struct fsxattr project = {0};

    (void)unlink(path);
    if (mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) < 0)
        return -errno;
    (void)setxattr(path, "lustre.lov", layout, size, 0);

    SW_AUTO_FD fd = sw_check(open(path, O_RDWR | O_CLOEXEC));
    if (fd < 0 || ioctl(file->fd, FS_IOC_FSGETXATTR, &project) < 0 || project.fsx_projid == 0)
        return MIN(fd, 0);
    project.fsx_xflags = 0;
    return sw_check(ioctl(fd, FS_IOC_FSSETXATTR, &project));
}

int
rebuild_begin(const struct input *input, const struct lustre_file *file, struct sw_gfid *substitute)
{
    g_autofree char *store = store_for(file);
    if (!store)
        return -EIO;

    g_autofree char *path =
        g_strconcat(store, "/", sw_fid_text(input->file).text, STORE_REBUILT, NULL);
    g_auto(lustre_file_t) rebuilt = {0};
    if (open_rebuilt(path, &rebuilt, substitute) == 0)
        return 0;
    file_clear(&rebuilt);
    int rc = create(path, file);
    return rc < 0 ? rc : open_rebuilt(path, &rebuilt, substitute);
}

/*
 * A read past the size that the client knows of asks every OST for the true one, and so fails. A
 * lock on the last surviving byte tells it enough.
 */
static void
learn_size(const struct input *input, const struct lustre_file *file)
{
    uint64_t segment = sw_segment_count(input->size);

    while (segment > 0 && file_is_lost(file, segment_extent(input, segment - 1)))
        segment--;
    uint64_t end = sw_min(segment * SW_SEGMENT_BYTES, input->size);
    if (end > 0)
        (void)llapi.ladvise(file->fd, 0, 1,
                            &(struct lustre_advice){LUSTRE_LOCK_AHEAD, LUSTRE_READ_LOCK, 0,
                                                    sw_sub_sat(end, 2), end - 1});
}

/* Copies the surviving segments, and verifies every segment, whether fetched or copied. */
static int
complete(const struct input *input, const struct lustre_file *file,
         const struct lustre_file *rebuilt)
{
    g_autofree char *bytes = g_malloc(SW_SEGMENT_BYTES);
    int rc = 0;

    learn_size(input, file);
    for (uint64_t i = 0; rc == 0 && i < sw_segment_count(input->size); i++) {
        struct extent extent = segment_extent(input, i);
        bool lost = file_is_lost(file, extent);

        rc = recoverd_is_stopping() ? -EAGAIN
                                    : file_read(lost ? rebuilt : file, bytes, extent.length, i);
        if (rc == 0 && !input_matches(input, i, bytes))
            rc = -EKEYREVOKED;
        if (rc == 0 && !lost)
            rc = sw_write_all(rebuilt->fd, bytes, extent.length, extent.offset);
        if (rc < 0 && rc != -EAGAIN && (file_is_lost(file, extent) || file_is_out(rebuilt, extent)))
            rc = -EBADMSG;
    }
    return rc;
}

static int
copy_owner_and_time(const struct input *input, const struct lustre_file *file,
                    const struct lustre_file *rebuilt)
{
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT},
                                      {json_integer_value(json_object_get(input->layout, "time"))}};
    struct statx owner;

    if (statx(file->fd, "", AT_EMPTY_PATH, STATX_UID | STATX_GID, &owner) < 0 ||
        fsync(rebuilt->fd) < 0 || fchown(rebuilt->fd, owner.stx_uid, owner.stx_gid) < 0 ||
        futimens(rebuilt->fd, times) < 0 || fsync(rebuilt->fd) < 0)
        return -errno;
    return 0;
}

/*
 * A write to the old objects would be lost. Patched clients hold theirs back, and a patched MDS
 * refuses the swap if any other client may have written. Without the patches there is the lease,
 * which takes a file that nobody has open, and ends if anybody opens it. Lustre's other guards, the
 * group lock and the data version, need the lost OST.
 */
int
rebuild_finish(const struct input *input, struct sw_gfid substitute)
{
    g_auto(lustre_file_t) file = {0};
    g_auto(lustre_file_t) rebuilt = {0};
    int rc = file_open(&file, input->file, O_RDWR);
    if (rc < 0)
        return rc;
    if (file_open(&rebuilt, substitute, O_RDWR) < 0 || file_is_out(&rebuilt, ALL_OBJECTS))
        return -EBADMSG;

    bool leases = !recoverd.config.recovery_lustre_patched;
    if (leases && llapi.lease_acquire(file.fd, LUSTRE_READ_LEASE) < 0)
        return -EBUSY;
    rc = leases ? 0 : llapi.writers_watch(file.fd);
    rc = rc < 0 ? rc : complete(input, &file, &rebuilt);
    rc = rc < 0 ? rc : copy_owner_and_time(input, &file, &rebuilt);
    rc = rc < 0 ? rc : change_detection_confirm(input, &file);
    if (rc < 0)
        return rc;

    /* The name goes first: Lustre swaps data on the MDT only with a file that has no name. */
    rebuild_discard(substitute);
    rc = llapi.fswap_layouts_grouplock(file.fd, rebuilt.fd, 0, 0, 0,
                                       leases ? LUSTRE_SWAP_AND_END_LEASE : 0);
    return rc == -ENOLCK ? -EBUSY : rc;
}

static void
remove_rebuilt(int directory_fd, const char *name, struct sw_gfid file, const char *suffix,
               void *substitute)
{
    struct sw_gfid id;

    if (strcmp(suffix, STORE_REBUILT) == 0 && sw_fid_of(directory_fd, name, &id) == 0 &&
        sw_gfid_equal(id, *(struct sw_gfid *)substitute))
        (void)unlinkat(directory_fd, name, 0);
}

void
rebuild_discard(struct sw_gfid substitute)
{
    (void)store_each(remove_rebuilt, &substitute);
}
