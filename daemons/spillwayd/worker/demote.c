/* Copying one file to the PFS. */
#include "daemons/spillwayd/worker/worker.h"
#include "lib/pfs/attributes.h"
#include "lib/pfs/fingerprint.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct transfer {
    struct worker *worker;
    uint64_t counted_bytes;
};

static int
on_progress(uint64_t copied_bytes, void *context)
{
    struct transfer *transfer = context;
    uint64_t step = sw_less(copied_bytes, transfer->counted_bytes);

    transfer->counted_bytes += step;
    return step ? worker_progress(transfer->worker, step) : 0;
}

static int
on_rehash(uint64_t copied_bytes, void *worker)
{
    return worker_progress(worker, 0);
}

static int
import(struct worker *worker, struct sw_copy *copy, int source_fd, uint64_t length)
{
    struct transfer transfer = {worker, 0};
    int rc = sw_copy_import(copy, source_fd, 0, length, on_progress, &transfer);

    if (rc == 0)
        worker->report.demoted_bytes +=
            sw_less(sw_min(length, worker->file.ssd_bytes - worker->file.coded_bytes),
                    transfer.counted_bytes);
    return rc;
}

static struct sw_handle
source_of(const struct worker *worker)
{
    const struct sw_file_info *file = &worker->file;

    return worker->is_snapshot
               ? sw_brick_snapshot(worker->self.brick, file->gfid, file->revision.complete_ns)
               : sw_brick_handle(worker->self.brick, file->gfid);
}

/* The replayer gives a copy its file's attributes, but a snapshot's file may be gone by then. */
static int
label_copy(const struct worker *worker, struct sw_copy *copy, int source_fd)
{
    struct sw_handle original = source_of(worker);
    struct timespec times[2];
    struct stat status;
    int rc = sw_check(lstat(original.path, &status));

    if (rc == 0 && worker->is_snapshot)
        rc = sw_attributes_copy(source_fd, copy->data_fd);
    if (rc < 0)
        return rc;
    sw_brick_times(original.path, &status, times);
    return sw_check(futimens(copy->data_fd, times));
}

static int
finish_copy(const struct worker *worker, struct sw_copy *copy, int source_fd)
{
    int rc = label_copy(worker, copy, source_fd);

    return rc < 0 ? rc : sw_copy_sync(copy);
}

static int
fill_new_copy(struct worker *worker, struct sw_copy *copy, int source_fd)
{
    const struct sw_file_info *file = &worker->file;
    struct statvfs fs;
    struct stat status;

    /* Filling the PFS only to fail would take space from writes that have spilled. */
    if (fstatvfs(copy->data_fd, &fs) == 0 &&
        (uint64_t)fs.f_bavail * fs.f_frsize < sw_min(file->size, file->ssd_bytes))
        return -ENOSPC;
    int rc = sw_check(lstat(source_of(worker).path, &status));

    /* The owner comes first, so that the owner's quota applies. */
    rc = rc < 0 ? rc : sw_check(fchown(copy->data_fd, status.st_uid, status.st_gid));
    rc = rc < 0 ? rc : import(worker, copy, source_fd, file->size);
    rc = rc < 0 ? rc : sw_copy_resize(copy, file->size);
    rc = rc < 0 || worker->is_snapshot ? rc : worker_copy_coded(worker, copy, 0);
    return rc < 0 ? rc : finish_copy(worker, copy, source_fd);
}

int
worker_copy_from(struct worker *worker, int source_fd)
{
    const struct sw_file_info *file = &worker->file;
    struct sw_copy copy;
    int rc =
        sw_copy_create(&copy, &worker->pfs, file->gfid, worker->claimed_id,
                       file->size > SW_BLOCK_BYTES, sw_stripes_for(worker->striping, file->size));
    if (rc < 0)
        return rc;

    rc = fill_new_copy(worker, &copy, source_fd);
    sw_copy_close(&copy);
    /* A clean file's blocks on the SSD must not differ from the copy after a power failure. */
    rc = rc < 0 ? rc : sw_check(fsync(source_fd));
    if (rc == 0) {
        rc = worker_ask(worker, (struct sw_request){.op = SW_OP_COMMIT,
                                                    .copy_id = worker->claimed_id,
                                                    .sum = copy.inline_sum});
        /* One that failed half way may have happened. The replayer asks before it removes. */
        if (rc < 0 && rc != -ECANCELED)
            (void)worker_ask(worker, (struct sw_request){.op = SW_OP_COLLECT,
                                                         .gfid = file->gfid,
                                                         .copy_id = worker->claimed_id});
        if (rc != -ECANCELED)
            return rc;
    }
    SW_AUTO_FD home_fd = sw_pfs_open(&worker->pfs);
    if (home_fd >= 0)
        (void)sw_copy_remove(&worker->pfs, home_fd, file->gfid, worker->claimed_id);
    return rc;
}

/* Says that the copy is about to change; or with `left`, how the change has left it. */
static int
mark_copy(const struct worker *worker, const struct sw_copy *copy, const struct stat *left)
{
    const struct sw_file_info *file = &worker->file;
    uint64_t copy_id = file->record.copy_id;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(worker->self.brick, file->gfid);

    if (lock_fd < 0)
        return lock_fd;
    return left ? sw_copy_end_change(&worker->pfs, file->gfid, copy_id, left)
                : sw_copy_begin_change(&worker->pfs, file->gfid, copy_id, copy->data_fd);
}

/*
 * A file that has only grown since its last copy has the new bytes appended to that. Returns 1 if
 * the copy is not as it was left, so that a new one is needed. So does a small file, since others
 * can see and edit a copy while it grows.
 */
