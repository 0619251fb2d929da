#include "xlators/buffer/tier/cache.h"

#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/read_cache.h"
#include "xlators/buffer/tier/space.h"

#include <sys/xattr.h>

#define CAPABILITY_XATTR "security.capability"

/* The PFS is idle between a recall's steps, and the file's readers wait during each. */
#define RECALL_STEP_NS (200 * SW_MILLISECOND_NS)
#define MAX_RECALL_STEP_BYTES SW_GIB

/* The attributes that the kernel changes when a file's blocks are punched or written. */
struct saved_attributes {
    struct timespec times[2];
    char capability[64];
    ssize_t capability_length;
};

/* Takes the attributes lock, for which Gluster's threads wait: do not touch the PFS with it. */
static struct saved_attributes
save_attributes(struct tier_file *file, int fd)
{
    struct stat status = {.st_atim.tv_nsec = UTIME_OMIT, .st_mtim.tv_nsec = UTIME_OMIT};

    pthread_mutex_lock(&file->attributes_lock);
    (void)fstat(fd, &status);

    struct saved_attributes saved = {.times = {status.st_atim, status.st_mtim}};
    saved.capability_length =
        fgetxattr(fd, CAPABILITY_XATTR, saved.capability, sizeof(saved.capability));
    return saved;
}

static void
restore_attributes(struct tier_file *file, int fd, const struct saved_attributes *saved)
{
    if (saved->capability_length > 0)
        (void)fsetxattr(fd, CAPABILITY_XATTR, saved->capability, (size_t)saved->capability_length,
                        0);
    (void)futimens(fd, saved->times);
    pthread_mutex_unlock(&file->attributes_lock);
}

int
tier_cache_write(struct tier_file *file, const void *bytes, size_t length, uint64_t offset)
{
    SW_AUTO_FD fd = tier_file_open(file);
    if (fd < 0)
        return fd;

    struct saved_attributes saved = save_attributes(file, fd);
    int rc = sw_write_all(fd, bytes, length, offset);
    restore_attributes(file, fd, &saved);
    return rc;
}

/* A file system waits for it before it allocates. */
void
tier_cache_await_direct_io(struct tier_file *file, int fd)
{
    struct saved_attributes saved = save_attributes(file, fd);

    (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 1);
    restore_attributes(file, fd, &saved);
}

int
tier_cache_punch(const struct tier_transition *step, uint64_t offset)
{
    tier_read_cache_drop(step->file);

    struct saved_attributes saved = save_attributes(step->file, step->fd);
    int rc =
        sw_punch(step->fd, offset, sw_sub_sat(sw_round_up(step->size, SW_BLOCK_BYTES), offset));

    /* This also frees what was preallocated past the end. */
    rc = rc < 0 ? rc : sw_check(ftruncate(step->fd, (off_t)step->size));
    restore_attributes(step->file, step->fd, &saved);
    tier_space_wake(step->file->tier);
    return rc;
}

static void
on_dirty(const struct tier_transition *step)
{
    tier_revision_begin_change(step->file, step->size, step->first_byte);
}

int
tier_cache_make_dirty(struct tier_file *file, uint64_t first_byte, bool empties)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, empties ? TIER_EMPTY : TIER_MODIFY);

    /* Truncate first: a dirty file's holes read as zeros, so it must have none that we punched. */
    if (rc == 0 && !sw_is_resident(step.record.state)) {
        tier_read_cache_drop(file);
        rc = sw_check(ftruncate(step.fd, 0));
    }
    step.record = sw_record_reset(&step.record);
    step.applied = on_dirty;
    step.first_byte = first_byte;
    return rc < 0 ? rc : tier_state_apply(&step);
}

int
tier_cache_disown(struct tier_file *file)
{
    int rc = sw_is_imported(&file->record) ? -ESTALE : tier_cache_make_dirty(file, 0, false);

    if (rc == 0)
        tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    return rc;
}

int
tier_cache_discard(struct tier_file *file)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_DISCARD);

    step.record = (struct sw_record){0};
    step.applied = on_dirty;
    return rc < 0 ? rc : tier_state_apply(&step);
}

int
tier_cache_evict(struct tier_file *file)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_EVICT);
    if (rc < 0)
        return rc;

    if (step.record.state == SW_CLEAN)
        step.record.blocks =
            (uint64_t)step.status.st_blocks +
            sw_round_up(tier_file_coded_bytes(file->tier, file->base.gfid, &step.status), 512) /
                512;
    rc = tier_state_apply(&step);

    pthread_mutex_lock(&file->base.lock);
    file->generation++; /* a recall that is half done has to start again */
    pthread_mutex_unlock(&file->base.lock);
    rc = rc < 0 ? rc : tier_cache_punch(&step, 0);
    tier_changes_announce(file);
    return rc;
}

static int
store_recalled(const void *bytes, size_t length, uint64_t offset, void *context)
{
    const struct tier_transition *step = context;
    struct saved_attributes saved = save_attributes(step->file, step->fd);

    sw_set_direct(step->fd, length == SW_TRANSFER_BYTES);
    int rc = sw_write_all(step->fd, bytes, length, offset);
    restore_attributes(step->file, step->fd, &saved);
    return rc;
}

static int
fetch_next(struct tier_transition *step, struct tier_recall *recall)
{
    struct sw_overlay *backing;
    uint64_t start_ns = sw_now_ns();
    uint64_t length = sw_max(recall->step_bytes, TIER_RECALL_STEP_BYTES);
    uint64_t reserved = sw_min(length, step->size);

    /* The rest of the file may be small, or mostly holes. */
    while (!tier_space_reserve(step->file->tier, reserved)) {
        if (length == TIER_RECALL_STEP_BYTES)
            return -ENOSPC;
        reserved = length = TIER_RECALL_STEP_BYTES;
    }

    int rc = tier_backing_acquire(step->file, &backing);
    int64_t data =
        rc < 0 ? rc : sw_pfs_next_data(backing->copy.data_fd, recall->offset, step->size);
    if (data >= 0) {
        uint64_t end = sw_min(sw_round_down((uint64_t)data, SW_BLOCK_BYTES) + length, step->size);

        rc = sw_copy_export(&backing->copy, recall->offset, end, store_recalled, step);
        uint64_t spent_ns = sw_now_ns() - start_ns;
        recall->offset = end;
        recall->step_bytes = spent_ns < RECALL_STEP_NS / 2
                                 ? sw_min(2 * length, MAX_RECALL_STEP_BYTES)
                             : spent_ns > RECALL_STEP_NS ? length / 2
                                                         : length;
    }
    tier_backing_release(backing);
    tier_space_unreserve(step->file->tier, &reserved);
    return data < 0 ? (int)data : rc;
}

int
tier_cache_recall(struct tier_file *file, struct tier_recall *recall)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_RECALL);
    if (rc < 0)
        return rc;

    rc = recall->offset == 0 ? tier_cache_punch(&step, 0) : 0;
    rc = rc < 0 ? rc : fetch_next(&step, recall);
    if (rc < 0)
        (void)tier_cache_punch(&step, 0);
    if (rc < 0 || recall->offset < step.size)
        return rc;

    step.record.activation = file->tier->self.activation;
    step.record.blocks = 0;
    rc = sw_check(fsync(step.fd));
    return rc < 0 ? rc : tier_state_apply(&step);
}
