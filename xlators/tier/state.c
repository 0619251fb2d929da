#include "xlators/tier/state.h"

#include "lib/pfs/fingerprint.h"
#include "lib/pfs/visible.h"
#include "xlators/tier/backing.h"
#include "xlators/tier/changes.h"
#include "xlators/tier/jobs.h"
#include "xlators/tier/space.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#define SHIFT_STEP_BYTES (16 * SW_MIB)
#define FILL_STEP_BYTES (16 * SW_MIB)
#define MAX_LOOKAHEAD_BYTES (256 * SW_MIB)
#define CAPABILITY_XATTR "security.capability"

/* The brick's file. */
struct local {
    int fd;
    struct stat status;
    uint64_t size;
};

/* What moving its blocks disturbs. */
struct looks {
    struct timespec times[2];
    char capability[64];
    ssize_t capability_length;
};

#define AUTO_LOCAL __attribute__((cleanup(local_close))) struct local

static void
local_close(struct local *local)
{
    sw_close(&local->fd);
}

static int
local_open(struct tier_file *file, struct local *local)
{
    *local = (struct local){.fd = tier_file_open(file)};
    int rc = local->fd < 0 ? local->fd : sw_check(fstat(local->fd, &local->status));
    if (rc < 0)
        return rc;
    local->size = (uint64_t)local->status.st_size;
    return 0;
}

/* Clients' changes of attributes wait until end_moving, so the PFS must not be touched between. */
static struct looks
begin_moving(struct tier_file *file, const struct local *local)
{
    struct stat status = local->status;

    pthread_mutex_lock(&file->attributes_lock);
    (void)fstat(local->fd, &status);

    struct looks looks = {.times = {status.st_atim, status.st_mtim}};
    looks.capability_length =
        fgetxattr(local->fd, CAPABILITY_XATTR, looks.capability, sizeof(looks.capability));
    return looks;
}

static void
end_moving(struct tier_file *file, const struct local *local, const struct looks *looks)
{
    if (looks->capability_length > 0)
        (void)fsetxattr(local->fd, CAPABILITY_XATTR, looks->capability,
                        (size_t)looks->capability_length, 0);
    (void)futimens(local->fd, looks->times);
    pthread_mutex_unlock(&file->attributes_lock);
}

/* Frees the blocks from `offset` on, those set aside past the end included. */
static int
local_free(struct tier_file *file, const struct local *local, uint64_t offset)
{
    struct looks looks = begin_moving(file, local);
    int rc = sw_punch(local->fd, offset, sw_less(sw_round_up(local->size, SW_BLOCK_BYTES), offset));

    rc = rc < 0 ? rc : sw_check(ftruncate(local->fd, (off_t)local->size));
    end_moving(file, local, &looks);
    tier_space_freed(file->tier);
    return rc;
}

/* Puts the record on the disk and into effect. It is durable after the next fsync. */
static int
set_record(struct tier_file *file, const struct local *local, const struct sw_record *record)
{
    int rc = sw_record_write_fd(local->fd, record);
    if (rc < 0)
        return rc;

    struct sw_record old = tier_file_record(file);
    if (sw_is_resident(record->state) && !sw_is_resident(old.state))
        sw_veil_note_return();
    pthread_mutex_lock(&file->base.lock);
    file->record = *record;
    file->copy_failed = false;
    pthread_mutex_unlock(&file->base.lock);
    if (record->state != old.state)
        tier_backing_drop(file);
    tier_announce(file);
    return 0;
}

static int
set_record_durably(struct tier_file *file, const struct local *local,
                   const struct sw_record *record)
{
    int rc = set_record(file, local, record);

    return rc < 0 ? rc : sw_check(fsync(local->fd));
}

/* The drained file, of that size, is about to change. */
static void
begin_changing(struct tier_file *file, uint64_t size, uint64_t first_byte)
{
    pthread_mutex_lock(&file->base.lock);
    file->revision.info.copied_bytes = size;
    __tier_revision_note_change(file, first_byte);
    pthread_mutex_unlock(&file->base.lock);
}

