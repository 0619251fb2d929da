#include "xlators/buffer/tier/direct.h"

#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/visible_file.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/journal.h"

#include <sys/file.h>

#define BOUNDARY_STEP_BYTES (16 * SW_MIB)
#define FILL_STEP_BYTES (16 * SW_MIB)
#define MAX_LOOKAHEAD_BYTES (256 * SW_MIB)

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
create_spill_copy(const struct tier_transition *step, uint64_t incoming_bytes)
{
    struct tier *tier = step->file->tier;
    const struct sw_new_file file = {tier->self.brick,
                                     step->file->base.gfid,
                                     step->status.st_uid,
                                     step->status.st_gid,
                                     {tier->pfs_bytes_per_stripe, tier->pfs_max_stripes},
                                     SW_GROWING};
    struct statvfs fs;
    struct sw_copy copy;
    int rc = sw_copy_create(&copy, &tier->pfs, &file, step->record.spill_id, true);
    if (rc < 0)
        return rc;

    /* Do not spill into a full PFS: a dirty file can go on as soon as either tier has space. */
    if (fstatvfs(copy.data_fd, &fs) == 0 &&
        (uint64_t)fs.f_bavail * fs.f_frsize < incoming_bytes + SW_MIB)
        rc = -ENOSPC;
    rc = rc < 0 ? rc : sw_copy_resize(&copy, sw_max(step->size, step->record.local_bytes));
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    sw_copy_close(&copy);
    return rc < 0 ? rc : sw_copy_sync_name(&tier->pfs, file.gfid);
}

/*
 * The base's last block is changed if the file's new bytes are appended to the base. So the overlay
 * starts with that block, unless it cannot be read. Returns 1 if it does.
 */
static int
create_overlay(struct tier_file *file, const struct sw_record *record, struct sw_span unverified)
{
    const struct sw_pfs *pfs = &file->tier->pfs;
    uint64_t size = record->inherited.to;
    struct sw_overlay overlay;
    struct sw_copy copy;
    int rc = sw_overlay_create_map(pfs, file->base.gfid, record, unverified);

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
begin_spill(struct tier_transition *step, uint64_t incoming_bytes)
{
    struct tier_file *file = step->file;
    struct sw_record *record = &step->record;
    struct sw_span unverified = record->unsynced;

    record->session = file->tier->session;
    record->unsynced = (struct sw_span){0};
    record->sum_is_inline = false;
    record->spill_id = sw_random_id();
    tier_file_reserve_copy(file, record->spill_id);
    int rc = create_spill_copy(step, incoming_bytes);
    int created = rc == 0 && sw_has_overlay(record) ? create_overlay(file, record, unverified) : rc;
    rc = created < 0 ? created : tier_state_apply(step);
    tier_file_reserve_copy(file, 0);

    if (rc == 0) {
        tier_backing_drop(file);
        rc = tier_cache_punch(step, record->local_bytes);
    } else if (rc != -ENOMEDIUM && rc != -EROFS) { /* with those, no copy was created */
        tier_journal_lock_shared(file->tier);
        (void)tier_journal_garbage(file->tier, file->base.gfid, record->spill_id);
        tier_journal_unlock(file->tier);
    }
    return rc < 0 ? rc : created;
}

int
tier_direct_spill(struct tier_file *file, uint64_t incoming_bytes)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_SPILL);
    int64_t end = rc < 0 ? rc : end_of_data(step.fd, step.size);
    if (end < 0)
        return (int)end;

    step.record.local_bytes = sw_round_up((uint64_t)end, SW_BLOCK_BYTES);
    return begin_spill(&step, incoming_bytes);
}

/* Closes a stub's copy. -ESTALE if someone has edited it. */
static int
close_and_check(const struct tier_file *file, const struct sw_record *record, struct sw_copy *copy)
{
    int rc = sw_fingerprint_was_edited(&file->tier->pfs, file->base.gfid, record->copy_id,
                                       copy->data_fd);

    sw_copy_close(copy);
    return rc > 0 ? -ESTALE : rc;
}

/* The base of an overlay is known by the record's stamp alone. */
static int
prepare_adopted_base(struct tier_file *file, struct sw_record *record)
{
    struct tier *tier = file->tier;
    struct sw_copy copy;
    int rc = sw_stub_open(&copy, &tier->pfs, tier->self.brick, file->base.gfid, record, false);
    if (rc < 0)
        return rc;

    rc = sw_copy_check_stamp(&copy);
    record->stamp = copy.stamp;
    sw_copy_close(&copy);
    return rc;
}

/* Gives a stub's copy its hidden link and a checksum file. -ESTALE if someone has edited it. */
static int
prepare_base(struct tier_file *file, struct sw_record *record)
{
    struct tier *tier = file->tier;
    struct sw_copy copy;

    if (record->copy_id == SW_ADOPTED_COPY_ID)
        return prepare_adopted_base(file, record);

    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tier->self.brick, file->base.gfid);
    int rc = lock_fd < 0
                 ? lock_fd
                 : sw_stub_open(&copy, &tier->pfs, tier->self.brick, file->base.gfid, record, true);
    return rc < 0 ? rc : close_and_check(file, record, &copy);
}

