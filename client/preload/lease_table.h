/* The process's leases, and the files for which it could get none. */
#ifndef SW_CLIENT_PRELOAD_LEASE_TABLE_H
#define SW_CLIENT_PRELOAD_LEASE_TABLE_H

#include "client/preload/lease.h"

/* Until this is called there are no leases. In a forked child, it forgets the parent's. */
void lease_table_start(void);

/* NULL if the file's brick gives no lease. For a small write, only a brick on this host is asked.
 * With the stripe 0, the lease is on the whole file. */
struct lease *lease_table_acquire(const struct transfer *transfer, const struct statx *status,
                                  bool is_small, uint64_t stripe);
void lease_table_release(struct lease *lease);

/* The first takes no lock. */
bool lease_table_is_empty(void);
bool lease_table_is_own(void); /* false in a child of vfork, which shares the memory */
bool lease_table_has_writer(const struct statx *status);

/* Whether a writer has had, or been refused, a lease on that stripe last. */
bool lease_table_has_stripe(const struct statx *status, uint64_t stripe);

/* Applies gather_settle to the leases of one file, or with NULL to all that are not in use. */
void lease_table_settle(const struct statx *status);

/* Ends the leases that are not in use: those of one file, or with NULL all. */
void lease_table_close(const struct statx *status);

#endif
