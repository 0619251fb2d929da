/* An open file and its objects. Nothing here may stat it, which would need every OST. */
#include "daemons/recovery/lustre/lustre.h"

#include <sys/xattr.h>

#define TRIES 5

/* A component that has not been written to, or lies on the MDT, has no objects. */
static void
add_component(struct lustre_file *file, void *layout)
{
    struct sw_object object = {0};
    uint64_t pattern = 0;
    uint64_t count = 0;
    uint64_t ost;

    if (llapi.layout_pattern_get(layout, &pattern) < 0 || pattern == LUSTRE_ON_MDT ||
        pattern == LUSTRE_FOREIGN ||
        llapi.layout_comp_extent_get(layout, &object.start, &object.end) < 0 ||
        llapi.layout_stripe_size_get(layout, &object.stripe_bytes) < 0 ||
        llapi.layout_stripe_count_get(layout, &count) < 0 || object.stripe_bytes == 0)
        return;
    object.count = (uint32_t)count;
    for (; llapi.layout_ost_index_get(layout, object.slot, &ost) == 0 && ost <= UINT16_MAX;
         object.slot++) {
        object.ost = (uint32_t)ost;
        g_array_append_val(file->objects, object);
    }
}

static int
read_layout(struct lustre_file *file)
{
    g_autofree char *raw = g_malloc(XATTR_SIZE_MAX);
    int size = sw_check((int)fgetxattr(file->fd, "lustre.lov", raw, XATTR_SIZE_MAX));
    uint16_t mirrors = 0;

    if (size < 0)
        return size == -ENODATA ? 0 : size;
    file->layout = g_bytes_new(raw, (size_t)size);
    void *layout = llapi.layout_get_by_xattr(raw, size, 0);
    if (!layout)
        return -EPROTO;
    file->is_plain = !llapi.layout_is_composite(layout);
    file->is_mirrored = llapi.layout_mirror_count_get(layout, &mirrors) == 0 && mirrors > 1;
    for (int which = LUSTRE_FIRST_COMPONENT; llapi.layout_comp_use(layout, which) == 0;
         which = LUSTRE_NEXT_COMPONENT)
        add_component(file, layout);
    llapi.layout_free(layout);
    return 0;
}

int
file_open(struct lustre_file *file, struct sw_gfid id, int flags)
{
    struct sw_fid fid = sw_fid_unpack(id);
    struct statx status;

    *file =
        (struct lustre_file){-1, .objects = g_array_new(FALSE, FALSE, sizeof(struct sw_object))};
    /* Any user can send any FID, and opening a device or a FIFO has side effects. */
    SW_AUTO_FD path_fd = llapi.open_by_fid_at(lustre.root_fd, &fid, O_PATH | O_CLOEXEC);
    int rc =
        path_fd < 0 ? path_fd : sw_check(statx(path_fd, "", AT_EMPTY_PATH, STATX_TYPE, &status));
    if (rc == 0 && !S_ISREG(status.stx_mode))
        return -ESRCH;
    if (rc == 0)
        rc = file->fd = llapi.open_by_fid_at(lustre.root_fd, &fid, flags | O_NOATIME | O_CLOEXEC);
    return rc == -ENOENT || rc == -ESTALE ? -ESRCH : rc < 0 ? rc : read_layout(file);
}

void
file_clear(struct lustre_file *file)
{
    if (!file->objects)
        return;
    sw_close(&file->fd);
    g_clear_pointer(&file->layout, g_bytes_unref);
    g_clear_pointer(&file->objects, g_array_unref);
}

bool
file_is_out(const struct lustre_file *file, struct extent extent)
{
    for (guint i = 0; i < file->objects->len && !file->is_mirrored; i++) {
        const struct sw_object *object = &g_array_index(file->objects, struct sw_object, i);

        if ((extent.length == ALL_OBJECTS.length ||
             sw_object_holds(object, extent.offset, extent.offset + extent.length)) &&
            ost_monitor_is_out(object->ost))
            return true;
    }
    return false;
}

bool
file_is_lost(const struct lustre_file *file, struct extent extent)
{
    int missing = llapi.patch_missing && file->is_plain ? -ESTALE : 0;

    if (file_is_out(file, extent))
        return true;
    for (int i = 0; i < TRIES && missing == -ESTALE; i++)
        missing = llapi.patch_missing(file->fd, extent.offset, extent.length);
    return missing != 0;
}

int
file_read(const struct lustre_file *file, void *bytes, size_t length, uint64_t segment)
{
    for (size_t done = 0; done < length;) {
        int count = sw_check((int)pread(file->fd, (char *)bytes + done, length - done,
                                        (off_t)(segment * SW_SEGMENT_BYTES + done)));
        if (count <= 0)
            return count < 0 ? count : -ENODATA;
        done += (size_t)count;
    }
    (void)posix_fadvise(file->fd, (off_t)(segment * SW_SEGMENT_BYTES), (off_t)length,
                        POSIX_FADV_DONTNEED);
    return 0;
}