int
tier_state_dirty(struct tier_file *file, uint64_t first_byte)
{
    struct sw_record old = tier_file_record(file);
    struct sw_record record = tier_dirty_record(&old);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    /* The size goes first: a dirty file must never have holes of our making. */
    if (rc == 0 && !sw_is_resident(old.state))
        rc = sw_check(ftruncate(local.fd, 0));
    if (rc < 0)
        return rc;

    tier_names_share(file->tier);
    (void)tier_journal_garbage(file->tier, file->base.gfid,
                               &(struct sw_record){.spill_id = old.spill_id});
    rc = set_record(file, &local, &record);
    tier_names_unlock(file->tier);
    if (rc == 0)
        begin_changing(file, local.size, first_byte);
    return rc < 0 ? rc : sw_check(fsync(local.fd));
}

int
tier_state_disown(struct tier_file *file)
{
    int rc = tier_state_dirty(file, 0);

    if (rc == 0)
        tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    return rc;
}

static int
journal_copy(struct tier_file *file, uint64_t copy_id, uint64_t job, uint64_t revision_ns)
{
    return tier_journal(file->tier,
                        &(struct sw_entry){SW_ENTRY_COPY, .time_ns = revision_ns, .job = job,
                                           .gfid = file->base.gfid, .copy_id = copy_id,
                                           .old_copy_id = tier_file_record(file).copy_id});
}

static int
journal_unused(struct tier_file *file, uint64_t copy_id)
{
    return tier_journal_garbage(file->tier, file->base.gfid,
                                &(struct sw_record){.copy_id = copy_id});
}

static void
abandon_spill(struct tier_file *file, uint64_t spill_id)
{
    tier_names_share(file->tier);
    (void)journal_unused(file, spill_id);
    tier_names_unlock(file->tier);
}

/* With no removal under way, which would miss the new copy. */
static int
replace_copy(struct tier_file *file, const struct local *local, const struct sw_record *record)
{
    struct tier *tier = file->tier;
    uint64_t old_id = tier_file_record(file).copy_id;

    tier_names_own(tier);
    pthread_mutex_lock(&file->base.lock);
    uint64_t revision_ns = file->revision.info.complete_ns;
    int rc = file->unlinked ? -ECANCELED : 0;
    pthread_mutex_unlock(&file->base.lock);
    rc = rc < 0 ? rc
                : journal_copy(file, record->copy_id, tier_job_of_file(tier, file->base.gfid),
                               revision_ns);
    if (rc == 0 && old_id != record->copy_id)
        rc = journal_unused(file, old_id);
    rc = rc < 0 ? rc : set_record(file, local, record);
    tier_names_unlock(tier);
    return rc;
}

int
tier_state_commit_prefix(struct tier_file *file, uint64_t copy_id, uint64_t size)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    record.copy_id = copy_id;
    rc = rc < 0 ? rc : replace_copy(file, &local, &record);
    if (rc == 0)
        tier_revision_note_copy(file, size, false);
    return rc == -ENOENT ? -ECANCELED : rc;
}

int
tier_state_commit_earlier(struct tier_file *file, uint64_t copy_id, uint64_t job,
                          uint64_t revision_ns)
{
    struct sw_record record = tier_file_record(file);
    uint64_t present_id = record.copy_id;
    AUTO_LOCAL local;

    tier_names_own(file->tier);
    pthread_mutex_lock(&file->base.lock);
    bool is_gone = file->unlinked;
    uint64_t present_ns = file->revision.copy_ns;
    pthread_mutex_unlock(&file->base.lock);
    bool is_latest =
        local_open(file, &local) == 0 && !is_gone && present_ns < revision_ns &&
        (record.state == SW_DIRTY || (record.spill_id != 0 && !sw_has_overlay(&record)));

    int rc = journal_copy(file, copy_id, job, revision_ns);
    rc = rc < 0 ? rc : journal_unused(file, is_latest ? present_id : copy_id);
    record.copy_id = copy_id;
    if (rc == 0 && is_latest)
        rc = set_record(file, &local, &record);
    else if (rc == 0 && !is_gone) /* the later copy may have been shown already */
        rc = journal_copy(file, present_id, job, present_ns);
    tier_names_unlock(file->tier);

    pthread_mutex_lock(&file->base.lock);
    if (rc == 0 && is_latest) {
        file->revision.copy_ns = revision_ns;
        file->revision.info.copied_ns = sw_unix_ns();
        file->revision.info.copied_bytes = 0;
    }
    pthread_mutex_unlock(&file->base.lock);
    return rc;
}

