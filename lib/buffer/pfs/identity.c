#include "lib/buffer/pfs/identity.h"

#include "lib/buffer/pfs/traits.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capabilities {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static int
get_capabilities(struct capabilities *own)
{
    *own = (struct capabilities){{.version = _LINUX_CAPABILITY_VERSION_3}};
    return sw_check((int)syscall(SYS_capget, &own->header, own->sets));
}

static int
set_capabilities(struct capabilities *own)
{
    return sw_check((int)syscall(SYS_capset, &own->header, own->sets));
}

int
sw_pfs_obey_quotas(void)
{
    struct capabilities own;
    int rc = get_capabilities(&own);

    own.sets[CAP_TO_INDEX(CAP_SYS_RESOURCE)].effective &= ~CAP_TO_MASK(CAP_SYS_RESOURCE);
    return rc < 0 ? rc : set_capabilities(&own);
}

static int is_dumpable;

static void
note_dumpable(void)
{
    is_dumpable = prctl(PR_GET_DUMPABLE) == 1;
}

/* With new ids, the kernel drops capabilities, the signal at the parent's death, and core dumps. */
struct sw_identity
sw_identity_assume(uid_t user, gid_t group)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct capabilities own;
    int saved = errno;
    int death_signal = 0;

    pthread_once(&once, note_dumpable);
    (void)prctl(PR_GET_PDEATHSIG, &death_signal);
    int rc = get_capabilities(&own);
    struct sw_identity before = {true, (uid_t)setfsuid(user), (gid_t)setfsgid(group)};
    if (rc == 0)
        (void)set_capabilities(&own);
    (void)prctl(PR_SET_PDEATHSIG, death_signal);
    (void)prctl(PR_SET_DUMPABLE, is_dumpable);
    errno = saved;
    return before;
}

struct sw_identity
sw_identity_assume_owner(int fd)
{
    struct statx cached;

    if (!sw_pfs_traits_of(fd).squashes_root ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_UID | STATX_GID, &cached) < 0)
        return (struct sw_identity){0};
    return sw_identity_assume(cached.stx_uid, cached.stx_gid);
}

void
sw_identity_restore(const struct sw_identity *before)
{
    if (before->has_changed)
        (void)sw_identity_assume(before->user, before->group);
}

static bool
is_path_only(int fd)
{
    return fcntl(fd, F_GETFL) & O_PATH;
}

static int
change_owner(int fd, uid_t owner, gid_t group)
{
    return sw_check(is_path_only(fd) ? fchownat(fd, "", owner, group, AT_EMPTY_PATH)
                                     : fchown(fd, owner, group));
}

/* An owner may choose any group that the request says it is in. */
int
sw_pfs_set_owner(int fd, uid_t owner, gid_t group)
{
    struct stat status;

    if (!sw_pfs_traits_of(fd).squashes_root)
        return change_owner(fd, owner, group);

    int rc = sw_check(fstat(fd, &status));
    if (rc == 0 && !sw_pfs_has_group(&status, group)) {
        SW_ACT_AS(status.st_uid, group);
        rc = change_owner(fd, (uid_t)-1, group ?: SW_NOBODY);
    }
    return rc < 0 || sw_pfs_has_owner(&status, owner) ? rc : SW_PFS_OTHER_OWNER;
}

int
sw_pfs_set_times(int fd, const struct timespec times[2])
{
    SW_ACT_AS_OWNER(fd);

    return sw_check(is_path_only(fd) ? utimensat(AT_FDCWD, sw_fd_path(fd, NULL).text, times, 0)
                                     : futimens(fd, times));
}

/* A write gives an object to the file's owner. A chown does so for all of them, but in the
 * background. */
int
sw_pfs_truncate(int fd, uint64_t size)
{
    struct stat status;

    if (!sw_pfs_traits_of(fd).charges_truncator)
        return sw_check(ftruncate(fd, (off_t)size));

    int rc = sw_check(fstat(fd, &status));
    if (rc < 0 || size == (uint64_t)status.st_size)
        return rc;
    if (size > (uint64_t)status.st_size)
        return sw_write_all(fd, "", 1, size - 1);
    rc = sw_check(ftruncate(fd, (off_t)size));
    if (rc == 0 && !(status.st_mode & (S_ISUID | S_ISGID))) /* which a chown would clear */
        (void)change_owner(fd, status.st_uid, status.st_gid);
    return rc;
}

int64_t
sw_pfs_next_data(int fd, uint64_t offset, uint64_t limit)
{
    SW_ACT_AS_OWNER(fd);

    return sw_next_data(fd, offset, limit);
}

int64_t
sw_pfs_next_hole(int fd, uint64_t offset, uint64_t limit)
{
    SW_ACT_AS_OWNER(fd);

    return sw_next_hole(fd, offset, limit);
}

int
sw_pfs_zero(int fd, uint64_t offset, uint64_t length)
{
    SW_ACT_AS_OWNER(fd);

    return sw_zero(fd, offset, length);
}
