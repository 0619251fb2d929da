#include "lib/buffer/pfs/traits.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#define LUSTRE_SUPER_MAGIC 0x0bd00bd0
#define MAX_MOUNTS 64 /* beyond that, the one that was learned first is forgotten */

/* The inode and its owner tell when another mount has got the same device number. */
static struct mount {
    dev_t device;
    ino_t inode;
    uid_t owner;
    struct sw_pfs_traits traits;
} mounts[MAX_MOUNTS];
static size_t learned;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_any_trait;

static struct mount *
find_locked(dev_t device)
{
    for (size_t i = 0; i < sw_min(learned, MAX_MOUNTS); i++) {
        if (mounts[i].device == device)
            return &mounts[i];
    }
    return NULL;
}

static struct mount
find(dev_t device)
{
    pthread_mutex_lock(&lock);
    struct mount mount = *(find_locked(device) ?: &(struct mount){0});
    pthread_mutex_unlock(&lock);
    return mount;
}

/* statfs asks the PFS's servers, so it is called once for a mount. */
struct sw_pfs_traits
sw_pfs_traits_learn(int hidden_fd, const struct stat *status)
{
    struct mount mount = find(status->st_dev);
    struct statfs fs;

    if (mount.inode == status->st_ino && mount.owner == status->st_uid)
        return mount.traits;
    if (fstatfs(hidden_fd, &fs) < 0)
        return mount.traits;

    bool is_nfs = fs.f_type == NFS_SUPER_MAGIC;
    bool is_lustre = fs.f_type == LUSTRE_SUPER_MAGIC;
    bool squashes = (is_nfs || fs.f_type == FUSE_SUPER_MAGIC) && status->st_uid == SW_NOBODY;
    mount = (struct mount){
        status->st_dev, status->st_ino, status->st_uid, {is_nfs, squashes, is_lustre}};
    pthread_mutex_lock(&lock);
    *(find_locked(mount.device) ?: &mounts[learned++ % MAX_MOUNTS]) = mount;
    pthread_mutex_unlock(&lock);
    if (is_nfs || squashes || is_lustre)
        has_any_trait = true;
    return mount.traits;
}

struct sw_pfs_traits
sw_pfs_traits_of_device(dev_t device)
{
    return has_any_trait ? find(device).traits : (struct sw_pfs_traits){0};
}

struct sw_pfs_traits
sw_pfs_traits_of(int fd)
{
    struct statx cached;

    if (!has_any_trait || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &cached) < 0)
        return (struct sw_pfs_traits){0};
    return find(makedev(cached.stx_dev_major, cached.stx_dev_minor)).traits;
}

static bool
is_same_id(dev_t device, unsigned found, unsigned own)
{
    return found == own ||
           (own == 0 && found == SW_NOBODY && sw_pfs_traits_of_device(device).squashes_root);
}

bool
sw_pfs_has_owner(const struct stat *found, uid_t owner)
{
    return is_same_id(found->st_dev, found->st_uid, owner);
}

bool
sw_pfs_has_group(const struct stat *found, gid_t group)
{
    return is_same_id(found->st_dev, found->st_gid, group);
}