/* A direct file's backing copy, which has all its bytes, becomes its last complete copy. */
static int
commit_backing(struct tier_file *file, const struct local *local, bool has_sums)
{
    struct sw_record record = tier_file_record(file);
    struct sw_overlay *backing;
    struct stat status;
    int rc = tier_backing_acquire(file, &backing);
    if (rc < 0)
        return rc;

    rc = sw_copy_resize(&backing->copy, local->size);
    rc = rc < 0 ? rc : tier_backing_sync(backing);
    rc = rc < 0 ? rc : sw_check(fstat(backing->copy.data_fd, &status));
    tier_backing_release(backing);
    if (rc < 0)
        return rc;

    record.copy_id = sw_backing_id(&record);
    record.spill_id = 0;
    if (has_sums) /* otherwise it stays direct until a worker has made them */
        record = (struct sw_record){SW_STUB, record.released, .copy_id = record.copy_id,
                                    .blocks = (uint64_t)status.st_blocks};
    rc = replace_copy(file, local, &record);
    if (rc == 0)
        tier_revision_note_copy(file, local->size, has_sums);
    rc = rc < 0 ? rc : sw_check(fsync(local->fd));
    return rc < 0 ? rc : local_free(file, local, 0);
}

/* An overlay that was only appended to has been added to its base, and is of no more use. */
static int
commit_base(struct tier_file *file, const struct local *local)
{
    struct sw_record old = tier_file_record(file);
    int rc = replace_copy(
        file, local,
        &(struct sw_record){SW_STUB, old.released, .copy_id = old.copy_id, .blocks = old.blocks});
    if (rc < 0)
        return rc;

    tier_revision_note_copy(file, local->size, true);
    abandon_spill(file, old.spill_id);
    return sw_check(fsync(local->fd));
}

static bool
has_writers(struct tier_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    bool any = file->writers > 0;
    pthread_mutex_unlock(&file->base.lock);
    return any;
}

int
tier_state_commit(struct tier_file *file, uint64_t copy_id, uint32_t inline_sum)
{
    struct sw_record old = tier_file_record(file);
    struct sw_record record = {.released = old.released, .copy_id = copy_id};
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0)
        return rc == -ENOENT ? -ECANCELED : rc;
    if (sw_has_overlay(&old))
        return copy_id == old.copy_id ? commit_base(file, &local) : -EINVAL;
    if (old.state == SW_DIRECT && copy_id == sw_backing_id(&old))
        return commit_backing(file, &local, true);
    if ((old.state != SW_DIRTY && old.state != SW_STUB) || copy_id == 0)
        return -EINVAL;

    record.sum_is_inline = local.size <= SW_BLOCK_BYTES;
    record.inline_sum = inline_sum;
    if (old.state == SW_STUB) {
        record.state = SW_STUB;
        record.blocks = old.blocks;
        tier_backing_drop(file);
        rc = replace_copy(file, &local, &record);
        return rc < 0 ? rc : sw_check(fsync(local.fd));
    }

    /* XFS may have kept what it set aside while the file grew. */
    if ((uint64_t)local.status.st_blocks * 512 > local.size + SW_MIB && !has_writers(file))
        (void)local_free(file, &local, sw_round_up(local.size, SW_BLOCK_BYTES));

    /* No sync: were this record lost, the file would only be demoted again. */
    record.state = SW_CLEAN;
    record.epoch = file->tier->self.epoch;
    rc = replace_copy(file, &local, &record);
    if (rc == 0)
        tier_revision_note_copy(file, local.size, true);
    return rc;
}

/* Brackets a change after which the file is not resident. See SW_OP_FREEZE. */
static int
begin_leaving(struct tier *tier)
{
    tier->leaving++;
    return tier->frozen ? -ESHUTDOWN : 0;
}

