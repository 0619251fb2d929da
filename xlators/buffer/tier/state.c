#include "xlators/buffer/tier/state.h"

#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/jobs.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/read_cache.h"

#define ILLEGAL SW_STATE_COUNT

enum {
    SYNCS = 1,    /* blocks are freed or changed afterwards, so the record must be durable first */
    COMMITS = 2,  /* the record gets a complete copy, which the PFS tree is to show */
    OFFLOADS = 4, /* the brick gives up bytes, which is refused while the tier is frozen */
    RACES = 8,    /* spillwayd may ask on outdated knowledge: refuse with ECANCELED, not EINVAL */
};

/*
 *                 demote                  evict
 *    +-------+ -----------> +-------+ -----------> +------+
 *    | dirty |              | clean |              | stub |
 *    +-------+ <----------- +-------+ <----------- +------+
 *      |   ^   modify, empty,             recall    |  ^  |
 *      |   |   reactivate                   overlay |  |  |
 *      |   |                                        |  |  |
 *      |   +--- empty ---- +--------+ <-------------+  |  |
 *      |   |               | direct |                  |  |
 *      +---|-------------> +--------+ ----- seal ------+  |
 *    spill |                                              |
 *          +------------------- empty --------------------+
 *
 * The other events change the record and keep the state. Where a record is not synced, losing it is
 * harmless: the file is only demoted, checksummed or adopted again.
 */
static const struct rule {
    const char *name;
    enum sw_state to[SW_STATE_COUNT];
    unsigned flags;
} rules[TIER_EVENT_COUNT] = {
    /* clang-format off */
    /*                              from:     dirty      clean      stub       direct */
    [TIER_MODIFY]       = {"modify",       {ILLEGAL,   SW_DIRTY,  ILLEGAL,   ILLEGAL},   SYNCS},
    [TIER_EMPTY]        = {"empty",        {ILLEGAL,   SW_DIRTY,  SW_DIRTY,  SW_DIRTY},  SYNCS},
    [TIER_REACTIVATE]   = {"reactivate",   {ILLEGAL,   SW_DIRTY,  ILLEGAL,   ILLEGAL},   0},
    [TIER_DEMOTE]       = {"demote",       {SW_CLEAN,  ILLEGAL,   ILLEGAL,   ILLEGAL},   COMMITS},
    [TIER_DEMOTE_OLD]   = {"demote-old",   {SW_DIRTY,  ILLEGAL,   ILLEGAL,   SW_DIRECT}, COMMITS},
    [TIER_EVICT]        = {"evict",        {ILLEGAL,   SW_STUB,   SW_STUB,   ILLEGAL},   SYNCS | OFFLOADS | RACES},
    [TIER_RECALL]       = {"recall",       {ILLEGAL,   ILLEGAL,   SW_CLEAN,  ILLEGAL},   SYNCS | RACES},
    [TIER_REPLACE_COPY] = {"replace-copy", {ILLEGAL,   SW_CLEAN,  SW_STUB,   ILLEGAL},   SYNCS | COMMITS},
    [TIER_SPILL]        = {"spill",        {SW_DIRECT, ILLEGAL,   ILLEGAL,   ILLEGAL},   SYNCS | OFFLOADS},
    [TIER_OVERLAY]      = {"overlay",      {ILLEGAL,   ILLEGAL,   SW_DIRECT, SW_DIRECT}, SYNCS},
    [TIER_ADOPT]        = {"adopt",        {ILLEGAL,   SW_CLEAN,  SW_STUB,   ILLEGAL},   0},
    [TIER_MOVE_SPANS]   = {"move-spans",   {ILLEGAL,   ILLEGAL,   ILLEGAL,   SW_DIRECT}, SYNCS},
    [TIER_NOTE_SUMS]    = {"note-sums",    {ILLEGAL,   ILLEGAL,   ILLEGAL,   SW_DIRECT}, 0},
    [TIER_EXPOSE]       = {"expose",       {ILLEGAL,   ILLEGAL,   ILLEGAL,   SW_DIRECT}, SYNCS | COMMITS},
    [TIER_SEAL]         = {"seal",         {ILLEGAL,   ILLEGAL,   ILLEGAL,   SW_STUB},   SYNCS | COMMITS},
    [TIER_DISCARD]      = {"discard",      {ILLEGAL,   SW_DIRTY,  SW_DIRTY,  ILLEGAL},   SYNCS},
    /* clang-format on */
};

static int
check_legal(struct tier *tier, struct sw_gfid gfid, enum tier_event event, enum sw_state from)
{
    if (rules[event].to[from] != ILLEGAL)
        return 0;
    tier_log(tier, WARNING, ILLEGAL_TRANSITION, "refusing the transition %s of %s: the file is %s",
             rules[event].name, sw_gfid_text(gfid).text, sw_state_name(from));
    return rules[event].flags & RACES ? -ECANCELED : -EINVAL;
}

/* The only place that assigns a record's state. */
static int
set_state(struct tier *tier, struct sw_gfid gfid, enum tier_event event, enum sw_state from,
          struct sw_record *record)
{
    int rc = check_legal(tier, gfid, event, from);
    if (rc < 0)
        return rc;

    record->state = rules[event].to[from];
    if (sw_record_is_valid(record))
        return 0;
    tier_log(tier, ERROR, ILLEGAL_TRANSITION,
             "refusing the transition %s of %s: its record would be invalid", rules[event].name,
             sw_gfid_text(gfid).text);
    return -EINVAL;
}

