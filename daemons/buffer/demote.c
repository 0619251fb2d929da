/* Copies one file to the PFS. */
#include "daemons/buffer/mover.h"
#include "daemons/buffer/share.h"
#include "daemons/buffer/stripe/stripes.h"
#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/projects.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct transfer {
    struct mover *mover;
    uint64_t counted_bytes;
};

static int
on_progress(uint64_t copied_bytes, void *context)
{
    struct transfer *transfer = context;
    uint64_t step = sw_sub_sat(copied_bytes, transfer->counted_bytes);

    transfer->counted_bytes += step;
    return step ? mover_progress(transfer->mover, step) : 0;
}

int
mover_import(struct mover *mover, struct sw_copy *copy, int source_fd, uint64_t length)
{
    struct transfer transfer = {mover, 0};
    int rc = sw_copy_import(copy, source_fd, 0, length, on_progress, &transfer);

    if (rc == 0)
        mover->report.demoted_bytes +=
            sw_sub_sat(sw_min(length, mover->file.ssd_bytes - mover->file.coded_bytes),
                       transfer.counted_bytes);
    return rc;
}

static struct sw_handle
source_of(const struct mover *mover)
{
    const struct sw_file_info *file = &mover->file;

    return mover->is_clone
               ? sw_brick_clone(mover->self.brick, file->gfid, file->revision.complete_ns)
               : sw_brick_handle(mover->self.brick, file->gfid);
}

/*
 * Sets the times. The replayer sets the other attributes, but a clone's file may be gone by then.
 */
static int
set_attributes(const struct mover *mover, struct sw_copy *copy, int source_fd)
{
    struct sw_handle original = source_of(mover);
    struct timespec times[2];
    struct stat status;
    int rc = sw_check(lstat(original.path, &status));

    if (rc == 0 && mover->is_clone)
        rc = sw_attributes_copy(source_fd, copy->data_fd);
    if (rc < 0)
        return rc;
    sw_brick_times(original.path, &status, times);
    return sw_pfs_set_times(copy->data_fd, times);
}

int
mover_set_attributes(const struct mover *mover, struct sw_copy *copy)
{
    struct stat status;
    int rc = sw_check(lstat(source_of(mover).path, &status));

    rc = rc < 0 ? rc : sw_pfs_set_owner(copy->data_fd, status.st_uid, status.st_gid);
    return rc < 0 ? rc : set_attributes(mover, copy, -1);
}

static int
fill_new_copy(struct mover *mover, struct sw_copy *copy, int source_fd)
{
    const struct sw_file_info *file = &mover->file;
    struct statvfs fs;

    /* Filling the PFS only to fail would take space from writes that have spilled. */
    if (fstatvfs(copy->data_fd, &fs) == 0 &&
        (uint64_t)fs.f_bavail * fs.f_frsize < sw_min(file->size, file->ssd_bytes))
        return -ENOSPC;

    int rc = mover_import(mover, copy, source_fd, file->size);
    rc = rc < 0 ? rc : sw_copy_resize(copy, file->size);
    rc = rc < 0 || mover->is_clone ? rc : mover_copy_coded_chunks(mover, copy, 0);
    return rc < 0 ? rc : set_attributes(mover, copy, source_fd);
}

/* XFS reports that as ENOSPC, which would pause the demotion of everyone's files. */
static bool
is_over_project_quota(const struct mover *mover, const struct sw_copy *copy)
{
    struct statvfs fs;

    return sw_project_of(copy->data_fd).id != 0 && statvfs(mover->pfs.root, &fs) == 0 &&
           (uint64_t)fs.f_bavail * fs.f_frsize > mover->file.size;
}

int
mover_write_copy(struct mover *mover, int source_fd, struct sw_copy *copy)
{
    const struct sw_file_info *file = &mover->file;
    struct stat status = {0};
    int rc = sw_check(lstat(source_of(mover).path, &status));
    const struct sw_new_file new_file = {mover->self.brick, file->gfid,      status.st_uid,
                                         status.st_gid,     mover->striping, file->size};

    *copy = (struct sw_copy){.data_fd = -1, .sums_fd = -1};
    rc = rc < 0 ? rc
                : sw_copy_create(copy, &mover->pfs, &new_file, mover->claimed_id,
                                 file->size > SW_BLOCK_BYTES);
    rc = rc < 0 ? rc : fill_new_copy(mover, copy, source_fd);
    return rc == -ENOSPC && is_over_project_quota(mover, copy) ? -EDQUOT : rc;
}

int
mover_sync_copy(const struct mover *mover, int source_fd, const struct sw_copy *copy)
{
    int rc = sw_copy_sync(copy);

    rc = rc < 0 ? rc : sw_copy_sync_name(&mover->pfs, mover->file.gfid);
    /* A clean file's blocks on the SSD must not differ from the copy after a power failure. */
    return rc < 0 ? rc : sw_check(fsync(source_fd));
}