int
tier_state_evict(struct tier_file *file)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0 || !sw_is_drained(record.state))
        return rc < 0 ? rc : -ECANCELED;
    if (record.state == SW_CLEAN)
        record.blocks =
            (uint64_t)local.status.st_blocks +
            sw_round_up(tier_coded_bytes(file->tier, file->base.gfid, &local.status), 512) / 512;
    record.state = SW_STUB;
    rc = begin_leaving(file->tier);
    rc = rc < 0 ? rc : set_record_durably(file, &local, &record);
    file->tier->leaving--;

    pthread_mutex_lock(&file->base.lock);
    file->generation++; /* a recall that is half done has to start again */
    pthread_mutex_unlock(&file->base.lock);
    rc = rc < 0 ? rc : local_free(file, &local, 0);
    tier_announce(file);
    return rc;
}

int
tier_state_adopt(struct tier_file *file, uint64_t copy_id, uint64_t blocks)
{
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0 || copy_id == 0)
        return rc < 0 ? rc : -EINVAL;
    if (!sw_is_resident(tier_file_record(file).state) ||
        sw_next_data(local.fd, 0, local.size) != (int64_t)local.size ||
        tier_coded_bytes(file->tier, file->base.gfid, &local.status) > 0)
        return -ECANCELED;
    rc = begin_leaving(file->tier);
    rc = rc < 0 ? rc
                : replace_copy(file, &local,
                               &(struct sw_record){SW_DIRECT, .copy_id = copy_id, .blocks = blocks,
                                                   .unsynced = {0, SW_SPAN_END}});
    file->tier->leaving--;
    if (rc == 0) {
        begin_changing(file, 0, 0); /* its checksums are yet to be made */
        tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    }
    return rc < 0 ? rc : sw_check(fsync(local.fd));
}

int
tier_state_follow(struct tier_file *file, uint64_t copy_id, uint64_t size)
{
    struct sw_record old = tier_file_record(file);
    struct sw_record record = {SW_STUB, old.released, .sum_is_inline = size == 0,
                               .copy_id = copy_id, .blocks = sw_round_up(size, 512) / 512};
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0 || old.state != SW_STUB || copy_id == 0)
        return rc < 0 ? rc : -EINVAL;
    /* After a crash in between, the old copy still looks edited, and this is done again. */
    local.size = size;
    rc = local_free(file, &local, 0);
    rc = rc < 0 ? rc : replace_copy(file, &local, &record);
    tier_backing_drop(file);
    return rc < 0 ? rc : sw_check(fsync(local.fd));
}

/* By way of memory, so that the wait for the PFS is over before the brick's file is touched. */
static int
fetch_range(struct tier_file *file, const struct local *local, const struct sw_copy *copy,
            uint64_t from, uint64_t to)
{
    SW_AUTO_FD memory_fd = sw_check(memfd_create("spillway-recall", MFD_CLOEXEC));
    int rc = memory_fd < 0 ? memory_fd : sw_copy_export(copy, memory_fd, from, to);
    if (rc < 0)
        return rc;

    struct looks looks = begin_moving(file, local);
    rc = sw_copy_export(&(struct sw_copy){.data_fd = memory_fd, .checked = false}, local->fd, from,
                        to);
    end_moving(file, local, &looks);
    return rc;
}

static int
fetch_step(struct tier_file *file, const struct local *local, uint64_t *offset)
{
    struct sw_overlay *backing;
    uint64_t reserved = sw_min(TIER_RECALL_STEP_BYTES, local->size);
    if (!tier_space_reserve(file->tier, reserved))
        return -ENOSPC;

    int rc = tier_backing_acquire(file, &backing);
    int64_t data = rc < 0 ? rc : sw_next_data(backing->copy.data_fd, *offset, local->size);
    if (data >= 0) {
        uint64_t end = sw_min(
            sw_round_down((uint64_t)data, SW_BLOCK_BYTES) + TIER_RECALL_STEP_BYTES, local->size);
        rc = fetch_range(file, local, &backing->copy, *offset, end);
        *offset = end;
    }
    tier_backing_release(backing);
    tier_space_return(file->tier, &reserved);
    return data < 0 ? (int)data : rc;
}

