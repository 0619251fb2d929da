#include "xlators/buffer/tier/import/inode.h"

#include "lib/buffer/pfs/comparison.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/hash.h"
#include "xlators/offload/file.h"

#include <stdatomic.h>
#include <sys/xattr.h>

#define MAX_NAMES 65536             /* of one directory */
#define MAX_REMEMBERED (8 * SW_MIB) /* names of all */
#define REMOVED 1U                  /* a hash's lowest bit */

struct tier_names {
    size_t count;
    uint32_t hashes[]; /* sorted */
};

/* The inode's first value belongs to xlators/offload. */
struct tier_inode *
tier_inode_of(struct tier *tier, inode_t *inode)
{
    uint64_t value = 0;

    LOCK(&inode->lock);
    if (__inode_ctx_get1(inode, tier->xlator, &value) != 0) {
        value = (uintptr_t)sw_allocate(tier->xlator, sw_mt_file, sizeof(struct tier_inode));
        (void)__inode_ctx_set1(inode, tier->xlator, &value);
    }
    UNLOCK(&inode->lock);
    return (struct tier_inode *)(uintptr_t)value;
}

static void
free_names(struct tier *tier, struct tier_names *names)
{
    if (tier && names)
        tier->remembered_names -= names->count;
    GF_FREE(names);
}

int
tier_inode_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_get1(inode, this, &value) == 0) {
        struct tier_inode *state = (struct tier_inode *)(uintptr_t)value;
        free_names(this->private, state->names);
        GF_FREE(state);
    }
    return sw_file_forget(this, inode);
}

bool
tier_is_fresh(const struct tier *tier, uint64_t seen_ns)
{
    return seen_ns > tier->refreshed_ns && sw_sub_sat(sw_now_ns(), seen_ns) < tier->revalidate_ns;
}

static _Atomic uint64_t *
import_slot(struct tier *tier, const loc_t *loc)
{
    uint64_t hash =
        sw_hash(sw_gfid_hash(sw_gfid_from(loc->parent->gfid)), loc->name, strlen(loc->name));

    return &tier->import_began_ns[hash % SW_COUNT(tier->import_began_ns)];
}

/* The earliest time stays, since it is not known which importer will create the file. */
void
tier_import_begin(struct tier *tier, const loc_t *loc)
{
    _Atomic uint64_t *slot = import_slot(tier, loc);
    uint64_t began_ns = *slot;
    uint64_t now_ns = sw_now_ns();

    if (now_ns - began_ns > TIER_IMPORT_NS)
        (void)atomic_compare_exchange_strong(slot, &began_ns, now_ns);
}

void
tier_import_end(struct tier *tier, const loc_t *loc)
{
    struct tier_inode *state = tier_inode_of(tier, loc->inode);

    if (state)
        state->checked_ns = atomic_exchange(import_slot(tier, loc), 0);
}

bool
tier_directory_is_shared(struct tier *tier, inode_t *directory)
{
    const struct tier_inode *state = tier_inode_of(tier, directory);

    return sw_is_imported_gfid(sw_gfid_from(directory->gfid)) || (state && state->has_imports);
}

/* A tier record on the directory says so. That xattr is hidden, so self-heal does not compare it.
 */
void
tier_directory_set_listed(struct tier *tier, inode_t *directory, uint64_t stamp)
{
    struct tier_inode *state = tier_inode_of(tier, directory);
    SW_AUTO_FD fd = state && stamp && state->listed_ns
                        ? -1
                        : sw_brick_open_gfid(tier->self.brick, sw_gfid_from(directory->gfid));

    if (fd >= 0)
        (void)(stamp ? sw_record_write_fd(fd, &(struct sw_record){0})
                     : fremovexattr(fd, SW_RECORD_XATTR));
    if (state) {
        state->has_imports = state->has_imports || !stamp;
        state->listed_stamp = stamp;
        state->listed_ns = stamp ? sw_now_ns() : 0;
    }
}

bool
tier_directory_was_listed(struct tier *tier, inode_t *directory)
{
    SW_AUTO_FD fd = sw_brick_open_gfid(tier->self.brick, sw_gfid_from(directory->gfid));

    return fgetxattr(fd, SW_RECORD_XATTR, NULL, 0) >= 0;
}

static uint32_t
hash_of(const char *name)
{
    return (uint32_t)sw_hash(0, name, strlen(name)) & ~REMOVED;
}

static int
compare_hashes(const void *a, const void *b)
{
    return sw_order(*(const uint32_t *)a & ~REMOVED, *(const uint32_t *)b & ~REMOVED);
}

static int
add_name(int directory_fd, const char *name, void *context)
{
    struct tier_names *names = context;

    if (names->count == MAX_NAMES)
        return -E2BIG;
    names->hashes[names->count++] = hash_of(name);
    return 0;
}

static struct tier_names *
read_names(struct tier *tier, int pfs_fd)
{
    struct tier_names *all = malloc(sizeof(*all) + MAX_NAMES * sizeof(*all->hashes));
    struct tier_names *names = NULL;
    if (!all)
        return NULL;

    all->count = 0;
    if (sw_each_name(pfs_fd, ".", add_name, all) == 0 &&
        tier->remembered_names + all->count <= MAX_REMEMBERED) {
        size_t bytes = sizeof(*all) + all->count * sizeof(*all->hashes);
        qsort(all->hashes, all->count, sizeof(*all->hashes), compare_hashes);
        if ((names = sw_allocate(tier->xlator, sw_mt_file, bytes))) {
            memcpy(names, all, bytes);
            tier->remembered_names += names->count;
        }
    }
    free(all);
    return names;
}

void
tier_names_remember(struct tier *tier, inode_t *directory, int pfs_fd)
{
    struct tier_inode *state = tier_inode_of(tier, directory);
    struct stat status;

    if (!state || tier_is_fresh(tier, state->names_ns) || fstat(pfs_fd, &status) < 0)
        return;
    state->names_ns = sw_now_ns();
    if (atomic_exchange(&state->names_stamp, sw_directory_stamp(&status)) ==
        sw_directory_stamp(&status))
        return;

    struct tier_names *names = read_names(tier, pfs_fd);
    LOCK(&directory->lock);
    struct tier_names *old = state->names;
    state->names = names;
    UNLOCK(&directory->lock);
    free_names(tier, old);
}

static uint32_t *
__find(const struct tier_inode *state, const char *name)
{
    uint32_t hash = hash_of(name);

    return state && state->names ? bsearch(&hash, state->names->hashes, state->names->count,
                                           sizeof(hash), compare_hashes)
                                 : NULL;
}

void
tier_names_remove(struct tier *tier, inode_t *directory, const char *name)
{
    const struct tier_inode *state = directory && name ? tier_inode_of(tier, directory) : NULL;
    if (!state)
        return;

    LOCK(&directory->lock);
    uint32_t *found = __find(state, name);
    if (found)
        *found |= REMOVED;
    UNLOCK(&directory->lock);
}

bool
tier_names_may_have(struct tier *tier, inode_t *directory, const char *name)
{
    const struct tier_inode *state = tier_inode_of(tier, directory);
    bool is_partial = tier_directory_is_shared(tier, directory) && !(state && state->listed_ns);

    LOCK(&directory->lock);
    const uint32_t *found = __find(state, name);
    bool may_have = state && state->names ? found && !(*found & REMOVED) : is_partial;
    UNLOCK(&directory->lock);
    return may_have;
}
