#include "xlators/buffer/tier/journal.h"

#include "xlators/buffer/tier/pending.h"

/* Far more than the fops of 64 I/O threads add, while one of them is held up. */
#define RECENT_ENTRIES 65536

struct tier_journal {
    pthread_rwlock_t lock;
    int fd;
    _Atomic uint64_t next_sequence;
    _Atomic uint64_t settled_sequence;
};

/*
 * storage/posix removes a handle before it removes or moves the name, and a later lookup of a name
 * that is still there puts the handle back. After a crash in between, spillwayd would take a
 * living file for a removed one, and collect its only copy.
 */
static int
restore_handle(const char *brick, const struct sw_journal_entry *entry)
{
    struct sw_handle handle = sw_brick_handle(brick, entry->gfid);
    char path[PATH_MAX];
    struct stat status;
    struct sw_gfid found;

    if (lstat(handle.path, &status) == 0 ||
        sw_format(path, sizeof(path), "%s/%s", sw_brick_handle(brick, entry->dentry.parent).path,
                  entry->dentry.name) < 0 ||
        lstat(path, &status) < 0 || sw_brick_gfid(path, &found) < 0 ||
        !sw_gfid_equal(found, entry->gfid))
        return 0;
    return S_ISDIR(status.st_mode) ? sw_brick_restore_handle(brick, entry->gfid, &entry->dentry)
                                   : sw_check(linkat(AT_FDCWD, path, AT_FDCWD, handle.path, 0));
}

/* A file whose handle stays missing is kept loaded, so that it counts as alive until a lookup. */
static void
keep_copies(struct tier *tier, struct sw_gfid gfid, int rc)
{
    struct tier_file *file = sw_file_get(tier->table, gfid);

    tier_log(tier, ERROR, HANDLE_MISSING, "cannot put back the handle of %s: %s",
             sw_gfid_text(gfid).text, strerror(-rc));
    if (file) {
        tier_file_keep_loaded(file);
        (void)tier_file_error(file);
    }
    sw_file_put(file);
}

static int
note_pending(struct tier *tier, const struct sw_journal_entry *entry, uint64_t sequence)
{
    return entry->kind == SW_JOURNAL_GARBAGE
               ? 0
               : tier_pending_add(tier->pending, entry->gfid, sequence);
}

int
tier_journal_start(struct tier *tier)
{
    pthread_rwlockattr_t attributes;
    uint64_t first = 0;
    uint64_t end = 0;
    struct tier_journal *journal = sw_allocate(tier->xlator, sw_mt_state, sizeof(*journal));
    if (!journal)
        return -ENOMEM;

    tier->journal = journal;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&journal->lock, &attributes);
    pthread_rwlockattr_destroy(&attributes);

    journal->fd = sw_brick_open_directory(tier->self.brick, SW_BRICK_JOURNAL);
    int rc = journal->fd < 0 ? journal->fd : sw_journal_bounds(journal->fd, &first, &end);
    journal->next_sequence = end;
    if (rc == 0 && !(tier->pending = tier_pending_create(tier->xlator, journal->fd)))
        return -ENOMEM;

    for (uint64_t at = first; rc == 0 && at < end; at++) {
        struct sw_journal_entry entry;
        if (sw_journal_get(journal->fd, at, &entry) < 0)
            continue;

        int restored = entry.kind == SW_JOURNAL_NAME && end - at <= RECENT_ENTRIES
                           ? restore_handle(tier->self.brick, &entry)
                           : 0;
        rc = note_pending(tier, &entry, at);
        if (restored < 0)
            keep_copies(tier, entry.gfid, restored);
    }
    return rc;
}

void
tier_journal_stop(struct tier *tier)
{
    if (tier->journal)
        sw_close(&tier->journal->fd);
    tier_pending_destroy(tier->pending);
    GF_FREE(tier->journal);
}

void
tier_journal_lock_shared(struct tier *tier)
{
    pthread_rwlock_rdlock(&tier->journal->lock);
}

void
tier_journal_lock_exclusive(struct tier *tier)
{
    pthread_rwlock_wrlock(&tier->journal->lock);
}

void
tier_journal_unlock(struct tier *tier)
{
    pthread_rwlock_unlock(&tier->journal->lock);
}

uint64_t
tier_journal_end(struct tier *tier)
{
    return tier->journal->next_sequence;
}

uint64_t
tier_journal_settle(struct tier *tier)
{
    struct tier_journal *journal = tier->journal;

    if (journal->settled_sequence != journal->next_sequence) {
        tier_journal_lock_exclusive(tier);
        journal->settled_sequence = journal->next_sequence;
        tier_journal_unlock(tier);
    }
    return journal->settled_sequence;
}

int
tier_journal_append(struct tier *tier, const struct sw_journal_entry *entry)
{
    struct sw_journal_entry timed = *entry;

    timed.time_ns = entry->time_ns ? entry->time_ns : sw_unix_ns();
    uint64_t sequence = tier->journal->next_sequence++;
    int rc = sw_journal_put(tier->journal->fd, sequence, &timed);

    rc = rc < 0 ? rc : note_pending(tier, entry, sequence);
    if (rc < 0)
        tier_log(tier, ERROR, JOURNAL_FAILED, "cannot journal a change to %s: %s",
                 sw_gfid_text(entry->gfid).text, strerror(-rc));
    return rc;
}

int
tier_journal_garbage(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id)
{
    struct sw_journal_entry entry = {SW_JOURNAL_GARBAGE, .gfid = gfid, .copy_id = copy_id};

    return copy_id == 0 || copy_id == SW_IMPORTED_COPY_ID ? 0 : tier_journal_append(tier, &entry);
}

int
tier_journal_ask_replayer(struct tier *tier, enum sw_journal_entry_kind kind, struct sw_gfid gfid,
                          uint64_t copy_id)
{
    tier_journal_lock_shared(tier);
    int rc = tier_journal_append(
        tier, &(struct sw_journal_entry){.kind = kind, .gfid = gfid, .copy_id = copy_id});
    tier_journal_unlock(tier);
    return rc;
}