int
tier_state_recall(struct tier_file *file, uint64_t *offset)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0 || record.state != SW_STUB)
        return rc < 0 ? rc : -ECANCELED;
    rc = *offset == 0 ? local_free(file, &local, 0) : 0;
    rc = rc < 0 ? rc : fetch_step(file, &local, offset);
    if (rc < 0)
        (void)local_free(file, &local, 0);
    if (rc < 0 || *offset < local.size)
        return rc;

    record.state = SW_CLEAN;
    record.epoch = file->tier->self.epoch;
    record.blocks = 0;
    rc = sw_check(fsync(local.fd));
    return rc < 0 ? rc : set_record_durably(file, &local, &record);
}

/* Where the last data below `limit` ends. */
static int64_t
end_of_data(int fd, uint64_t limit)
{
    uint64_t low = 0; /* all data ends in [low, high] */
    uint64_t high = limit;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        int64_t data = sw_next_data(fd, middle, limit);
        if (data < 0)
            return data;
        if ((uint64_t)data == limit)
            high = middle;
        else
            low = (uint64_t)data + 1;
    }
    return (int64_t)low;
}

static int
create_spill(struct tier_file *file, const struct local *local, const struct sw_record *record,
             uint64_t incoming_bytes)
{
    struct statvfs fs;
    struct sw_copy copy;
    int rc = sw_copy_create(&copy, &file->tier->pfs, file->base.gfid, record->spill_id, true, 0);
    if (rc < 0)
        return rc;

    /* A file that stays dirty can go on as soon as either tier has room. */
    if (fstatvfs(copy.data_fd, &fs) == 0 &&
        (uint64_t)fs.f_bavail * fs.f_frsize < incoming_bytes + SW_MIB)
        rc = -ENOSPC;
    rc = rc < 0 ? rc : sw_check(fchown(copy.data_fd, local->status.st_uid, local->status.st_gid));
    rc = rc < 0 ? rc : sw_copy_resize(&copy, sw_max(local->size, record->local_bytes));
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    sw_copy_close(&copy);
    return rc;
}

static void
set_spilling_id(struct tier_file *file, uint64_t id)
{
    pthread_mutex_lock(&file->base.lock);
    file->spilling_id = id;
    pthread_mutex_unlock(&file->base.lock);
}

/*
 * The base's last block is changed if the file's new bytes are appended to the base. So the overlay
 * starts with that block, unless it cannot be read. Returns 1 if it does.
 */
static int
create_overlay(struct tier_file *file, const struct sw_record *record, struct sw_span doubted)
{
    const struct sw_pfs *pfs = &file->tier->pfs;
    uint64_t size = record->inherited.to;
    struct sw_overlay overlay;
    struct sw_copy copy;
    int rc = sw_overlay_create_map(pfs, file->base.gfid, record, doubted);

    rc = rc < 0 ? rc : sw_copy_open(&copy, pfs, file->base.gfid, record, true);
    rc = rc < 0 ? rc : sw_overlay_open(&overlay, copy, pfs, file->base.gfid, record);
    if (rc < 0)
        return rc;
    rc = sw_overlay_fill(&overlay, &overlay.base, (struct sw_span){size - 1, size});
    rc = rc < 0 ? rc : sw_overlay_sync(&overlay);
    sw_overlay_close(&overlay);
    return rc == -EBADMSG ? 0 : rc < 0 ? rc : 1;
}

/* Makes the file direct in a new spill copy. Returns what create_overlay does. */
static int
begin_spill(struct tier_file *file, const struct local *local, struct sw_record record,
            uint64_t incoming_bytes)
{
    struct tier *tier = file->tier;
    struct sw_span doubted = record.unsynced;
    bool leaves = sw_is_resident(record.state);

    record.state = SW_DIRECT;
    record.session = tier->session;
    record.unsynced = (struct sw_span){0};
    record.sum_is_inline = false;
    record.spill_id = sw_random_id();
    set_spilling_id(file, record.spill_id);
    int rc = leaves ? begin_leaving(tier) : 0;
    rc = rc < 0 ? rc : create_spill(file, local, &record, incoming_bytes);
    int created = rc == 0 && sw_has_overlay(&record) ? create_overlay(file, &record, doubted) : rc;
    rc = created < 0 ? created : set_record_durably(file, local, &record);
    tier->leaving -= leaves;
    set_spilling_id(file, 0);

    if (rc == 0) {
        tier_backing_drop(file);
        rc = local_free(file, local, record.local_bytes);
    } else if (rc != -ENOMEDIUM && rc != -EROFS && rc != -ESHUTDOWN) { /* or nothing was made */
        abandon_spill(file, record.spill_id);
    }
    return rc < 0 ? rc : created;
}

