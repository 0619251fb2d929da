#include "client/preload/lease_table.h"

#include "lib/common/lock.h"

#include <unistd.h>

#define MAX_LEASES 16
#define REFUSAL_NS SW_SECOND_NS

struct entry {
    struct lease lease; /* belongs to the thread that has made the entry busy */
    bool is_open;

    bool is_busy;
    uint32_t device;
    uint64_t inode;
    bool writes;
    uint64_t used_ns;
    uint64_t refused_until_ns;
};

static struct {
    pthread_mutex_t lock;
    pid_t owner; /* a child of vfork or clone runs no fork handler, and so gets no lease */
    _Atomic unsigned open_count;
    _Atomic uint32_t unsuitable_device;
    struct entry entries[MAX_LEASES];
} table;

void
lease_table_start(void)
{
    pthread_mutex_init(&table.lock, NULL);
    table.open_count = 0;
    table.owner = getpid();
    for (struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        if (entry->is_open)
            lease_disown(&entry->lease);
        *entry = (struct entry){0};
    }
}

static bool
is_of_file(const struct entry *entry, const struct statx *status)
{
    return entry->inode == status->stx_ino && entry->device == status->stx_dev_minor;
}

/* The stat gives the kernel the size, which writes under the lease may have left behind. */
static void
close_entry(struct entry *entry)
{
    struct statx status;

    if (!entry->is_open)
        return;
    entry->is_open = false;
    table.open_count--;
    if (entry->lease.writes)
        (void)get_status(entry->lease.fd, &status);
    lease_close(&entry->lease);
}

/* An idle entry of the file, or else the one that has been idle longest. */
static struct entry *
take_entry(const struct transfer *transfer, const struct statx *status, bool *is_new)
{
    struct entry *taken = NULL;

    SW_LOCK_SCOPE(&table.lock);
    *is_new = true;
    for (struct entry *entry = table.entries; *is_new && entry < table.entries + MAX_LEASES;
         entry++) {
        if (entry->is_busy)
            continue;
        *is_new = !is_of_file(entry, status) || entry->writes != transfer->writes;
        if (!*is_new || !taken || entry->used_ns < taken->used_ns)
            taken = entry;
    }
    if (taken) {
        taken->is_busy = true;
        taken->device = status->stx_dev_minor;
        taken->inode = status->stx_ino;
        taken->writes = transfer->writes;
    }
    return taken;
}

struct lease *
lease_table_acquire(const struct transfer *transfer, const struct statx *status)
{
    bool is_new;
    struct entry *entry =
        status->stx_dev_minor != table.unsuitable_device && table.owner == getpid()
            ? take_entry(transfer, status, &is_new)
            : NULL;
    if (!entry)
        return NULL;

    if (is_new || (entry->is_open && !lease_is_usable(&entry->lease)))
        close_entry(entry);
    if (!entry->is_open && (is_new || sw_now_ns() >= entry->refused_until_ns)) {
        int rc = lease_open(&entry->lease, transfer->fd, transfer->writes);

        entry->is_open = rc == 0;
        table.open_count += entry->is_open;
        entry->refused_until_ns = rc == 0 ? 0 : sw_now_ns() + REFUSAL_NS;
        if (rc == -EOPNOTSUPP || rc == -ENODATA)
            table.unsuitable_device = status->stx_dev_minor;
    }
    entry->lease.fd = transfer->fd;
    if (entry->is_open)
        return &entry->lease;
    lease_table_release(&entry->lease);
    return NULL;
}

void
lease_table_release(struct lease *lease)
{
    struct entry *entry = (struct entry *)lease;

    SW_LOCK_SCOPE(&table.lock);
    entry->is_busy = false;
    entry->used_ns = sw_now_ns();
}

bool
lease_table_is_empty(void)
{
    return table.open_count == 0 || table.owner != getpid();
}

bool
lease_table_has_writer(const struct statx *status)
{
    SW_LOCK_SCOPE(&table.lock);
    for (const struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        if (entry->writes && is_of_file(entry, status))
            return true;
    }
    return false;
}

void
lease_table_close(const struct statx *status)
{
    for (struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        pthread_mutex_lock(&table.lock);
        bool is_taken = !entry->is_busy && entry->is_open && (!status || is_of_file(entry, status));
        entry->is_busy = entry->is_busy || is_taken;
        pthread_mutex_unlock(&table.lock);
        if (is_taken) {
            close_entry(entry);
            lease_table_release(&entry->lease);
        }
    }
}
