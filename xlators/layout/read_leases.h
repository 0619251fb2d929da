/*
 * A read lease lets a client read a replica's parts in place of the file, without asking the brick
 * each time. It lasts SW_READ_LEASE_NS. Changes wait for it to end, and so does an open for
 * writing, since a client can hold writes back or make them in a mapping. No call takes a lock.
 */
#ifndef SW_XLATORS_LAYOUT_READ_LEASES_H
#define SW_XLATORS_LAYOUT_READ_LEASES_H

#include "lib/common/gfid.h"

/* The caller frees the table. */
struct read_leases *read_leases_create(void);

/*
 * False while the file is open for writing. The caller then looks for the replica, which a change
 * drops before it waits: so one of the two sees the other.
 */
bool read_leases_grant(struct read_leases *leases, struct sw_gfid gfid);
void read_leases_await_end(struct read_leases *leases, struct sw_gfid gfid);

/* Also waits. The result is for removing the writer. */
uint64_t read_leases_add_writer(struct read_leases *leases, struct sw_gfid gfid);
void read_leases_remove_writer(struct read_leases *leases, uint64_t token);

#endif