int
tier_state_spill(struct tier_file *file, uint64_t incoming_bytes)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);
    int64_t end = rc < 0 ? rc : end_of_data(local.fd, local.size);
    if (end < 0)
        return (int)end;

    record.local_bytes = sw_round_up((uint64_t)end, SW_BLOCK_BYTES);
    return begin_spill(file, &local, record, incoming_bytes);
}

/* Gives it its hidden link and a checksum file. -ESTALE if someone else has changed it. */
static int
prepare_base(struct tier_file *file, const struct sw_record *record)
{
    struct tier *tier = file->tier;
    struct sw_copy copy;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tier->self.brick, file->base.gfid);
    int rc = lock_fd < 0
                 ? lock_fd
                 : sw_stub_open(&copy, &tier->pfs, tier->self.brick, file->base.gfid, record, true);
    if (rc < 0)
        return rc;

    rc = sw_copy_was_edited(&tier->pfs, file->base.gfid, record->copy_id, copy.data_fd);
    sw_copy_close(&copy);
    return rc > 0 ? -ESTALE : rc;
}

int
tier_state_overlay(struct tier_file *file)
{
    struct sw_record record = tier_file_record(file);
    bool is_stub = record.state == SW_STUB;
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    rc = rc < 0 || !is_stub ? rc : prepare_base(file, &record);
    record.inherited = (struct sw_span){0, local.size};
    rc = rc < 0 ? rc : begin_spill(file, &local, record, 0);
    if (rc >= 0)
        begin_changing(file, is_stub && rc == 1 ? local.size : 0, TIER_APPENDS);
    return rc < 0 ? rc : 0;
}

/* The overlay must have been synced, so that no block of it is ever repaired from less. */
static int
set_inherited(struct tier_file *file, struct sw_overlay *backing, struct sw_span span)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    record.inherited = span.from < span.to ? span : (struct sw_span){0};
    rc = rc < 0 ? rc : set_record_durably(file, &local, &record);
    backing->inherited = tier_file_record(file).inherited;
    if (rc == 0 && !sw_has_overlay(&record))
        sw_overlay_remove_map(&file->tier->pfs, file->base.gfid, record.spill_id);
    return rc;
}

int
tier_state_limit_inherited(struct tier_file *file, struct sw_overlay *backing, uint64_t size)
{
    struct sw_span span = backing->inherited;
    /* Cutting the copy changes its last block, which may be an inherited one that has grown. */
    bool cuts = span.to > size || (span.to > 0 && size < backing->copy.size);
    int rc = cuts ? tier_backing_sync(backing) : 0;

    return rc < 0 || span.to <= size
               ? rc
               : set_inherited(file, backing, (struct sw_span){span.from, size});
}

int
tier_state_fill(struct tier_file *file, struct sw_overlay *backing, const struct sw_copy *source)
{
    struct sw_span span = backing->inherited;
    struct sw_span step;
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc == 0 && local.size < span.to) /* a crash has cut a truncation short */
        return tier_state_limit_inherited(file, backing, local.size);
    rc = rc < 0 ? rc : sw_overlay_next_fill(backing, FILL_STEP_BYTES, &step);
    rc = rc < 0 ? rc : tier_state_intend(file, step.from, step.to);
    rc = rc < 0 ? rc : sw_overlay_fill(backing, source, step);
    rc = rc < 0 ? rc : tier_state_sync_copy(file, backing);
    return rc < 0 ? rc : set_inherited(file, backing, (struct sw_span){step.to, span.to});
}