int
mover_finish_copy(struct mover *mover, struct sw_copy *copy, int rc)
{
    sw_copy_close(copy);
    if (rc == 0) {
        rc = share_commit(
            mover, (struct sw_request){.copy_id = mover->claimed_id, .sum = copy->inline_sum});
        /* A commit that reports an error may still have happened, so the copy has to stay. */
        if (rc < 0 && rc != -ECANCELED) {
            mover_abandon_copy(mover);
            mover->claimed_id = sw_random_id(); /* so that no later step can remove it */
        }
        if (rc != -ECANCELED)
            return rc;
    }

    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);
    if (hidden_fd >= 0)
        (void)sw_copy_remove(&mover->pfs, hidden_fd, mover->file.gfid, mover->claimed_id);
    return rc;
}

int
mover_copy_from(struct mover *mover, int source_fd)
{
    struct sw_copy copy;
    int rc = mover_write_copy(mover, source_fd, &copy);

    rc = rc < 0 ? rc : mover_sync_copy(mover, source_fd, &copy);
    return mover_finish_copy(mover, &copy, rc);
}

/* Marks the copy as being changed; or with `left`, records its size and mtime afterwards. */
static int
update_fingerprint(const struct mover *mover, const struct sw_copy *copy, const struct stat *left)
{
    const struct sw_file_info *file = &mover->file;
    uint64_t copy_id = file->record.copy_id;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(mover->self.brick, file->gfid);

    if (lock_fd < 0)
        return lock_fd;
    return left ? sw_fingerprint_end_change(&mover->pfs, file->gfid, copy_id, left)
                : sw_fingerprint_begin_change(&mover->pfs, file->gfid, copy_id, copy->data_fd);
}

/*
 * Appends to the last copy of a file that has only grown since. Returns 1 if a new copy is needed
 * instead, because the old one has changed. A small file always gets a new one, since others can
 * see and edit a copy while it grows.
 */
static int
extend_copy(struct mover *mover, int source_fd)
{
    const struct sw_file_info *file = &mover->file;
    uint64_t from = file->revision.copied_bytes;
    struct transfer transfer = {mover, 0};
    struct sw_record last = {.copy_id = file->record.copy_id};
    struct stat left = {0};
    struct sw_copy copy;

    if (from <= SW_MIB || from > file->size || file->is_stripe ||
        sw_copy_open(&copy, &mover->pfs, file->gfid, &last, true) < 0)
        return 1;
    if (copy.size != from || sw_copy_check_owner(&copy, file->owner) < 0 ||
        sw_copy_verify(&copy, from - 1, from) < 0 || update_fingerprint(mover, &copy, NULL) < 0) {
        sw_copy_close(&copy);
        return 1;
    }

    int rc = sw_copy_extend(&copy, source_fd, file->size, on_progress, &transfer);
    rc = rc < 0 ? rc : mover_copy_coded_chunks(mover, &copy, from);
    rc = rc < 0 ? rc : mover_progress(mover, sw_sub_sat(file->size - from, transfer.counted_bytes));
    rc = rc < 0 ? rc : set_attributes(mover, &copy, source_fd);
    /* An edit from here on, or one that has changed the size, will not match the fingerprint. */
    rc = rc < 0 ? rc : sw_check(fstat(copy.data_fd, &left));
    left.st_size = (off_t)file->size;
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    rc = rc < 0 ? rc : sw_check(fsync(source_fd));
    if (rc < 0) {
        /* If the last block's checksum has changed, the next attempt makes a new copy. */
        (void)sw_pfs_truncate(copy.data_fd, from);
        (void)fstat(copy.data_fd, &left);
    }
    int marked = update_fingerprint(mover, &copy, &left);
    sw_copy_close(&copy);
    if (rc < 0 || marked < 0)
        return rc < 0 ? rc : marked;
    return share_commit(mover, (struct sw_request){.copy_id = file->record.copy_id});
}

static int
demote_dirty(struct mover *mover, int source_fd)
{
    bool shares = mover->is_replicated && !mover->is_clone && !mover->file.is_stripe;
    int rc = mover->file.is_stripe ? stripes_place(mover)
             : shares              ? share_existing_copy(mover)
                                   : SHARE_MUST_WRITE;

    if (rc <= 0)
        return rc;

    bool has_linked = mover->claimed_id == mover->file.record.copy_id;
    rc = shares ? share_check_replica(mover) : 0;
    rc = rc < 0 ? rc : extend_copy(mover, source_fd);
    if (rc != 0 && has_linked)
        mover_abandon_copy(mover);
    if (rc != 1)
        return rc;
    rc = has_linked ? mover_renew_copy_id(mover) : 0;
    return rc < 0 ? rc : mover_copy_from(mover, source_fd);
}

