#include "client/preload/position.h"

#include "lib/common/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Both are indexed by inode number. A file that collides with another is only slower. */
static _Atomic bool inherited[1 << 18];
static pthread_mutex_t locks[64] = {PTHREAD_MUTEX_INITIALIZER};

static _Atomic bool all_inherited; /* the descriptors could not be listed */

void
position_mark(int fd, position_visitor *visit)
{
    struct statx status;

    if (!may_be_on_volume(fd, &status))
        return;
    inherited[status.stx_ino % SW_COUNT(inherited)] = true;
    if (visit)
        visit(fd, &status);
}

/* It runs before a fork, when the allocator may be locked, so it cannot use readdir. */
void
position_mark_all(position_visitor *visit)
{
    int error = errno;
    int cancellation;
    struct dirent64 entries[8];
    ssize_t length = -1;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    int fd = open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && (length = getdents64(fd, entries, sizeof(entries))) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);

            if (entry->d_name[0] != '.')
                position_mark((int)strtol(entry->d_name, NULL, 10), visit);
            at += entry->d_reclen;
        }
    }
    if (length < 0)
        all_inherited = true;
    sw_close(&fd);
    pthread_setcancelstate(cancellation, NULL);
    errno = error;
}

/* vfork and clone run no fork handler, so a child may have any descriptor. */
static bool
has_child(void)
{
    siginfo_t child;

    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

bool
position_may_be_shared(const struct statx *status)
{
    return all_inherited || inherited[status->stx_ino % SW_COUNT(inherited)] || has_child();
}

void
position_lock(const struct statx *status)
{
    pthread_mutex_lock(&locks[status->stx_ino % SW_COUNT(locks)]);
}

void
position_unlock(const struct statx *status)
{
    pthread_mutex_unlock(&locks[status->stx_ino % SW_COUNT(locks)]);
}

bool
position_claim(struct transfer *transfer)
{
    off_t end = lseek(transfer->fd, (off_t)transfer->length, SEEK_CUR);

    transfer->offset = (uint64_t)end - transfer->length;
    return end >= 0;
}

void
position_return_unused(const struct transfer *transfer, size_t moved)
{
    off_t end = (off_t)(transfer->offset + transfer->length);
    int error = errno;

    /* If another thread has written after the range, going back would overwrite its bytes. */
    if (moved < transfer->length && (!transfer->writes || lseek(transfer->fd, 0, SEEK_CUR) == end))
        (void)lseek(transfer->fd, (off_t)moved - (off_t)transfer->length, SEEK_CUR);
    errno = error;
}
