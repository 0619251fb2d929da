/* A program's read or write, or a part of one. */
#ifndef SW_CLIENT_PRELOAD_TRANSFER_H
#define SW_CLIENT_PRELOAD_TRANSFER_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#define STATUS_FIELDS (STATX_TYPE | STATX_MODE | STATX_INO | STATX_SIZE)

struct transfer {
    int fd; /* the program's, through the mount */
    bool writes;
    char *buffer;
    size_t length;
    uint64_t offset;
    const struct iovec *parts; /* of a vectored call, which has no buffer */
    int part_count;
};

struct file_id {
    uint64_t device;
    uint64_t inode;
};

static inline uint64_t
page_bytes(void)
{
    return (uint64_t)getpagesize();
}

/* As in the kernel. */
static inline size_t
transfer_max_bytes(void)
{
    return (UINT64_C(1) << 31) - page_bytes();
}

static inline struct transfer
transfer_part(const struct transfer *whole, uint64_t from, uint64_t to)
{
    return (struct transfer){whole->fd, whole->writes, whole->buffer + (from - whole->offset),
                             to - from, from};
}

/* For a transfer that has an offset. */
static inline ssize_t
through_mount(struct transfer part)
{
    if (part.parts)
        return syscall(part.writes ? SYS_pwritev : SYS_preadv, part.fd, part.parts, part.part_count,
                       part.offset, 0);
    return part.length == 0 ? 0
                            : syscall(part.writes ? SYS_pwrite64 : SYS_pread64, part.fd,
                                      part.buffer, part.length, part.offset);
}

/* As in the kernel, an error after some bytes gives a short count. */
static inline ssize_t
add_counts(ssize_t first, ssize_t second)
{
    return second >= 0 ? first + second : first > 0 ? first : -1;
}

/* Needed before any copying of our own, which would crash at a bad address. It is not cheap. */
static inline bool
transfer_fault_in(const struct transfer *transfer)
{
    uintptr_t before = (uintptr_t)transfer->buffer % page_bytes();

    return madvise(transfer->buffer - before, before + transfer->length,
                   transfer->writes ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
}

/* What the kernel has, so it sends no request. */
static inline bool
get_cached_status(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATUS_FIELDS, status) == 0;
}

/* As fstat: the kernel asks the mount if a write has made its attributes out of date. */
static inline bool
get_status(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH, STATUS_FIELDS, status) == 0;
}

/* Asking the mount for the size makes it send the writes that it still holds back. */
static inline bool
flush_mount(int fd)
{
    struct statx status;

    return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATUS_FIELDS, &status) == 0;
}

static inline struct file_id
file_id_of(const struct statx *status)
{
    return (struct file_id){makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino};
}

static inline bool
file_id_equal(struct file_id a, struct file_id b)
{
    return a.device == b.device && a.inode == b.inode;
}

static inline bool
is_open_on(int fd, struct file_id file)
{
    struct statx status;

    return fd >= 0 && get_cached_status(fd, &status) && file_id_equal(file_id_of(&status), file);
}

/* FUSE devices have the major number 0. */
static inline bool
may_be_on_volume(int fd, struct statx *status)
{
    return fd >= 0 && get_cached_status(fd, status) && S_ISREG(status->stx_mode) &&
           status->stx_dev_major == 0;
}

#endif
