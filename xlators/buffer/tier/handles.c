#include "xlators/buffer/tier/handles.h"

#include "lib/buffer/journal.h"
#include "lib/common/brick.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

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

/* The file counts as alive, so that its copies stay, until a lookup puts the handle back. */
static void
give_up(struct tier *tier, struct sw_gfid gfid, int rc)
{
    struct tier_file *file = sw_file_get(tier->table, gfid);

    tier_log(tier, ERROR, "cannot put back the handle of %s: %s", sw_gfid_text(gfid).text,
             strerror(-rc));
    if (file) {
        tier_file_keep_loaded(file);
        (void)tier_file_error(file);
    }
    sw_file_put(file);
}

void
tier_restore_handles(struct tier *tier, int journal_fd, uint64_t first, uint64_t end)
{
    for (uint64_t at = sw_max(first, sw_sub_sat(end, RECENT_ENTRIES)); at < end; at++) {
        struct sw_entry entry;
        int rc = sw_journal_get(journal_fd, at, &entry) == 0 && entry.kind == SW_ENTRY_NAME
                     ? restore(tier->self.brick, &entry)
                     : 0;

        if (rc < 0)
            give_up(tier, entry.gfid, rc);
    }
}
