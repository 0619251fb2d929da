/*
 * Preloaded into a lab's bricks and daemons, this injects the faults that have to come from inside:
 * a crash just before the Nth call that changes a file system, a clock that is off, a full
 * quota, and a write-back that fails. It needs nothing of the product, so no step can be left
 * without a crash point.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>
#include <xfs/xfs.h>

enum fault {
    KILL_CALLER,
    CUT_BRICKS,
    CUT_PFS_TOO,
    KILL_OTHER,
};

/* Shared with `lab` and with tests/stress/fault_injector.py. */
static struct control {
    _Atomic int64_t clock_seconds;
    _Atomic int64_t full_uid;
    _Atomic int64_t bad_sync;
    _Atomic int64_t countdown; /* 0 while it is not armed */
    int64_t fault;
    int64_t other_pid;
    int64_t counts_gluster; /* its calls too, and not only Spillway's */
    char counted[64];       /* only the sites that begin like this */
    char site[136];         /* filled in when it fires */
} * control;

static _Atomic int64_t *skew_seconds; /* of this server alone, which has a /run of its own */

static void *
map(const char *path, size_t size)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *mapped =
        fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (fd >= 0)
        close(fd);
    return mapped == MAP_FAILED ? NULL : mapped;
}

__attribute__((constructor)) static void
attach(void)
{
    const char *name = program_invocation_short_name;

    if (strcmp(name, "glusterfsd") == 0 || strstr(name, "spillway")) {
        control = map("/run/lab/fault-control", sizeof(*control));
        skew_seconds = map("/run/clock-skew", sizeof(*skew_seconds));
    }
}

static bool
is_spillway(const void *caller, Dl_info *module)
{
    return dladdr(caller, module) && (strstr(module->dli_fname, "/xlator/user/") ||
                                      strstr(basename(module->dli_fname), "spillway"));
}

/* As after a loss of power, nothing that is not on the device yet will get there. */
static void
cut_power(const char *pattern)
{
    glob_t found = {0};
    uint32_t how = XFS_FSOP_GOING_FLAGS_NOLOGFLUSH;

    (void)glob(pattern, GLOB_ONLYDIR, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        (void)ioctl(open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC), XFS_IOC_GOINGDOWN, &how);
}

static void
step(const char *call, const void *caller)
{
    Dl_info module = {""};
    char site[sizeof(control->site)];

    if (!control || control->countdown <= 0 ||
        !(is_spillway(caller, &module) || control->counts_gluster))
        return;
    (void)snprintf(site, sizeof(site), "%s at %s+%#tx", call, basename(module.dli_fname),
                   (const char *)caller - (const char *)module.dli_fbase);
    if (strncmp(site, control->counted, strlen(control->counted)) != 0 || --control->countdown != 0)
        return;
    if (control->fault == CUT_BRICKS || control->fault == CUT_PFS_TOO)
        cut_power("/run/lab/brick[0-9]");
    if (control->fault == CUT_PFS_TOO)
        cut_power("/run/lab/pfs-device");
    memcpy(control->site, site, strlen(site));
    (void)kill(control->fault == KILL_OTHER ? (pid_t)control->other_pid : getpid(), SIGKILL);
}

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ? next : (next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                        \
    })

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define STEP(type, name, parameters, arguments)                                                    \
    type name parameters                                                                           \
    {                                                                                              \
        step(#name, __builtin_return_address(0));                                                  \
        return NEXT(name) arguments;                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
STEP(ssize_t, pwrite64, (int a, const void *b, size_t c, off64_t d), (a, b, c, d))
STEP(int, ftruncate64, (int a, off64_t b), (a, b))
STEP(int, fallocate64, (int a, int b, off64_t c, off64_t d), (a, b, c, d))
STEP(int, fdatasync, (int a), (a))
STEP(int, fchmod, (int a, mode_t b), (a, b))
STEP(int, futimens, (int a, const struct timespec b[2]), (a, b))
STEP(int, fsetxattr, (int a, const char *b, const void *c, size_t d, int e), (a, b, c, d, e))
STEP(int, setxattr, (const char *a, const char *b, const void *c, size_t d, int e), (a, b, c, d, e))
STEP(int, lsetxattr, (const char *a, const char *b, const void *c, size_t d, int e), (a, b, c, d, e))
STEP(int, lremovexattr, (const char *a, const char *b), (a, b))
STEP(int, mkdirat, (int a, const char *b, mode_t c), (a, b, c))
STEP(int, linkat, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e))
STEP(int, symlinkat, (const char *a, int b, const char *c), (a, b, c))
STEP(int, rename, (const char *a, const char *b), (a, b))
STEP(int, renameat, (int a, const char *b, int c, const char *d), (a, b, c, d))
STEP(int, renameat2, (int a, const char *b, int c, const char *d, unsigned e), (a, b, c, d, e))
STEP(int, unlink, (const char *a), (a))
STEP(int, unlinkat, (int a, const char *b, int c), (a, b, c))
/* clang-format on */

int
fchown(int fd, uid_t owner, gid_t group)
{
    step("fchown", __builtin_return_address(0));
    if (!control || control->full_uid == 0 || control->full_uid != owner ||
        !is_spillway(__builtin_return_address(0), &(Dl_info){0}))
        return NEXT(fchown)(fd, owner, group);
    errno = EDQUOT;
    return -1;
}

static bool
is_on_pfs(int fd)
{
    struct stat file;
    struct stat pfs;

    return fstat(fd, &file) == 0 && stat("/run/lab/pfs-device", &pfs) == 0 &&
           file.st_dev == pfs.st_dev;
}

int
fsync(int fd)
{
    step("fsync", __builtin_return_address(0));
    if (!control || !control->bad_sync ||
        strcmp(program_invocation_short_name, "glusterfsd") != 0 || !is_on_pfs(fd))
        return NEXT(fsync)(fd);
    control->bad_sync = 0;
    errno = EIO;
    return -1;
}

int
clock_gettime(clockid_t clock, struct timespec *time)
{
    int rc = NEXT(clock_gettime)(clock, time);
    int64_t seconds = (control ? control->clock_seconds : 0) + (skew_seconds ? *skew_seconds : 0);

    if (seconds != 0 && clock == CLOCK_REALTIME &&
        is_spillway(__builtin_return_address(0), &(Dl_info){0}))
        time->tv_sec += seconds;
    return rc;
}
