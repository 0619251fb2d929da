#include "xlators/buffer/tier/lease/lease.h"

#include "xlators/buffer/tier/lease/gather.h"
#include "xlators/buffer/tier/lease/stale_size.h"

#include <sys/eventfd.h>

void
tier_lease_attach(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    list_add_tail(&lease->link, &lease->file->leases);
    lease->file->tier->lease_count++;
}

int
tier_lease_set_terms(struct tier_lease *lease, bool writes, bool is_replicated)
{
    struct tier_file *file = lease->file;

    SW_LOCK_SCOPE(&file->base.lock);
    lease->is_replicated = is_replicated;
    if (!writes)
        return is_replicated && file->writers > 0 ? -EBUSY : 0;
    lease->writes = true;
    lease->was_shared = false;
    file->writing_leases++;
    __tier_leases_note_observer(file);
    return 0;
}

void
tier_lease_detach(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;

    SW_LOCK_SCOPE(&file->base.lock);
    list_del(&lease->link);
    file->writing_leases -= lease->writes;
    file->tier->lease_count--;
}

void
__tier_lease_publish(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;
    bool is_shared = lease->writes ? file->opens > 1 || file->writing_leases > 1 ||
                                         __tier_stale_size_awaits_open(file)
                                   : file->writers > 0;

    lease->page->is_shared = is_shared;
    lease->was_shared = lease->was_shared || is_shared;
    if (lease->writes && !lease->is_replicated && !is_shared && !lease->has_ended &&
        lease->stripe_bytes == 0 && file->striping.layout.stripe_bytes == 0)
        file->stale_size.client = lease->client;
}

void
__tier_lease_end(struct tier_lease *lease)
{
    lease->has_ended = true;
    lease->page->has_ended = true;
    (void)eventfd_write(lease->wake_fd, 1);
}

bool
tier_lease_has_ended(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    return lease->has_ended;
}

struct sw_lease_reply
tier_lease_reply(struct tier_lease *lease, int64_t result)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    __tier_lease_publish(lease);
    struct sw_lease_reply reply = {.error = result < 0 ? (int32_t)result : 0,
                                   .was_shared = lease->was_shared,
                                   .is_migrating = lease->page->is_migrating,
                                   .bytes = result < 0 ? 0 : (uint64_t)result,
                                   .observations = lease->page->observations};
    lease->was_shared = false;
    return reply;
}

int
tier_lease_send_reply(struct tier_lease *lease, int result, const void *payload, size_t length)
{
    struct sw_lease_reply reply = tier_lease_reply(lease, result);

    return sw_connection_send(&lease->connection,
                              SW_IPC_MESSAGE(&reply, sizeof(reply), payload, length));
}

int64_t
tier_lease_plain_size(const struct tier_lease *lease)
{
    SW_AUTO_FD fd = tier_file_open(lease->file);
    struct stat status;

    return fd < 0 || fstat(fd, &status) < 0 || (status.st_mode & (S_ISUID | S_ISGID | S_ISVTX)) ||
                   tier_striping_layout(lease->file).stripe_bytes > 0
               ? -EBUSY
               : status.st_size;
}

bool
tier_lease_begin_write(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    lease->is_writing = !lease->has_ended;
    return lease->is_writing;
}

void
tier_lease_end_write(struct tier_lease *lease)
{
    struct list_head fences;
    call_stub_t *stub;
    call_stub_t *next;

    INIT_LIST_HEAD(&fences);
    pthread_mutex_lock(&lease->file->base.lock);
    lease->is_writing = false;
    list_splice_init(&lease->fences, &fences);
    pthread_mutex_unlock(&lease->file->base.lock);
    list_for_each_entry_safe (stub, next, &fences, list)
        call_resume(stub);
}

void
__tier_leases_end_all(struct tier_file *file)
{
    struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link)
        __tier_lease_end(lease);
}

static void
__recall(struct tier_lease *lease)
{
    if (lease->request)
        (void)eventfd_write(lease->wake_fd, 1);
    lease->is_recalled = true;
    lease->page->is_granted = false;
}

void
__tier_leases_recall(struct tier_file *file)
{
    struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link)
        __recall(lease);
}

void
__tier_leases_recall_writers(struct tier_file *file)
{
    struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        if (lease->writes)
            __recall(lease);
    }
}

void
__tier_leases_note_observer(struct tier_file *file)
{
    struct tier_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        __tier_lease_publish(lease);
        lease->page->observations++;
    }
}

/* Returns whether the file has a writing lease. */
static bool
tell_of_status(struct tier_file *file, const struct iatt *status)
{
    struct tier_lease *lease;

    SW_LOCK_SCOPE(&file->base.lock);
    __tier_leases_note_observer(file);
    if (status->ia_prot.sticky) { /* as rebalance marks its source */
        list_for_each_entry (lease, &file->leases, link)
            lease->page->is_migrating = true;
    }
    return file->writing_leases > 0;
}

/* A write that ended before its holder was told is in the new size. After any other, it knows. */
void
tier_leases_note_status(struct tier *tier, struct iatt *status)
{
    if (tier->lease_count == 0 || !IA_ISREG(status->ia_type))
        return;

    struct tier_file *file = sw_file_find(tier->table, sw_gfid_from(status->ia_gfid));
    SW_AUTO_FD fd = file && tell_of_status(file, status) ? tier_file_open(file) : -1;
    struct stat now;

    if (fd >= 0)
        tier_gather_write(file);
    if (fd >= 0 && fstat(fd, &now) == 0) {
        status->ia_size = (uint64_t)now.st_size;
        status->ia_blocks =
            sw_min((uint64_t)now.st_blocks, sw_round_up(status->ia_size, 512) / 512);
    }
    sw_file_put(file);
}

int
tier_leases_end(struct tier_file *file, call_stub_t *stub)
{
    struct tier_lease *writing = NULL;
    struct tier_lease *lease;
    int count = 0;

    SW_LOCK_SCOPE(&file->base.lock);
    list_for_each_entry (lease, &file->leases, link) {
        if (stub->fop == GF_FOP_FLUSH ? lease->fd != stub->args.fd
                                      : lease->secret_offset != (uint64_t)stub->args.offset)
            continue;
        __tier_lease_end(lease);
        writing = lease->is_writing ? lease : writing;
        count++;
    }
    if (writing)
        list_add_tail(&stub->list, &writing->fences);
    return writing ? -EINPROGRESS : count;
}

/*
 * Rebalance could copy the file without an append that is under way. It counts EAGAIN as a failure,
 * and would take ESTALE for a removal. Self-heal would take a holder's mark for a crash's, and
 * clear it while the holder goes on.
 */
int
tier_leases_check_open(struct tier_file *file, const call_frame_t *frame)
{
    pid_t pid = frame->root->pid;
    const struct tier_lease *lease;

    if (pid >= 0)
        return tier_stale_size_refuses_open(file, frame) ? -ESTALE : 0;
    SW_LOCK_SCOPE(&file->base.lock);
    list_for_each_entry (lease, &file->leases, link) {
        if (pid == GF_CLIENT_PID_DEFRAG && lease->is_writing && tier_lease_appends(lease))
            return -EAGAIN;
        if (pid == GF_CLIENT_PID_SELF_HEALD && lease->replica.is_marked)
            return -ESTALE;
    }
    return 0;
}

bool
tier_leases_has_orphan(struct tier_file *file)
{
    SW_AUTO_FD fd = tier_file_open(file);

    return fd >= 0 && tier_ring_has_orphan(fd, file->tier->session);
}
