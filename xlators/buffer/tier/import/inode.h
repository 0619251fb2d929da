/* What a brick remembers of its last look at the PFS, for as long as it keeps an object's inode. */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_INODE_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_INODE_H

#include "xlators/buffer/tier/tier.h"

/* An import, and a lookup beside it, are taken to last no longer. */
#define TIER_IMPORT_NS (5 * SW_SECOND_NS)

/* Times are those of sw_now_ns, and 0 is never. */
struct tier_inode {
    _Atomic uint64_t checked_ns;

    /* The rest is for a directory. */
    _Atomic unsigned opens;
    _Atomic uint64_t followed_ns;  /* when an importer last gave it the PFS's owner or mode */
    _Atomic uint64_t healed_ns;    /* by DHT, which outdates any earlier check */
    _Atomic uint64_t listed_ns;    /* when the volume last had all its names */
    _Atomic uint64_t listed_stamp; /* sw_directory_stamp, then */
    _Atomic bool has_imports;
    _Atomic uint64_t names_ns;
    _Atomic uint64_t names_stamp;
    struct tier_names *names; /* guarded by inode->lock */
};

/* Made on first use; NULL without memory. */
struct tier_inode *tier_inode_of(struct tier *tier, inode_t *inode);
int tier_inode_forget(xlator_t *this, inode_t *inode);

/* Whether what was seen at that time still counts. */
bool tier_is_fresh(const struct tier *tier, uint64_t seen_ns);

/*
 * An importer looks for a name in the volume before it reads it on the PFS. So the file that it
 * then creates counts as checked at the time of that lookup.
 */
void tier_import_begin(struct tier *tier, const loc_t *loc);
void tier_import_end(struct tier *tier, const loc_t *loc);

/* Whether others' files are known to be in the directory, so that the bricks may lack some. */
bool tier_directory_is_shared(struct tier *tier, inode_t *directory);

/* The volume has all the directory's names as of that stamp; or with 0, it no longer has. */
void tier_directory_set_listed(struct tier *tier, inode_t *directory, uint64_t stamp);

/* Whether it had them at any time, also before the brick started, and has forgotten none since. */
bool tier_directory_was_listed(struct tier *tier, inode_t *directory);

/*
 * A directory's names on the PFS, as hashes. While the PFS is away, they tell a new name, which a
 * job may create, from that of a file which cannot be reached. Very large directories have none.
 */
void tier_names_remember(struct tier *tier, inode_t *directory, int pfs_fd);
void tier_names_remove(struct tier *tier, inode_t *directory, const char *name);
bool tier_names_may_have(struct tier *tier, inode_t *directory, const char *name);

#endif
