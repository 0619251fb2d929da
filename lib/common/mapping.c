#include "lib/common/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int
sw_shared_memory_create(size_t bytes)
{
    SW_AUTO_FD fd = sw_check(memfd_create("spillway", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    int rc = fd < 0 ? fd : sw_check(ftruncate(fd, (off_t)bytes));

    rc = rc < 0 ? rc : sw_check(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
    return rc < 0 ? rc : sw_steal(&fd);
}

static void *
keep_from_forks(void *memory, size_t bytes)
{
    if (madvise(memory, bytes, MADV_DONTFORK) == 0)
        return memory;
    (void)munmap(memory, bytes);
    return NULL;
}

void *
sw_shared_memory_map(int fd, size_t bytes)
{
    /* The preload library's mmap would take it for one of the program's files. */
    void *memory =
        (void *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return memory == MAP_FAILED ? NULL : keep_from_forks(memory, bytes);
}

void *
sw_map_aligned(size_t bytes, int protection, int flags, int fd, uint64_t offset)
{
    size_t reserved = bytes + SW_HUGE_PAGE_BYTES;
    char *area = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;

    size_t before = -(uintptr_t)area % SW_HUGE_PAGE_BYTES;
    if (mmap(area + before, bytes, protection, flags | MAP_FIXED, fd, (off_t)offset) ==
        MAP_FAILED) {
        (void)munmap(area, reserved);
        return NULL;
    }
    if (before > 0)
        (void)munmap(area, before);
    (void)munmap(area + before + bytes, SW_HUGE_PAGE_BYTES - before);
    return area + before;
}

void *
sw_map_huge_page(void)
{
    void *page = sw_map_aligned(SW_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (!page)
        return NULL;
    (void)madvise(page, SW_HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return keep_from_forks(page, SW_HUGE_PAGE_BYTES);
}
