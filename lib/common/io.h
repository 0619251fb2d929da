/* System-call helpers. Throughout lib/, failure is a negative errno. */
#ifndef SW_COMMON_IO_H
#define SW_COMMON_IO_H

#include <errno.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define SW_KIB UINT64_C(1024)
#define SW_MIB (1024 * SW_KIB)
#define SW_GIB (1024 * SW_MIB)
/* The unit of allocation in Spillway's formats, and enough for direct I/O on a brick. */
#define SW_PAGE_BYTES (4 * SW_KIB)
/* The largest page that a kernel has. Direct I/O on Lustre goes by the kernel's pages. */
#define SW_MAX_PAGE_BYTES (64 * SW_KIB)
#define SW_MILLISECOND_NS UINT64_C(1000000)
#define SW_SECOND_NS (1000 * SW_MILLISECOND_NS)
#define SW_DAY_NS (86400 * SW_SECOND_NS)

#define SW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Declares a descriptor that is closed when it goes out of scope. */
#define SW_AUTO_FD __attribute__((cleanup(sw_close))) int

/* A system call's result, or the negative errno if it failed. */
static inline int
sw_check(int result)
{
    if (result >= 0)
        return result;
    int error = errno;
    return error > 0 ? -error : -EIO;
}

static inline uint64_t
sw_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t
sw_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* For sorting: -1, 0 or 1. */
static inline int
sw_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int
sw_order_real(double a, double b)
{
    return (a > b) - (a < b);
}

/* a - b, or zero. */
static inline uint64_t
sw_sub_sat(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t
sw_round_down(uint64_t value, uint64_t unit)
{
    return value - value % unit;
}

static inline uint64_t
sw_round_up(uint64_t value, uint64_t unit)
{
    return sw_round_down(value + unit - 1, unit);
}

/* Zero for a time before 1970, and no later than 2262. */
static inline uint64_t
sw_timespec_ns(struct timespec time)
{
    return time.tv_sec < 0
               ? 0
               : sw_min((uint64_t)time.tv_sec, INT64_MAX / SW_SECOND_NS - 1) * SW_SECOND_NS +
                     (uint64_t)time.tv_nsec;
}

static inline double
sw_seconds(uint64_t ns)
{
    return (double)ns / (double)SW_SECOND_NS;
}

/* Closes *fd if it is open, and marks it closed. Keeps errno. */
void sw_close(int *fd);

/* A path that leads to an open file, also if that was opened with O_PATH; or to a name in it. */
struct sw_fd_path {
    char text[32 + NAME_MAX];
};

struct sw_fd_path sw_fd_path(int fd, const char *name);

/* Takes a descriptor out of an SW_AUTO_FD variable. */
int sw_steal(int *fd);

/*
 * Fills the buffer; what lies past the end of the file reads as zeros. Safe with O_DIRECT, which
 * it may turn off.
 */
int sw_read_padded(int fd, void *buffer, size_t length, uint64_t offset);

int sw_write_all(int fd, const void *buffer, size_t length, uint64_t offset);

/* The start of the first data (or hole) in [offset, limit), else limit. */
int64_t sw_next_data(int fd, uint64_t offset, uint64_t limit);
int64_t sw_next_hole(int fd, uint64_t offset, uint64_t limit);

/* How many pages of a range the kernel has cached. Fails before Linux 6.5, and without write
 * permission. */
int64_t sw_cached_pages(int fd, uint64_t from, uint64_t to);

/* Deallocates a range and keeps the size. */
int sw_punch(int fd, uint64_t offset, uint64_t length);

/* Like sw_punch, but writes zeros on a file system that cannot punch. Needs a buffered fd. */
int sw_zero(int fd, uint64_t offset, uint64_t length);

/* Turns O_DIRECT on or off. A file system without direct I/O stays buffered. */
void sw_set_direct(int fd, bool direct);

/* Creates the directory unless it exists. */
int sw_ensure_directory(int parent_fd, const char *path, mode_t mode);

/* Follows no link: whatever is not a directory is -ENOENT. */
int sw_open_subdirectory(int parent_fd, const char *name);

int sw_sync_directory(int parent_fd, const char *path);

/*
 * Calls visit for each name in a directory, without . and .., until one call returns other than
 * zero; that is the result. A symbolic link at the end of path is not followed.
 */
typedef int sw_name_visitor(int directory_fd, const char *name, void *context);
int sw_each_name(int parent_fd, const char *path, sw_name_visitor *visit, void *context);

/* The same for an open directory. It returns an error that is given in its place. */
int sw_each_name_and_close(int fd, sw_name_visitor *visit, void *context);

/* Reads a symbolic link as a string. A target that does not fit is -ENAMETOOLONG. */
int sw_read_link(int parent_fd, const char *path, char *target, size_t size);

/* Creates or atomically replaces a symbolic link. The caller excludes other writers. */
int sw_replace_link(int parent_fd, const char *path, const char *target);

/* snprintf that fails with -ENAMETOOLONG instead of truncating. */
int sw_format(char *buffer, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether the path is the directory or below it, by their text alone. */
bool sw_is_within(const char *path, const char *directory);

uint64_t sw_now_ns(void);  /* monotonic */
uint64_t sw_unix_ns(void); /* for times that servers compare, or that are stored */

/* A random number that is not zero in either half. */
uint64_t sw_random_id(void);

#endif
