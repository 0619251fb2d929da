#include "client/preload/lease_table.h"

#include "client/preload/gather.h"
#include "client/preload/handshake.h"
#include "lib/common/lock.h"

#include <unistd.h>

#define MAX_LEASES 16
#define REFUSAL_NS SW_SECOND_NS
#define BUSY_PAUSE_MICROSECONDS 100

struct entry {
    struct lease
        lease[SW_LEASE_MAX_REPLICAS]; /* belongs to the thread that has made the entry busy */
    bool is_open;

    bool is_busy;
    struct file_id file;
    bool writes;
    uint64_t stripe;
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
        FOR_EACH_REPLICA (replica, entry->lease) {
            if (entry->is_open)
                lease_disown(replica);
        }
        *entry = (struct entry){0};
    }
}

static bool
is_of_file(const struct entry *entry, const struct statx *status)
{
    return file_id_equal(entry->file, file_id_of(status));
}

static void
close_entry(struct entry *entry)
{
    if (!entry->is_open)
        return;
    handshake_close(entry->lease);
    entry->is_open = false;
    entry->refused_until_ns = entry->lease->has_failed ? sw_now_ns() + REFUSAL_NS : 0;
    table.open_count--;
}

static void
open_entry(struct entry *entry, const struct transfer *transfer, const struct statx *status,
           bool must_be_local)
{
    lease_init(entry->lease, transfer, entry->file);
    entry->lease->stripe = entry->stripe;
    int rc = handshake_open(entry->lease, must_be_local);

    entry->is_open = rc == 0;
    table.open_count += entry->is_open;
    entry->refused_until_ns = rc == 0 || rc == -EREMOTE ? 0 : sw_now_ns() + REFUSAL_NS;
    if (entry->stripe == 0 && (rc == -EOPNOTSUPP || rc == -ENODATA))
        table.unsuitable_device = status->stx_dev_minor;
}

enum fit {
    UNRELATED,
    OTHER_STRIPE, /* a thread that moves on gives up the lease on its last stripe */
    SAME,
};

static enum fit
fit_of(const struct entry *entry, const struct statx *status, bool writes, uint64_t stripe)
{
    if (!is_of_file(entry, status) || entry->writes != writes)
        return UNRELATED;
    return entry->stripe == stripe           ? SAME
           : entry->stripe > 0 && stripe > 0 ? OTHER_STRIPE
                                             : UNRELATED;
}

/* The idle entry that fits best, and among those the one that has been idle longest. */
static struct entry *
take_entry(const struct transfer *transfer, const struct statx *status, uint64_t stripe,
           bool *is_new)
{
    struct entry *taken = NULL;
    enum fit best = UNRELATED;

    SW_LOCK_SCOPE(&table.lock);
    for (struct entry *entry = table.entries; best != SAME && entry < table.entries + MAX_LEASES;
         entry++) {
        enum fit fit = fit_of(entry, status, transfer->writes, stripe);

        if (!entry->is_busy &&
            (!taken || fit > best || (fit == best && entry->used_ns < taken->used_ns))) {
            taken = entry;
            best = fit;
        }
    }
    *is_new = best != SAME;
    if (taken) {
        taken->stripe = stripe;
        taken->is_busy = true;
        taken->file = file_id_of(status);
        taken->writes = transfer->writes;
    }
    return taken;
}

struct lease *
lease_table_acquire(const struct transfer *transfer, const struct statx *status, bool is_small,
                    uint64_t stripe)
{
    bool is_new;
    struct entry *entry = status->stx_dev_minor != table.unsuitable_device && lease_table_is_own()
                              ? take_entry(transfer, status, stripe, &is_new)
                              : NULL;
    if (!entry)
        return NULL;

    if (!is_new) {
        FOR_EACH_REPLICA (replica, entry->lease)
            replica->fd = transfer->fd;
    }
    if (is_new ||
        (entry->is_open && (is_small ? entry->lease->page->has_ended : !lease_check(entry->lease))))
        close_entry(entry);
    if (!entry->is_open && (is_new || sw_now_ns() >= entry->refused_until_ns))
        open_entry(entry, transfer, status, is_small);
    if (entry->is_open)
        return entry->lease;
    lease_table_release(entry->lease);
    return NULL;
}

void
lease_table_release(struct lease *lease)
{
    struct entry *entry = (struct entry *)lease;

    if (entry->is_open && (lease->page->has_ended || lease->has_failed))
        close_entry(entry);
    SW_LOCK_SCOPE(&table.lock);
    entry->is_busy = false;
    entry->used_ns = sw_now_ns();
}

bool
lease_table_is_empty(void)
{
    return table.open_count == 0 || !lease_table_is_own();
}

bool
lease_table_is_own(void)
{
    return table.owner == getpid();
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

bool
lease_table_has_stripe(const struct statx *status, uint64_t stripe)
{
    SW_LOCK_SCOPE(&table.lock);
    for (const struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        if (fit_of(entry, status, true, stripe) == SAME)
            return true;
    }
    return false;
}

/* Takes an open entry of the file, or with NULL of any. Waits for it only while it has gathered
 * bytes. */
static bool
take_open(struct entry *entry, const struct statx *status)
{
    for (;; usleep(BUSY_PAUSE_MICROSECONDS)) {
        SW_LOCK_SCOPE(&table.lock);
        if (status && !is_of_file(entry, status))
            return false;
        if (!entry->is_busy)
            return entry->is_busy = entry->is_open;
        if (!status || entry->lease->gathered_bytes == 0)
            return false;
    }
}

void
lease_table_settle(const struct statx *status)
{
    for (struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        if (entry->lease->gathered_bytes > 0 && take_open(entry, status)) {
            gather_settle(entry->lease);
            lease_table_release(entry->lease);
        }
    }
}

void
lease_table_close(const struct statx *status)
{
    for (struct entry *entry = table.entries; entry < table.entries + MAX_LEASES; entry++) {
        if (take_open(entry, status)) {
            close_entry(entry);
            lease_table_release(entry->lease);
        }
    }
}
