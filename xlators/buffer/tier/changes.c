#include "xlators/buffer/tier/changes.h"

#include "xlators/buffer/tier/handles.h"

#define RING_SIZE 65536

struct tier_changes {
    pthread_mutex_t ring_lock; /* also guards each file's `announced` */
    uint64_t produced;
    uint64_t consumed;
    bool overflowed;
    struct sw_gfid ring[RING_SIZE];

    pthread_rwlock_t names_lock;
    int journal_fd;
    _Atomic uint64_t next_sequence;
    _Atomic uint64_t settled_sequence;
};

int
tier_changes_start(struct tier *tier)
{
    pthread_rwlockattr_t attributes;
    uint64_t first = 0;
    uint64_t end = 0;
    struct tier_changes *changes = calloc(1, sizeof(*changes));
    if (!changes)
        return -ENOMEM;

    tier->changes = changes;
    pthread_mutex_init(&changes->ring_lock, NULL);
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&changes->names_lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);

    changes->journal_fd = sw_brick_open_directory(tier->self.brick, SW_BRICK_JOURNAL);
    if (changes->journal_fd < 0)
        return changes->journal_fd;
    int rc = sw_journal_bounds(changes->journal_fd, &first, &end);
    changes->next_sequence = end;
    tier_restore_handles(tier, changes->journal_fd, first, end);
    return rc;
}

void
tier_changes_stop(struct tier *tier)
{
    if (tier->changes)
        sw_close(&tier->changes->journal_fd);
    free(tier->changes);
}

static void
__announce(struct tier_changes *changes, struct sw_gfid gfid)
{
    if (changes->produced - changes->consumed == RING_SIZE) {
        changes->overflowed = true;
        changes->consumed = changes->produced;
    }
    changes->ring[changes->produced++ % RING_SIZE] = gfid;
}

void
tier_announce(struct tier_file *file)
{
    struct tier_changes *changes = file->tier->changes;

    pthread_mutex_lock(&changes->ring_lock);
    if (file->announced <= changes->consumed) {
        __announce(changes, file->base.gfid);
        file->announced = changes->produced;
    }
    pthread_mutex_unlock(&changes->ring_lock);
}

void
tier_announce_gfid(struct tier *tier, struct sw_gfid gfid)
{
    pthread_mutex_lock(&tier->changes->ring_lock);
    __announce(tier->changes, gfid);
    pthread_mutex_unlock(&tier->changes->ring_lock);
}

uint64_t
tier_journal_settle(struct tier *tier)
{
    struct tier_changes *changes = tier->changes;

    if (changes->settled_sequence != changes->next_sequence) {
        tier_names_own(tier);
        changes->settled_sequence = changes->next_sequence;
        tier_names_unlock(tier);
    }
    return changes->settled_sequence;
}

void
tier_changes_collect(struct tier *tier, struct sw_poll *poll)
{
    struct tier_changes *changes = tier->changes;

    poll->stats.journal_end = tier_journal_settle(tier);
    pthread_mutex_lock(&changes->ring_lock);
    poll->count = 0;
    while (poll->count < SW_POLL_FILES && changes->consumed < changes->produced)
        poll->files[poll->count++].gfid = changes->ring[changes->consumed++ % RING_SIZE];
    poll->more = changes->consumed < changes->produced;
    poll->overflowed = changes->overflowed;
    changes->overflowed = false;
    pthread_mutex_unlock(&changes->ring_lock);

    for (uint32_t i = 0; i < poll->count; i++)
        tier_describe(tier, poll->files[i].gfid, &poll->files[i]);
}

void
tier_names_share(struct tier *tier)
{
    pthread_rwlock_rdlock(&tier->changes->names_lock);
}

void
tier_names_own(struct tier *tier)
{
    pthread_rwlock_wrlock(&tier->changes->names_lock);
}

void
tier_names_unlock(struct tier *tier)
{
    pthread_rwlock_unlock(&tier->changes->names_lock);
}

uint64_t
tier_journal_end(struct tier *tier)
{
    return tier->changes->next_sequence;
}

int
tier_journal(struct tier *tier, const struct sw_entry *entry)
{
    struct sw_entry timed = *entry;

    timed.time_ns = entry->time_ns ? entry->time_ns : sw_unix_ns();
    int rc = sw_journal_put(tier->changes->journal_fd, tier->changes->next_sequence++, &timed);
    if (rc < 0)
        tier_log(tier, ERROR, "cannot journal a change to %s: %s", sw_gfid_text(entry->gfid).text,
                 strerror(-rc));
    return rc;
}

int
tier_journal_garbage(struct tier *tier, struct sw_gfid gfid, const struct sw_record *record)
{
    const uint64_t ids[] = {record->copy_id, record->spill_id};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < SW_COUNT(ids); i++) {
        if (ids[i] != 0)
            rc = tier_journal(tier, &(struct sw_entry){
                                        .kind = SW_ENTRY_GARBAGE, .gfid = gfid, .copy_id = ids[i]});
    }
    return rc;
}