int
tier_state_shift(struct tier_file *file, struct sw_overlay *backing)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);
    if (rc < 0)
        return rc;

    /* A worker writes below local_bytes while it has this lock, even if the brick restarts. */
    if (flock(local.fd, LOCK_EX | LOCK_NB) < 0)
        return -EBUSY;
    int64_t end = end_of_data(local.fd, record.local_bytes);
    if (end < 0)
        return (int)end;
    uint64_t to = sw_round_up((uint64_t)end, SW_BLOCK_BYTES);
    uint64_t from = sw_less(to, SHIFT_STEP_BYTES);

    rc = sw_copy_zero(&backing->copy, from, record.local_bytes - from);
    rc = rc < 0 ? rc : sw_copy_import(&backing->copy, local.fd, from, to, NULL, NULL);
    rc = rc < 0 ? rc : tier_backing_sync(backing);
    record.local_bytes = from;
    rc = rc < 0 ? rc : set_record_durably(file, &local, &record);
    return rc < 0 ? rc : local_free(file, &local, from);
}

int
tier_state_expose_step(struct tier_file *file)
{
    struct sw_record record = tier_file_record(file);
    bool has_sums =
        record.session == file->tier->session || record.unsynced.from == record.unsynced.to;
    struct sw_overlay *backing;
    AUTO_LOCAL local = {.fd = -1};
    int rc;

    if (sw_has_overlay(&record) || record.local_bytes > 0) {
        rc = tier_backing_acquire(file, &backing);
        if (rc == 0)
            rc = record.local_bytes > 0 ? tier_state_shift(file, backing)
                                        : tier_state_fill(file, backing, &backing->base);
        tier_backing_release(backing);
        return rc < 0 ? rc : 1;
    }
    tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    pthread_mutex_lock(&file->base.lock);
    file->revision.next_ns = 0;
    pthread_mutex_unlock(&file->base.lock);
    rc = local_open(file, &local);
    return rc < 0 ? rc : commit_backing(file, &local, has_sums);
}

int
tier_state_intend(struct tier_file *file, uint64_t from, uint64_t to)
{
    struct sw_record record = tier_file_record(file);
    struct sw_span *span = &record.unsynced;
    AUTO_LOCAL local = {.fd = -1};

    from = sw_round_down(from, SW_BLOCK_BYTES);
    to = sw_round_up(to, SW_BLOCK_BYTES);
    if (from >= to || (from >= span->from && to <= span->to))
        return 0;

    /* Each widening costs a sync, so the span at least doubles. */
    uint64_t lookahead = sw_min(span->to - span->from, MAX_LOOKAHEAD_BYTES);
    if (lookahead == 0)
        *span = (struct sw_span){from, to};
    if (from < span->from)
        span->from = sw_less(from, lookahead);
    if (to > span->to)
        span->to = sw_min(to + lookahead, SW_SPAN_END);
    int rc = local_open(file, &local);
    return rc < 0 ? rc : set_record_durably(file, &local, &record);
}

int
tier_state_sync_copy(struct tier_file *file, struct sw_overlay *backing)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local = {.fd = -1};
    int rc = tier_backing_sync(backing);

    if (rc == 0 && record.state == SW_DIRECT && record.session == file->tier->session &&
        record.unsynced.from < record.unsynced.to && local_open(file, &local) == 0) {
        record.unsynced = (struct sw_span){0};
        (void)set_record(file, &local, &record);
    }
    return rc;
}

void
tier_state_distrust(struct tier_file *file, struct sw_overlay *backing)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;

    if (sw_has_overlay(&record)) /* or the change could pass for the work of a crash */
        (void)tier_backing_sync(backing);
    backing->copy.doubted = record.unsynced;
    record.session = 0;
    /* No sync: after a restart no unsynced span is trusted. */
    if (local_open(file, &local) == 0 && set_record(file, &local, &record) == 0)
        return;
    tier_file_keep_loaded(file);
    pthread_mutex_lock(&file->base.lock);
    file->record.session = 0;
    pthread_mutex_unlock(&file->base.lock);
}

int
tier_state_release(struct tier_file *file, bool released)
{
    struct sw_record record = tier_file_record(file);
    AUTO_LOCAL local;
    int rc = local_open(file, &local);

    if (rc < 0 || record.released == released)
        return rc;
    if (released && !sw_is_drained(record.state))
        return -ECANCELED;
    record.released = released;
    return set_record(file, &local, &record);
}
