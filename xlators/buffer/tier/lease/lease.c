#include "xlators/buffer/tier/lease/lease.h"

#include <sys/eventfd.h>

void
tier_lease_attach(struct tier_lease *lease)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    list_add_tail(&lease->link, &lease->file->leases);
    lease->file->tier->lease_count++;
}

void
tier_lease_set_writes(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;

    SW_LOCK_SCOPE(&file->base.lock);
    lease->writes = true;
    file->writing_leases++;
    __tier_leases_note_observer(file);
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

bool
__tier_leases_is_shared(struct tier_file *file)
{
    return file->opens > 1 || file->writing_leases > 1;
}

static void
__recall(struct tier_lease *lease)
{
    if (lease->request)
        (void)eventfd_write(lease->wake_fd, 1);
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
        lease->page->is_shared = __tier_leases_is_shared(file);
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

    if (fd >= 0 && fstat(fd, &now) == 0) {
        status->ia_size = (uint64_t)now.st_size;
        status->ia_blocks =
            sw_min((uint64_t)now.st_blocks, sw_round_up(status->ia_size, 512) / 512);
    }
    sw_file_put(file);
}

void
tier_leases_note_close(struct tier_file *file, const fd_t *fd)
{
    struct tier_lease *lease;

    SW_LOCK_SCOPE(&file->base.lock);
    list_for_each_entry (lease, &file->leases, link) {
        if (lease->fd == fd) {
            lease->has_ended = true;
            lease->page->has_ended = true;
            (void)eventfd_write(lease->wake_fd, 1);
        }
    }
}

bool
tier_leases_has_orphan(struct tier_file *file)
{
    SW_AUTO_FD fd = tier_file_open(file);

    return fd >= 0 && tier_ring_has_orphan(fd, file->tier->session);
}
