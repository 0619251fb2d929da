#include "lib/buffer/pfs/inspect.h"

#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/visible_file.h"

/* The volume's time is not enough: an attempt to follow an edit sets it, and may then fail. */
static bool
looks_unchanged(const struct sw_hello *brick, const struct sw_file_info *file, int fd,
                const struct stat *status)
{
    struct sw_pfs pfs = sw_pfs_of(brick);

    return sw_visible_file_matches(brick->brick, file->gfid, status) &&
           sw_fingerprint_was_edited(&pfs, file->gfid, file->record.copy_id, fd) == 0;
}

static int
inspect_foreign(const struct sw_hello *brick, const struct sw_file_info *file)
{
    struct sw_pfs pfs = sw_pfs_of(brick);
    struct sw_copy copy;
    int rc = sw_stub_open(&copy, &pfs, brick->brick, file->gfid, &file->record, false);
    if (rc < 0)
        return rc == -ENOENT ? -EBADMSG : rc;

    rc = sw_copy_check_stamp(&copy);
    rc = rc < 0 || sw_is_imported(&file->record) ? rc : sw_copy_check_owner(&copy, file->owner);
    sw_copy_close(&copy);
    return rc == -EBADMSG ? -ESTALE : rc;
}

/* A window has no times of its own, and its assembly is the whole file's copy. */
static int
inspect_window(const struct sw_pfs *pfs, const struct sw_file_info *file,
               const struct sw_copy *copy, const struct stat *status, bool deep)
{
    bool edited = sw_fingerprint_assembly_was_edited(pfs, file->stripe.file, copy->data_fd) != 0;

    if (copy->size != file->size)
        return -EBADMSG;
    if (!deep && !edited && (uint64_t)status->st_size >= copy->origin + copy->size)
        return 0;
    sw_set_direct(copy->data_fd, true);
    return sw_copy_verify(copy, 0, copy->size);
}

int
sw_copy_inspect(const struct sw_hello *brick, const struct sw_file_info *file, bool deep)
{
    struct sw_pfs pfs = sw_pfs_of(brick);
    struct sw_copy copy;

    if (sw_is_foreign_copy(sw_backing_id(&file->record)))
        return inspect_foreign(brick, file);

    int rc = sw_copy_open(&copy, &pfs, file->gfid, &file->record, false);
    if (rc < 0)
        return rc == -ENOENT ? -EBADMSG : rc;

    struct stat status;
    rc = sw_check(fstat(copy.data_fd, &status));
    if (rc == 0 && copy.origin) {
        rc = inspect_window(&pfs, file, &copy, &status, deep);
    } else if (rc == 0 && file->record.state != SW_DIRECT &&
               (deep || !looks_unchanged(brick, file, copy.data_fd, &status))) {
        sw_set_direct(copy.data_fd, true);
        rc = copy.size == sw_whole_size(file) ? sw_copy_verify(&copy, 0, copy.size) : -EBADMSG;

        SW_AUTO_FD lock_fd = sw_fingerprint_lock(brick->brick, file->gfid);
        bool edited =
            sw_fingerprint_was_edited(&pfs, file->gfid, file->record.copy_id, copy.data_fd) > 0;

        if (edited && rc == -EBADMSG)
            rc = -ESTALE;
        /* Only its time was changed, as users do against a purge. */
        else if (edited && rc == 0)
            rc = sw_fingerprint_end_change(&pfs, file->gfid, file->record.copy_id, &status);
    }
    rc = rc < 0 || file->is_stripe ? rc : sw_copy_check_owner(&copy, file->owner);
    sw_copy_close(&copy);
    return rc;
}
