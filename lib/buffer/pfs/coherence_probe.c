#include "lib/buffer/pfs/coherence_probe.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Indexed by enum sw_probe_link, by OLD plus that, and by LOCK. */
static const char *const parts[] = {"question", "answer", "old-question", "old-answer", "lock"};
enum {
    OLD = 2,
    LOCK = 4
};

static struct sw_pfs_path
path_of(uint64_t id, size_t part)
{
    return sw_pfs_format_path("probe-%s-%s", sw_id_text(id).text, parts[part]);
}

int
sw_probe_open(int hidden_fd, uint64_t id, bool create)
{
    return sw_pfs_open_name(hidden_fd, path_of(id, LOCK).text,
                            O_RDWR | (create ? O_CREAT | O_EXCL : 0));
}

/*
 * The old link is renamed, not removed: a client with a stale name cache would notice a removed
 * inode, and so pass the test.
 */
int
sw_probe_put(int hidden_fd, uint64_t id, enum sw_probe_link link, const char *target)
{
    if (!*target)
        return 0;
    (void)sw_pfs_rename(hidden_fd, path_of(id, link).text, hidden_fd, path_of(id, OLD + link).text,
                        0);
    return sw_pfs_symlink(target, hidden_fd, path_of(id, link).text);
}

void
sw_probe_get(int hidden_fd, uint64_t id, enum sw_probe_link link, char target[SW_PROBE_TARGET_SIZE])
{
    if (sw_pfs_read_link(hidden_fd, path_of(id, link).text, target, SW_PROBE_TARGET_SIZE) < 0)
        target[0] = '\0';
}

void
sw_probe_remove(int hidden_fd, uint64_t id)
{
    for (size_t part = 0; part < SW_COUNT(parts); part++)
        (void)sw_pfs_unlink(hidden_fd, path_of(id, part).text, 0);
}
