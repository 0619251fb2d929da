#include "client/preload/pagecache.h"

#include "client/preload/transfer.h"
#include "lib/common/io.h"

#include <unistd.h>

bool
pagecache_is_visible(int fd)
{
    return sw_cached_pages(fd, 0, 1) >= 0;
}

uint64_t
pagecache_end(int fd, uint64_t from, uint64_t to)
{
    int64_t count = sw_cached_pages(fd, from, to);
    struct statx status;

    if (count == 0)
        return from;
    if (count < 0) {
        if (!get_cached_status(fd, &status))
            return to;
        return sw_min(sw_max(from, sw_round_up(status.stx_size, page_bytes())), to);
    }

    /* There is a page at or after `held`, and none from `clear` on. */
    uint64_t held = from / page_bytes();
    uint64_t clear = sw_round_up(to, page_bytes()) / page_bytes();
    while (held + 1 < clear) {
        uint64_t page = held + (clear - held) / 2;

        *(sw_cached_pages(fd, page * page_bytes(), to) == 0 ? &clear : &held) = page;
    }
    return sw_min(clear * page_bytes(), to);
}

uint64_t
pagecache_start(int fd, uint64_t from, uint64_t to)
{
    int64_t count = sw_cached_pages(fd, from, to);
    if (count <= 0)
        return count == 0 ? to : from;

    /* There is no page before `clear`, and one before `held`. */
    uint64_t clear = from / page_bytes();
    uint64_t held = sw_round_up(to, page_bytes()) / page_bytes();
    while (clear + 1 < held) {
        uint64_t page = clear + (held - clear) / 2;

        *(sw_cached_pages(fd, from, page * page_bytes()) == 0 ? &clear : &held) = page;
    }
    return sw_max(clear * page_bytes(), from);
}

bool
pagecache_has_pages(int fd, uint64_t from, uint64_t to)
{
    return sw_cached_pages(fd, from, to) > 0;
}

/* Not by posix_fadvise, which the library interposes. */
void
pagecache_drop(int fd, uint64_t from, uint64_t to)
{
    uint64_t start = sw_round_down(from, page_bytes());

    (void)syscall(SYS_fadvise64, fd, start, sw_round_up(to, page_bytes()) - start,
                  POSIX_FADV_DONTNEED);
}
