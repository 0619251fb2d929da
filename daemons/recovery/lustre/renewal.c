/*
 * Each object that is replaced is kept, in a file of the store named FID.SLOT.RANDOM, until the
 * input is whole. It may be the only copy: its OST can come back after the source has gone.
 */
#include "daemons/recovery/lustre/lustre.h"
#include "daemons/recovery/recovery.h"

#include <inttypes.h>

int
renewal_begin(const struct input *input, const struct lustre_file *file)
{
    if (!recoverd.config.recovery_lustre_patched || !file->is_plain)
        return -EOPNOTSUPP;
    g_autofree char *store = store_for(file);
    int rc = store ? 0 : -EIO;

    for (guint i = 0; rc == 0 && i < file->objects->len; i++) {
        const struct sw_object *object = &g_array_index(file->objects, struct sw_object, i);
        g_autofree char *kept =
            g_strdup_printf("%s.%" PRIu32 ".%016" PRIx64, sw_fid_text(input->file).text,
                            object->slot, sw_random_id());
        if (ost_monitor_is_out(object->ost))
            rc = llapi.object_renew(file->fd, object->slot, input->size, -1, store, kept);
    }
    return rc == -EFBIG ? -EOPNOTSUPP : rc;
}

int
renewal_patch(const struct lustre_file *file, uint64_t segment, const void *bytes, size_t length)
{
    ssize_t rc = llapi.patch_write(file->fd, bytes, length, segment * SW_SEGMENT_BYTES);

    return (int)MIN(rc, 0);
}

static void
remove_kept(int directory_fd, const char *name, struct sw_gfid file, const char *suffix, void *id)
{
    if (sw_gfid_equal(file, *(struct sw_gfid *)id) && strcmp(suffix, STORE_REBUILT) != 0)
        (void)unlinkat(directory_fd, name, 0);
}

void
renewal_discard(struct sw_gfid id)
{
    g_auto(lustre_file_t) file = {0};
    int rc = file_open(&file, id, O_RDONLY);

    /* A stock library cannot tell whether the file is whole. */
    if (rc == -ESRCH || (rc == 0 && llapi.patch_missing && !file_is_lost(&file, ALL_OBJECTS)))
        (void)store_each(remove_kept, &id);
}

/* The MDS refuses unless this is the file's original object and the new one is still incomplete. */
static void
revert(int directory_fd, const char *name, struct sw_gfid id, const char *suffix, void *unused)
{
    g_auto(lustre_file_t) file = {0};
    g_auto(lustre_file_t) kept = {0};
    struct sw_gfid kept_id;
    struct stat status;
    char *end;
    unsigned long slot = strtoul(suffix + (*suffix == '.'), &end, 10);

    /* An OST that was formatted anew has no such object, or an empty one. */
    if (*end == '.' && sw_fid_of(directory_fd, name, &kept_id) == 0 &&
        file_open(&kept, kept_id, O_RDONLY) == 0 && !file_is_lost(&kept, ALL_OBJECTS) &&
        fstat(kept.fd, &status) == 0 && status.st_size > 0 && file_open(&file, id, O_RDONLY) == 0 &&
        llapi.object_revert(file.fd, (unsigned)slot, kept.fd) == 0) {
        g_message("%s has its own object back as stripe %lu", sw_fid_text(id).text, slot);
        recovery_reprobe_all(true);
    }
}

void
renewal_revert_all(void)
{
    if (llapi.object_revert)
        (void)store_each(revert, NULL);
}
