/* Copying one file to the PFS. */
#include "daemons/spillwayd/worker/worker.h"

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

static int
fill_new_copy(struct worker *worker, struct sw_copy *copy, int source_fd)
{
    struct sw_handle original = sw_brick_handle(worker->self.brick, worker->file.gfid);
    struct statvfs fs;
    struct stat status;
    struct timespec times[2];
    const struct sw_file_info *file = &worker->file;

    /* Filling the PFS only to fail would take space from writes that have spilled. */
    if (fstatvfs(copy->data_fd, &fs) == 0 &&
        (uint64_t)fs.f_bavail * fs.f_frsize < sw_min(file->size, file->ssd_bytes))
        return -ENOSPC;
    int rc = sw_check(lstat(original.path, &status));
    if (rc < 0)
        return rc;

    /* The owner comes first, so that the owner's quota applies. */
    sw_brick_times(original.path, &status, times);
    rc = sw_check(fchown(copy->data_fd, status.st_uid, status.st_gid));
    rc = rc < 0 ? rc : import(worker, copy, source_fd, file->size);
    rc = rc < 0 ? rc : sw_copy_resize(copy, file->size);
    rc = rc < 0 ? rc : worker_copy_coded(worker, copy);
    rc = rc < 0 ? rc : sw_check(futimens(copy->data_fd, times));
    return rc < 0 ? rc : sw_copy_sync(copy);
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

/* Completes the backing copy. Until the commit, nobody reads its part below local_bytes. */
static int
demote_direct(struct worker *worker, int source_fd)
{
    const struct sw_file_info *file = &worker->file;
    uint64_t local_bytes = file->record.local_bytes;
    struct sw_copy copy;

    int rc = worker_thaw_coded(worker);
    if (rc < 0)
        return rc;

    /* The lock keeps the translator from lowering local_bytes, once the claim is seen to hold. */
    if (flock(source_fd, LOCK_EX | LOCK_NB) < 0)
        return -EBUSY;
    rc = worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_copy_open(&copy, &worker->pfs, file->gfid, &file->record, true);
    if (rc < 0)
        return rc;

    rc = copy.size < file->size && file->sums_trusted ? -EBADMSG : 0;
    rc = rc < 0 ? rc : sw_copy_zero(&copy, 0, local_bytes);
    rc = rc < 0 ? rc : import(worker, &copy, source_fd, sw_min(local_bytes, file->size));
    if (rc == 0 && !file->sums_trusted)
        rc = sw_copy_rehash(&copy, local_bytes, on_rehash, worker);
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
    struct sw_handle source = sw_brick_handle(worker->self.brick, worker->file.gfid);
    SW_AUTO_FD fd = sw_check(open(source.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC));
    int rc = fd;

    if (fd >= 0)
        rc = worker->file.record.state == SW_DIRECT ? demote_direct(worker, fd)
                                                    : worker_copy_from(worker, fd);
    /* An error that a write or removal caused is not one. */
    if (rc < 0 && worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK}) == -ECANCELED)
        return -ECANCELED;
    return rc;
}
