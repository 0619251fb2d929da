#include "lib/common/io.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void
sw_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

struct sw_fd_path
sw_fd_path(int fd, const char *name)
{
    struct sw_fd_path path;

    (void)sw_format(path.text, sizeof(path.text), "/proc/self/fd/%d%s%s", fd, name ? "/" : "",
                    name ? name : "");
    return path;
}

int
sw_steal(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

/* XFS fails a direct read that runs into blocks which it has reserved past the end of the file. */
static ssize_t
read_some(int fd, void *buffer, size_t length, uint64_t offset)
{
    ssize_t count = pread(fd, buffer, length, (off_t)offset);
    int flags = count < 0 && errno == EIO ? fcntl(fd, F_GETFL) : -1;

    if (flags >= 0 && (flags & O_DIRECT)) {
        sw_set_direct(fd, false);
        count = pread(fd, buffer, length, (off_t)offset);
    }
    return count;
}

int
sw_read_padded(int fd, void *buffer, size_t length, uint64_t offset)
{
    char *bytes = buffer;
    size_t done = 0;

    while (done < length) {
        ssize_t count = read_some(fd, bytes + done, length - done, offset + done);
        if (count < 0 && errno == EINTR)
            continue;
        /* Direct I/O refuses to go on from the unaligned end of a file. */
        if (count == 0 || (count < 0 && errno == EINVAL && done % (size_t)getpagesize() != 0))
            break;
        if (count < 0)
            return sw_check(-1);
        done += (size_t)count;
    }
    memset(bytes + done, 0, length - done);
    return 0;
}

int
sw_write_all(int fd, const void *buffer, size_t length, uint64_t offset)
{
    const char *bytes = buffer;

    for (size_t done = 0; done < length;) {
        ssize_t count = pwrite(fd, bytes + done, length - done, (off_t)(offset + done));
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count < 0 ? sw_check(-1) : -EIO;
        done += (size_t)count;
    }
    return 0;
}

static int64_t
seek_below(int fd, uint64_t offset, uint64_t limit, int whence)
{
    if (offset >= limit)
        return (int64_t)limit;

    off_t found = lseek(fd, (off_t)offset, whence);
    if (found >= 0)
        return (int64_t)sw_min((uint64_t)found, limit);
    if (errno != ENXIO)
        return sw_check(-1);
    return (int64_t)(whence == SEEK_DATA ? limit : offset);
}

int64_t
sw_next_data(int fd, uint64_t offset, uint64_t limit)
{
    return seek_below(fd, offset, limit, SEEK_DATA);
}

int64_t
sw_next_hole(int fd, uint64_t offset, uint64_t limit)
{
    return seek_below(fd, offset, limit, SEEK_HOLE);
}

/* It is newer than some headers. */
#ifndef SYS_cachestat
#define SYS_cachestat (SYS_close_range + 15)
#endif

int64_t
sw_cached_pages(int fd, uint64_t from, uint64_t to)
{
    struct {
        uint64_t offset, length;
    } range = {from, to - from};
    struct {
        uint64_t cached, dirty, writeback, evicted, recently_evicted;
    } pages = {0};
    int rc = from < to ? sw_check((int)syscall(SYS_cachestat, fd, &range, &pages, 0)) : 0;

    return rc < 0 ? rc : (int64_t)pages.cached;
}

int
sw_punch(int fd, uint64_t offset, uint64_t length)
{
    if (length == 0)
        return 0;
    return sw_check(
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)length));
}

int
sw_zero(int fd, uint64_t offset, uint64_t length)
{
    static const char zeros[64 * 1024];
    uint64_t end = offset + length;
    int rc = sw_punch(fd, offset, length);

    if (rc != -EOPNOTSUPP)
        return rc;
    for (;;) {
        int64_t data = sw_next_data(fd, offset, end);
        if (data < 0 || (uint64_t)data == end)
            return data < 0 ? (int)data : 0;
        int64_t hole = sw_next_hole(fd, (uint64_t)data, sw_min(end, data + sizeof(zeros)));
        if (hole < 0)
            return (int)hole;
        rc = sw_write_all(fd, zeros, (size_t)(hole - data), (uint64_t)data);
        if (rc < 0)
            return rc;
        offset = (uint64_t)hole;
    }
}

void
sw_set_direct(int fd, bool direct)
{
    int flags = fcntl(fd, F_GETFL);

    if (flags >= 0)
        (void)fcntl(fd, F_SETFL, direct ? flags | O_DIRECT : flags & ~O_DIRECT);
}

int
sw_ensure_directory(int parent_fd, const char *path, mode_t mode)
{
    int rc = sw_check(mkdirat(parent_fd, path, mode));

    return rc == -EEXIST ? 0 : rc;
}

int
sw_open_subdirectory(int parent_fd, const char *name)
{
    int fd = sw_check(openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

    return fd == -ENOTDIR || fd == -ELOOP ? -ENOENT : fd;
}

int
sw_sync_directory(int parent_fd, const char *path)
{
    SW_AUTO_FD fd = sw_check(openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return fd < 0 ? fd : sw_check(fsync(fd));
}

int
sw_each_name(int parent_fd, const char *path, sw_name_visitor *visit, void *context)
{
    return sw_each_name_and_close(
        sw_check(openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)), visit,
        context);
}

int
sw_each_name_and_close(int fd, sw_name_visitor *visit, void *context)
{
    if (fd < 0)
        return fd;
    DIR *directory = fdopendir(fd);
    if (!directory) {
        sw_close(&fd);
        return -ENOMEM;
    }

    int rc = 0;
    while (rc == 0) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            rc = -errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            rc = visit(fd, entry->d_name, context);
    }
    closedir(directory);
    return rc;
}

int
sw_read_link(int parent_fd, const char *path, char *target, size_t size)
{
    int length = sw_check((int)readlinkat(parent_fd, path, target, size));

    if (length < 0)
        return length;
    if ((size_t)length == size)
        return -ENAMETOOLONG;
    target[length] = '\0';
    return 0;
}

int
sw_replace_link(int parent_fd, const char *path, const char *target)
{
    char temporary[PATH_MAX];
    int rc = sw_format(temporary, sizeof(temporary), "%s.new", path);

    if (rc < 0)
        return rc;
    (void)unlinkat(parent_fd, temporary, 0);
    rc = sw_check(symlinkat(target, parent_fd, temporary));
    return rc < 0 ? rc : sw_check(renameat(parent_fd, temporary, parent_fd, path));
}

int
sw_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return length < 0 || (size_t)length >= size ? -ENAMETOOLONG : 0;
}

bool
sw_is_within(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);

    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

uint64_t
sw_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SW_SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t
sw_unix_ns(void)
{
    struct timespec now;

    (void)clock_gettime(CLOCK_REALTIME, &now);
    return sw_timespec_ns(now);
}

uint64_t
sw_random_id(void)
{
    uint64_t id = 0;

    while ((uint32_t)id == 0 || id >> 32 == 0) {
        if (getrandom(&id, sizeof(id), 0) < 0 && errno != EINTR)
            abort(); /* guessable or repeated ids could make two files share a copy */
    }
    return id;
}