static int
extend_copy(struct worker *worker, int source_fd)
{
    const struct sw_file_info *file = &worker->file;
    uint64_t from = file->revision.copied_bytes;
    struct transfer transfer = {worker, 0};
    struct sw_record last = {.copy_id = file->record.copy_id};
    struct stat left = {0};
    struct sw_copy copy;

    if (from <= SW_MIB || from > file->size ||
        sw_copy_open(&copy, &worker->pfs, file->gfid, &last, true) < 0)
        return 1;
    if (copy.size != from || sw_copy_verify(&copy, from - 1, from) < 0 ||
        mark_copy(worker, &copy, NULL) < 0) {
        sw_copy_close(&copy);
        return 1;
    }

    int rc = sw_copy_extend(&copy, source_fd, file->size, on_progress, &transfer);
    rc = rc < 0 ? rc : worker_copy_coded(worker, &copy, from);
    rc = rc < 0 ? rc : worker_progress(worker, sw_less(file->size - from, transfer.counted_bytes));
    rc = rc < 0 ? rc : label_copy(worker, &copy, source_fd);
    /* An edit from here on, or one that has changed the size, will not match the fingerprint. */
    rc = rc < 0 ? rc : sw_check(fstat(copy.data_fd, &left));
    left.st_size = (off_t)file->size;
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    rc = rc < 0 ? rc : sw_check(fsync(source_fd));
    if (rc < 0) {
        /* Its last checksum then rules out another try. */
        (void)ftruncate(copy.data_fd, (off_t)from);
        (void)fstat(copy.data_fd, &left);
    }
    int marked = mark_copy(worker, &copy, &left);
    sw_copy_close(&copy);
    if (rc < 0 || marked < 0)
        return rc < 0 ? rc : marked;
    return worker_ask(worker,
                      (struct sw_request){.op = SW_OP_COMMIT, .copy_id = file->record.copy_id});
}

static int
demote_dirty(struct worker *worker, int source_fd)
{
    int rc = extend_copy(worker, source_fd);

    return rc == 1 ? worker_copy_from(worker, source_fd) : rc;
}

/*
 * New bytes alone are appended to the base, while they are fewer than it had. Otherwise this fills
 * the overlay, which is to replace the base, and returns 1. So a growing file's cost stays linear.
 */
static int
demote_overlay(struct worker *worker)
{
    const struct sw_file_info *file = &worker->file;
    struct sw_copy overlay;
    int rc = 1;

    if (file->sums_trusted && file->size / 2 < file->record.inherited.to &&
        sw_copy_open(&overlay, &worker->pfs, file->gfid, &file->record, false) == 0) {
        rc = extend_copy(worker, overlay.data_fd);
        sw_copy_close(&overlay);
    }
    if (rc != 1)
        return rc;
    rc = worker_fill_overlay(worker);
    return rc < 0 ? rc : 1;
}

/* Completes the backing copy. Until the commit, nobody reads its part below local_bytes. */
static int
demote_direct(struct worker *worker, int source_fd)
{
    const struct sw_file_info *file = &worker->file;
    uint64_t local_bytes = file->record.local_bytes;
    struct sw_copy copy;

    int rc = worker->is_snapshot ? 0 : worker_thaw_coded(worker);
    if (rc < 0 || (sw_has_overlay(&file->record) && (rc = demote_overlay(worker)) != 1))
        return rc;
    /* Only the translator can move the bytes of a file that is being written. */
    if (file->revision.changing_ns != 0 || worker->is_restless)
        return worker_ask(worker, (struct sw_request){.op = SW_OP_EXPOSE});

    /* The lock keeps the translator from lowering local_bytes, once the claim is seen to hold. */
    if (flock(source_fd, LOCK_EX | LOCK_NB) < 0)
        return -EBUSY;
    rc = worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_copy_open(&copy, &worker->pfs, file->gfid, &file->record, true);
    if (rc < 0)
        return rc;

    if (!file->sums_trusted)
        copy.doubted = (struct sw_span){sw_max(file->record.unsynced.from, local_bytes),
                                        file->record.unsynced.to};
    rc = copy.size < file->size && file->sums_trusted ? -EBADMSG : 0;
    rc = rc < 0 ? rc : sw_copy_zero(&copy, 0, local_bytes);
    rc = rc < 0 ? rc : import(worker, &copy, source_fd, sw_min(local_bytes, file->size));
    if (rc == 0 && copy.doubted.from < copy.doubted.to)
        rc = sw_copy_rehash(&copy, copy.doubted, on_rehash, worker);
    if (rc == 0 && worker->is_snapshot) {
        rc = sw_copy_resize(&copy, file->size);
        rc = rc < 0 ? rc : finish_copy(worker, &copy, source_fd);
    }
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    sw_copy_close(&copy);
    return rc < 0
               ? rc
               : worker_ask(worker, (struct sw_request){.op = SW_OP_COMMIT,
                                                        .copy_id = sw_backing_id(&file->record)});
}

int
worker_demote(struct worker *worker)
{
    SW_AUTO_FD fd =
        sw_check(open(source_of(worker).path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && worker->is_snapshot)
        worker->file.ssd_bytes = (uint64_t)status.st_blocks * 512;
    if (rc == 0)
        rc = (worker->file.record.state == SW_DIRECT ? demote_direct : demote_dirty)(worker, fd);
    /* An error that a write or removal caused is not one. */
    if (rc < 0 && worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK}) == -ECANCELED)
        return -ECANCELED;
    return rc;
}