/*
 * If the file has only grown, to less than twice its base, this appends to the base. Otherwise it
 * fills the overlay, which is to replace the base, and returns 1. So a growing file's cost stays
 * linear.
 */
static int
demote_overlay(struct mover *mover)
{
    const struct sw_file_info *file = &mover->file;
    struct sw_copy overlay;
    int rc = 1;

    if (file->sums_trusted && file->size / 2 < file->record.inherited.to &&
        sw_copy_open(&overlay, &mover->pfs, file->gfid, &file->record, false) == 0) {
        rc = extend_copy(mover, overlay.data_fd);
        sw_copy_close(&overlay);
    }
    if (rc != 1)
        return rc;
    rc = mover_fill_overlay(mover);
    return rc < 0 ? rc : 1;
}

/* Completes the backing copy. Until the commit, nobody reads its part below local_bytes. */
static int
demote_direct(struct mover *mover, int source_fd)
{
    const struct sw_file_info *file = &mover->file;
    uint64_t local_bytes = file->record.local_bytes;
    struct sw_copy copy;

    int rc = mover->is_clone ? 0 : mover_decode_chunks(mover);
    if (rc < 0 || (sw_has_overlay(&file->record) && (rc = demote_overlay(mover)) != 1))
        return rc;
    /* Only the translator can move the bytes of a file that is being written. */
    if (file->revision.changing_ns != 0 || mover->keeps_changing)
        return mover_call(mover, (struct sw_request){.op = SW_OP_EXPOSE});

    /* The lock keeps the translator from lowering local_bytes after the check below. */
    if (flock(source_fd, LOCK_EX | LOCK_NB) < 0)
        return -EBUSY;
    rc = mover_call(mover, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_copy_open(&copy, &mover->pfs, file->gfid, &file->record, true);
    if (rc < 0)
        return rc;

    if (!file->sums_trusted)
        copy.unverified = (struct sw_span){sw_max(file->record.unsynced.from, local_bytes),
                                           file->record.unsynced.to};
    rc = copy.size < file->size && file->sums_trusted ? -EBADMSG : 0;
    rc = rc < 0 ? rc : sw_copy_zero(&copy, 0, local_bytes);
    rc = rc < 0 ? rc : mover_import(mover, &copy, source_fd, sw_min(local_bytes, file->size));
    if (rc == 0 && copy.unverified.from < copy.unverified.to)
        rc = mover_rehash(mover, &copy, copy.unverified);
    if (rc == 0 && mover->is_clone) {
        rc = sw_copy_resize(&copy, file->size);
        rc = rc < 0 ? rc : set_attributes(mover, &copy, source_fd);
    }
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    sw_copy_close(&copy);
    return rc < 0 ? rc
                  : mover_call(mover, (struct sw_request){.op = SW_OP_COMMIT,
                                                          .copy_id = sw_backing_id(&file->record)});
}

int
mover_open_source(const struct mover *mover)
{
    return sw_check(open(source_of(mover).path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC));
}

static int
demote_in_turn(struct mover *mover, int source_fd)
{
    const struct sw_file_info *file = &mover->file;
    bool takes_turns = mover->is_replicated && !file->is_stripe;
    SW_AUTO_FD turn_fd = takes_turns && !mover->is_clone ? share_take_turn(mover) : -1;

    if (takes_turns && !mover->is_clone && turn_fd < 0)
        return turn_fd;
    if (sw_has_stripes(&file->layout))
        return share_check_replica(mover) ?: stripes_assemble(mover);
    if (file->record.state != SW_DIRECT)
        return demote_dirty(mover, source_fd);

    /* Each replica has spilled into a copy of its own. */
    int rc = turn_fd >= 0 ? share_check_replica(mover) : 0;
    if (rc == 0 && turn_fd >= 0)
        share_forget_newest(mover);
    return rc < 0 ? rc : demote_direct(mover, source_fd);
}

int
mover_demote(struct mover *mover)
{
    SW_AUTO_FD fd = mover_open_source(mover);
    struct stat status;
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && mover->is_clone)
        mover->file.ssd_bytes = (uint64_t)status.st_blocks * 512;
    if (rc == 0)
        rc = demote_in_turn(mover, fd);
    /* If the file was written or removed meanwhile, that explains the error. */
    if (rc < 0 && rc != -EINPROGRESS &&
        mover_call(mover, (struct sw_request){.op = SW_OP_CHECK}) == -ECANCELED)
        return -ECANCELED;
    return rc;
}
