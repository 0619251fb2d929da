/* How far a scan of fsck has come, kept on the brick so that it can be resumed. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_PROGRESS_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_FSCK_PROGRESS_H

#include "lib/common/brick.h"

#include <glib.h>

/* A part is the objects and hidden copies whose gfids begin with one byte. */
#define FSCK_PARTS 256

/* What a scan has found wrong. It counts only once it has been examined again. */
struct fsck_suspect {
    struct sw_gfid gfid;
    bool is_copy;
    uint64_t copy_id;
};

struct fsck_progress {
    bool deep;
    bool is_done[FSCK_PARTS];
    uint64_t files;   /* in those parts */
    GArray *suspects; /* likewise */
};

/* Changes nothing unless an unfinished scan has left its progress, and was at least as deep. */
void fsck_progress_load(struct fsck_progress *progress, const char *brick);
void fsck_progress_save(const struct fsck_progress *progress, const char *brick);
void fsck_progress_remove(const char *brick);

#endif
