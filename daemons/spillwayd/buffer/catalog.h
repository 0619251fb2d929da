/*
 * What spillwayd keeps on a brick between its runs, in SQLite: the inodes that need no entry in its
 * memory, and what it has learned of jobs. A row holds for as long as its inode's ctime is the
 * same, so the translator need not know of the catalog, and one that is old or lost only costs
 * time.
 *
 * All calls need the brick's lock, but for opening and committing. They do nothing with a NULL
 * catalog. After a failure, the next commit says so.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_CATALOG_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_CATALOG_H

#include "lib/common/brick.h"

#include <glib.h>

struct inode_version {
    uint64_t number;
    uint64_t changed_ns;
};

struct catalog_stub {
    struct sw_gfid gfid;
    uint64_t size;
    uint64_t copy_id;
};

struct catalog_totals {
    uint64_t stubs;
    uint64_t bytes;
};

struct catalog;

/* Makes it anew if it is damaged or of another version. NULL if that fails too. */
struct catalog *catalog_open(const char *brick);

/* One that has failed is removed. */
void catalog_close(struct catalog *catalog);

bool catalog_commit(struct catalog *catalog);
struct catalog_totals catalog_totals(const struct catalog *catalog);

/* The stub is NULL for an inode that is no file of the volume. */
void catalog_add(struct catalog *catalog, struct inode_version inode,
                 const struct catalog_stub *stub);
void catalog_remove_stub(struct catalog *catalog, struct sw_gfid gfid);
void catalog_remove_range(struct catalog *catalog, uint64_t after, uint64_t last); /* of inodes */
bool catalog_has_copy(struct catalog *catalog, struct sw_gfid gfid, uint64_t copy_id);

/*
 * `inodes` is all that exist with numbers above `after` and up to `last`, in order. Removes the
 * rows in that range which they do not match, and leaves in the array the inodes that have no row.
 */
void catalog_compare(struct catalog *catalog, uint64_t after, uint64_t last, GArray *inodes);

/* With a NULL digest, the job is forgotten. */
void catalog_set_job(struct catalog *catalog, uint64_t job, const char *digest);
GPtrArray *catalog_jobs(struct catalog *catalog); /* the digests' texts */

#endif
