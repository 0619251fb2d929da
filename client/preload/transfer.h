/* A program's read or write, or a part of one. */
#ifndef SW_CLIENT_PRELOAD_TRANSFER_H
#define SW_CLIENT_PRELOAD_TRANSFER_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATUS_FIELDS (STATX_TYPE | STATX_MODE | STATX_INO | STATX_SIZE)

struct transfer {
    int fd; /* the program's, through the mount */
    bool writes;
    char *buffer;
    size_t length;
    uint64_t offset;
};

/* Needed before any copying of our own, which would crash at a bad address. It is not cheap. */
static inline bool
transfer_fault_in(const struct transfer *transfer)
{
    uintptr_t before = (uintptr_t)transfer->buffer % (uintptr_t)getpagesize();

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

/* FUSE devices have the major number 0. */
static inline bool
may_be_on_volume(int fd, struct statx *status)
{
    return fd >= 0 && get_cached_status(fd, status) && S_ISREG(status->stx_mode) &&
           status->stx_dev_major == 0;
}

#endif
