#include "xlators/tier/handles.h"

#include "lib/base/io.h"
#include "lib/base/units.h"
#include "lib/format/brick.h"
#include "lib/format/journal.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* Far more than the operations of 64 I/O threads add, while one of them is held up. */
#define RECENT_ENTRIES 65536

static int
restore(const char *brick, const struct sw_entry *entry)
{
    struct sw_handle handle = sw_brick_handle(brick, entry->gfid);
    char path[PATH_MAX];
    struct stat status;
    struct sw_gfid found;

    if (lstat(handle.path, &status) == 0 ||
        sw_format(path, sizeof(path), "%s/%s", sw_brick_handle(brick, entry->place.parent).path,
                  entry->place.name) < 0 ||
        lstat(path, &status) < 0 || sw_brick_gfid(path, &found) < 0 ||
        !sw_gfid_equal(found, entry->gfid))
        return 0;
    return S_ISDIR(status.st_mode) ? sw_brick_restore_handle(brick, entry->gfid, &entry->place)
                                   : sw_check(linkat(AT_FDCWD, path, AT_FDCWD, handle.path, 0));
}

int
tier_restore_handles(const char *brick, int journal_fd, uint64_t first, uint64_t end)
{
    int rc = 0;

    for (uint64_t at = sw_max(first, sw_less(end, RECENT_ENTRIES)); rc == 0 && at < end; at++) {
        struct sw_entry entry;

        if (sw_journal_get(journal_fd, at, &entry) == 0 && entry.kind == SW_ENTRY_NAME)
            rc = restore(brick, &entry);
    }
    return rc;
}
