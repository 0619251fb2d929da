#include "xlators/buffer/tier/pending.h"

#include "lib/common/hex.h"

#define BUCKETS 65536
#define PRUNED_ENTRIES 8192 /* at a time */
#define PRUNED_IN_VAIN 64   /* entries that are still there, after which it stops */

struct entry {
    struct entry *next;
    struct sw_gfid gfid;
    uint64_t sequence;
};

struct tier_pending {
    xlator_t *xlator;
    int journal_fd;
    pthread_mutex_t lock;
    uint64_t count;
    size_t next_pruned;
    struct entry *buckets[BUCKETS];
};

struct tier_pending *
tier_pending_create(xlator_t *this, int journal_fd)
{
    struct tier_pending *pending = sw_allocate(this, sw_mt_state, sizeof(*pending));

    if (pending) {
        pending->xlator = this;
        pending->journal_fd = journal_fd;
        pthread_mutex_init(&pending->lock, NULL);
    }
    return pending;
}

static void
__remove(struct tier_pending *pending, struct entry **link)
{
    struct entry *entry = *link;

    *link = entry->next;
    pending->count--;
    GF_FREE(entry);
}

void
tier_pending_destroy(struct tier_pending *pending)
{
    for (size_t i = 0; pending && i < BUCKETS; i++) {
        while (pending->buckets[i])
            __remove(pending, &pending->buckets[i]);
    }
    GF_FREE(pending);
}

int
tier_pending_add(struct tier_pending *pending, struct sw_gfid gfid, uint64_t sequence)
{
    struct entry **bucket = &pending->buckets[sw_gfid_hash(gfid) % BUCKETS];
    struct entry *entry = sw_allocate(pending->xlator, sw_mt_call, sizeof(*entry));
    if (!entry)
        return -ENOMEM;

    SW_LOCK_SCOPE(&pending->lock);
    *entry = (struct entry){*bucket, gfid, sequence};
    *bucket = entry;
    pending->count++;
    return 0;
}

/* The replayer removes an entry only after it has synced the PFS tree. */
static bool
is_replayed(const struct tier_pending *pending, const struct entry *entry)
{
    struct stat status;

    return sw_check(fstatat(pending->journal_fd, sw_id_text(entry->sequence).text, &status,
                            AT_SYMLINK_NOFOLLOW)) == -ENOENT;
}

bool
tier_pending_has(struct tier_pending *pending, struct sw_gfid gfid)
{
    SW_LOCK_SCOPE(&pending->lock);
    for (struct entry **link = &pending->buckets[sw_gfid_hash(gfid) % BUCKETS]; *link;) {
        if (!sw_gfid_equal((*link)->gfid, gfid))
            link = &(*link)->next;
        else if (is_replayed(pending, *link))
            __remove(pending, link);
        else
            return true;
    }
    return false;
}

void
tier_pending_prune(struct tier_pending *pending)
{
    unsigned pruned = 0;
    unsigned kept = 0;

    for (size_t i = 0; i < BUCKETS && pruned < PRUNED_ENTRIES && kept < PRUNED_IN_VAIN + pruned;
         i++) {
        SW_LOCK_SCOPE(&pending->lock);
        if (pending->count == 0)
            return;
        for (struct entry **link = &pending->buckets[pending->next_pruned++ % BUCKETS]; *link;) {
            if (is_replayed(pending, *link)) {
                __remove(pending, link);
                pruned++;
            } else {
                link = &(*link)->next;
                kept++;
            }
        }
    }
}
