#include "xlators/buffer/tier/changes.h"

#define RING_SIZE 65536

struct tier_changes {
    pthread_mutex_t lock; /* also guards each file's `announced` */
    uint64_t produced;
    uint64_t consumed;
    bool overflowed;
    struct sw_gfid ring[RING_SIZE];
};

struct tier_changes *
tier_changes_create(xlator_t *this)
{
    struct tier_changes *changes = sw_allocate(this, sw_mt_state, sizeof(*changes));

    if (changes)
        pthread_mutex_init(&changes->lock, NULL);
    return changes;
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
tier_changes_announce(struct tier_file *file)
{
    struct tier_changes *changes = file->tier->changes;

    SW_LOCK_SCOPE(&changes->lock);
    if (file->announced <= changes->consumed) {
        __announce(changes, file->base.gfid);
        file->announced = changes->produced;
    }
}

void
tier_changes_announce_gfid(struct tier *tier, struct sw_gfid gfid)
{
    SW_LOCK_SCOPE(&tier->changes->lock);
    __announce(tier->changes, gfid);
}

void
tier_changes_collect(struct tier *tier, struct sw_poll *poll)
{
    struct tier_changes *changes = tier->changes;

    pthread_mutex_lock(&changes->lock);
    poll->count = 0;
    while (poll->count < SW_POLL_FILES && changes->consumed < changes->produced)
        poll->files[poll->count++].gfid = changes->ring[changes->consumed++ % RING_SIZE];
    poll->more = changes->consumed < changes->produced;
    poll->overflowed = changes->overflowed;
    changes->overflowed = false;
    pthread_mutex_unlock(&changes->lock);

    for (uint32_t i = 0; i < poll->count; i++)
        tier_file_describe(tier, poll->files[i].gfid, &poll->files[i]);
}
