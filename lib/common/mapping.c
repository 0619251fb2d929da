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
sw_map_huge_page(void)
{
    char *mapped = mmap(NULL, 2 * SW_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;

    size_t before = -(uintptr_t)mapped % SW_HUGE_PAGE_BYTES;
    char *page = mapped + before;
    if (before > 0)
        (void)munmap(mapped, before);
    (void)munmap(page + SW_HUGE_PAGE_BYTES, SW_HUGE_PAGE_BYTES - before);
    (void)madvise(page, SW_HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return keep_from_forks(page, SW_HUGE_PAGE_BYTES);
}
