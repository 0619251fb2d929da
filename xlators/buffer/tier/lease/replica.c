#include "xlators/buffer/tier/lease/replica.h"

#include "xlators/buffer/tier/lease/call.h"

#define ABANDONED_NS (60 * SW_SECOND_NS) /* longer than a holder waits for another replica */
#define COUNT_KEY "\nreplica_count="

/* It keeps a coded file's bytes on other bricks, and its own account of the replicas. */
static bool
has_resilience(const xlator_t *xlator)
{
    for (; xlator->children; xlator = xlator->children->xlator) {
        if (strstr(xlator->type, "resilience"))
            return true;
    }
    return false;
}

/* glusterd's store is current even after an add-brick. */
int
tier_replica_count(const struct tier *tier, const inode_t *inode)
{
    char path[PATH_MAX];
    char settings[1024] = "";
    int rc =
        sw_format(path, sizeof(path), SW_GLUSTERD_DIRECTORY "/vols/%s/info", tier->self.volume);
    SW_AUTO_FD fd = rc < 0 ? rc : open(path, O_RDONLY | O_CLOEXEC);
    const char *found = fd >= 0 && read(fd, settings, sizeof(settings) - 1) > 0
                            ? strstr(settings, COUNT_KEY)
                            : NULL;
    long count = found ? strtol(found + strlen(COUNT_KEY), NULL, 10) : 0;

    return count < 1 || count > SW_LEASE_MAX_REPLICAS || strstr(settings, "arbiter_count=") ||
                   has_resilience(inode->table->xl)
               ? -EOPNOTSUPP
               : (int)count;
}

static void
set_marked(struct tier_lease *lease, bool is_marked)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->replica.is_marked = is_marked;
}

/* Self-heal opens a file before it reads the mark, so it is either counted here or refused. */
static bool
begin_alone(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    __tier_lease_publish(lease);
    if (lease->page->is_shared)
        return false;
    lease->replica = (struct tier_replica){true, offset, length, sw_now_ns()};
    return true;
}

int
tier_replica_begin(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    struct tier_file *file = lease->file;
    bool was_marked = lease->replica.is_marked;

    if (sw_brick_unhealed(file->tier->self.brick, file->base.gfid) > 0 ||
        !begin_alone(lease, offset, length))
        return -EBUSY;

    int rc = was_marked ? 0 : tier_call_add_to_dirty(lease, 1);
    if (rc < 0) {
        tier_replica_agree(lease);
        set_marked(lease, false);
    }
    return rc;
}

void
tier_replica_agree(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->replica.active_ns = 0;
}

/* A mark that cannot be cleared costs one needless heal. */
void
tier_replica_unmark(struct tier_lease *lease)
{
    if (!lease->replica.is_marked || lease->replica.active_ns != 0)
        return;
    (void)tier_call_add_to_dirty(lease, -1);
    set_marked(lease, false);
}

bool
tier_replica_is_abandoned(const struct tier_lease *lease)
{
    return lease->replica.active_ns != 0 &&
           sw_now_ns() - sw_max(lease->replica.active_ns, lease->granted_ns) > ABANDONED_NS;
}

static bool
overlaps(const struct tier_request *request, const struct tier_replica *replica)
{
    return request->call.stub->fop != GF_FOP_WRITE ||
           (request->offset < replica->offset + replica->length &&
            replica->offset < request->offset + request->length);
}

/*
 * Another replica may get the change and the holder's bytes in the other order, so a writer is told
 * to write again. The change may also fail here alone, so a reader must prove its descriptor again.
 */
void
tier_replica_note_change(const struct tier_request *request)
{
    struct tier_lease *lease;

    if (request->file->tier->lease_count == 0)
        return;
    SW_LOCK_SCOPE(&request->file->base.lock);
    list_for_each_entry (lease, &request->file->leases, link) {
        if (lease->is_replicated && !lease->writes)
            __tier_lease_end(lease);
        else if (lease->replica.active_ns != 0 && lease->call != request->call.stub->frame->root &&
                 overlaps(request, &lease->replica))
            lease->was_shared = true;
    }
}