int
tier_state_begin(struct tier_transition *step, struct tier_file *file, enum tier_event event)
{
    struct tier *tier = file->tier;
    bool offloads = rules[event].flags & OFFLOADS;

    /* Counted before `frozen` is read, and SW_OP_FREEZE does the reverse, so one sees the other. */
    tier->offloading += offloads;
    *step = (struct tier_transition){file, event, tier_file_open(file),
                                     .record = tier_file_record(file)};
    int rc = step->fd < 0 ? step->fd : sw_check(fstat(step->fd, &step->status));
    step->size = (uint64_t)step->status.st_size;
    rc = rc < 0 ? rc : check_legal(tier, file->base.gfid, event, step->record.state);
    return rc == 0 && offloads && tier->frozen ? -ESHUTDOWN : rc;
}

void
tier_state_end(struct tier_transition *step)
{
    step->file->tier->offloading -= (rules[step->event].flags & OFFLOADS) != 0;
    sw_close(&step->fd);
}

/* Needs the journal lock exclusively: a removal that is under way would miss the new copy. */
static int
journal_commit(const struct tier_transition *step, uint64_t old_id)
{
    struct tier_file *file = step->file;
    struct sw_journal_entry entry = {
        SW_JOURNAL_COPY,         .time_ns = step->revision_ns,    .job = step->job,
        .gfid = file->base.gfid, .copy_id = step->record.copy_id, .old_copy_id = old_id};

    pthread_mutex_lock(&file->base.lock);
    bool is_gone = file->unlinked;
    uint64_t last_ns = file->revision.info.complete_ns;
    pthread_mutex_unlock(&file->base.lock);
    if (is_gone)
        return -ECANCELED;
    if (file->striping.is_stripe) /* the PFS tree shows only the whole file */
        return old_id == entry.copy_id ? 0 : tier_journal_garbage(file->tier, entry.gfid, old_id);
    if (step->revision_ns == 0) {
        entry.time_ns = last_ns;
        entry.job = tier_jobs_of_file(file->tier, entry.gfid);
    }
    int rc = tier_journal_append(file->tier, &entry);
    return rc < 0 || old_id == entry.copy_id ? rc
                                             : tier_journal_garbage(file->tier, entry.gfid, old_id);
}

static void
put_into_effect(const struct tier_transition *step, enum sw_state from)
{
    struct tier_file *file = step->file;

    if (sw_is_resident(step->record.state) && !sw_is_resident(from))
        sw_offload_note_resident();
    pthread_mutex_lock(&file->base.lock);
    file->record = step->record;
    file->copy_failed = false;
    pthread_mutex_unlock(&file->base.lock);
    if (step->record.state != from) {
        tier_backing_drop(file);
        tier_read_cache_drop(file);
    }
    if (step->applied)
        step->applied(step);
    tier_changes_announce(file);
}

int
tier_state_apply(struct tier_transition *step)
{
    struct tier *tier = step->file->tier;
    struct sw_gfid gfid = step->file->base.gfid;
    struct sw_record old = tier_file_record(step->file);
    unsigned flags = rules[step->event].flags;
    bool drops_spill = old.spill_id != 0 && old.spill_id != sw_backing_id(&step->record);
    int rc = set_state(tier, gfid, step->event, old.state, &step->record);
    if (rc < 0)
        return rc;

    /* The replayer must not see the entries before the record that they lead it to. */
    if (flags & COMMITS)
        tier_journal_lock_exclusive(tier);
    else if (drops_spill)
        tier_journal_lock_shared(tier);
    rc = flags & COMMITS ? journal_commit(step, old.copy_id) : 0;
    if (rc == 0 && drops_spill) /* a brick that is out of inodes must still let files be emptied */
        (void)tier_journal_garbage(tier, gfid, old.spill_id);
    rc = rc < 0 ? rc : sw_record_write_fd(step->fd, &step->record);
    if (rc == 0)
        put_into_effect(step, old.state);
    if ((flags & COMMITS) || drops_spill)
        tier_journal_unlock(tier);

    /* Outside the journal lock, which would hold up every change of a name on the brick. */
    return rc == 0 && (flags & SYNCS) ? sw_check(fsync(step->fd)) : rc;
}

int
tier_state_read(struct tier *tier, struct sw_gfid gfid, struct sw_record *record)
{
    int rc = sw_record_read(sw_brick_handle(tier->self.brick, gfid).path, record);

    /* This need not be written: every later read of the record comes to the same result. */
    if (rc == 0 && record->state == SW_CLEAN && record->activation != tier->self.activation) {
        record->copy_id = sw_is_imported(record) ? 0 : record->copy_id;
        rc = set_state(tier, gfid, TIER_REACTIVATE, record->state, record);
    }
    return rc;
}

bool
tier_state_is_half_emptied(const struct sw_record *record, const struct stat *status)
{
    bool copy_is_empty = record->sum_is_inline && record->inline_sum == 0;

    /* An imported file is adopted before it is truncated. */
    return record->state == SW_STUB && status->st_size == 0 && !copy_is_empty &&
           !sw_is_imported(record);
}

int
__tier_state_load(struct tier_file *file)
{
    struct sw_gfid gfid = file->base.gfid;
    struct sw_handle handle = sw_brick_handle(file->tier->self.brick, gfid);
    struct stat status;
    int rc = tier_state_read(file->tier, gfid, &file->record);
    struct sw_record emptied = sw_record_reset(&file->record);

    if (rc == 0 && file->record.state == SW_STUB && lstat(handle.path, &status) == 0 &&
        tier_state_is_half_emptied(&file->record, &status) &&
        set_state(file->tier, gfid, TIER_EMPTY, SW_STUB, &emptied) == 0 &&
        sw_record_write(handle.path, &emptied) == 0)
        file->record = emptied;
    return rc;
}