int
tier_direct_overlay(struct tier_file *file)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_OVERLAY);
    bool is_stub = step.record.state == SW_STUB;

    rc = rc < 0 || !is_stub ? rc : prepare_base(file, &step.record);
    step.record.inherited = (struct sw_span){0, step.size};
    rc = rc < 0 ? rc : begin_spill(&step, 0);
    if (rc >= 0)
        tier_revision_begin_change(file, is_stub && rc == 1 ? step.size : 0, TIER_APPENDS);
    return rc < 0 ? rc : 0;
}

/* The overlay must have been synced: outside the span, a crash can no longer use the base. */
static int
set_inherited(struct tier_file *file, struct sw_overlay *backing, struct sw_span span)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_MOVE_SPANS);

    step.record.inherited = span.from < span.to ? span : (struct sw_span){0};
    rc = rc < 0 ? rc : tier_state_apply(&step);
    backing->inherited = tier_file_record(file).inherited;
    if (rc == 0 && !sw_has_overlay(&step.record))
        sw_overlay_remove_map(&file->tier->pfs, file->base.gfid, step.record.spill_id);
    return rc;
}

int
tier_direct_limit_inherited(struct tier_file *file, struct sw_overlay *backing, uint64_t size)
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
tier_direct_fill(struct tier_file *file, struct sw_overlay *backing, const struct sw_copy *source)
{
    struct sw_span span = backing->inherited;
    struct sw_span next;
    int64_t size = tier_file_size(file);
    if (size < 0)
        return (int)size;

    if ((uint64_t)size < span.to) /* a crash has interrupted a truncation */
        return tier_direct_limit_inherited(file, backing, (uint64_t)size);
    int rc = sw_overlay_next_fill(backing, FILL_STEP_BYTES, &next);
    rc = rc < 0 ? rc : tier_direct_mark_unsynced(file, next.from, next.to);
    rc = rc < 0 ? rc : sw_overlay_fill(backing, source, next);
    rc = rc < 0 ? rc : tier_direct_sync(file, backing);
    return rc < 0 ? rc : set_inherited(file, backing, (struct sw_span){next.to, span.to});
}

int
tier_direct_lower_boundary(struct tier_file *file, struct sw_overlay *backing)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_MOVE_SPANS);
    if (rc < 0)
        return rc;

    /* A mover writes the copy below the boundary while it has this lock, across brick restarts. */
    if (flock(step.fd, LOCK_EX | LOCK_NB) < 0)
        return -EBUSY;
    int64_t end = end_of_data(step.fd, step.record.local_bytes);
    if (end < 0)
        return (int)end;
    uint64_t to = sw_round_up((uint64_t)end, SW_BLOCK_BYTES);
    uint64_t from = sw_sub_sat(to, BOUNDARY_STEP_BYTES);

    rc = sw_copy_zero(&backing->copy, from, step.record.local_bytes - from);
    rc = rc < 0 ? rc : sw_copy_import(&backing->copy, step.fd, from, to, NULL, NULL);
    rc = rc < 0 ? rc : tier_backing_sync(backing);
    step.record.local_bytes = from;
    rc = rc < 0 ? rc : tier_state_apply(&step);
    return rc < 0 ? rc : tier_cache_punch(&step, from);
}

int
tier_direct_mark_unsynced(struct tier_file *file, uint64_t from, uint64_t to)
{
    struct sw_span span = tier_file_record(file).unsynced;

    from = sw_round_down(from, SW_BLOCK_BYTES);
    to = sw_round_up(to, SW_BLOCK_BYTES);
    if (from >= to || (from >= span.from && to <= span.to))
        return 0;

    /* Each widening costs a sync, so the span at least doubles. */
    uint64_t lookahead = sw_min(span.to - span.from, MAX_LOOKAHEAD_BYTES);
    if (lookahead == 0)
        span = (struct sw_span){from, to};
    if (from < span.from)
        span.from = sw_sub_sat(from, lookahead);
    if (to > span.to)
        span.to = sw_min(to + lookahead, SW_SPAN_END);

    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_MOVE_SPANS);
    step.record.unsynced = span;
    return rc < 0 ? rc : tier_state_apply(&step);
}

/* Not synced: after a restart, the checksums in an unsynced span are never trusted. */
static int
note_sums(struct tier_file *file, uint32_t session, struct sw_span unsynced)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_NOTE_SUMS);

    step.record.session = session;
    step.record.unsynced = unsynced;
    return rc < 0 ? rc : tier_state_apply(&step);
}

int
tier_direct_sync(struct tier_file *file, struct sw_overlay *backing)
{
    struct sw_record record = tier_file_record(file);
    int rc = tier_backing_sync(backing);

    if (rc == 0 && record.state == SW_DIRECT && record.session == file->tier->session &&
        record.unsynced.from < record.unsynced.to)
        (void)note_sums(file, record.session, (struct sw_span){0});
    return rc;
}

void
tier_direct_distrust_sums(struct tier_file *file, struct sw_overlay *backing)
{
    struct sw_record record = tier_file_record(file);

    if (sw_has_overlay(&record)) /* or the failed change could be taken for damage from a crash */
        (void)tier_backing_sync(backing);
    backing->copy.unverified = record.unsynced;
    if (note_sums(file, 0, record.unsynced) == 0)
        return;
    /* The doubt could not be stored, so it must stay in memory for the rest of this session. */
    tier_file_keep_loaded(file);
    SW_LOCK_SCOPE(&file->base.lock);
    file->record.session = 0;
}
