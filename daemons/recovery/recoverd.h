/*
 * spillway-recoverd, the coordinator of one volume.
 *
 *   catalog    what is known of each input, kept on this node so that it outlives any brick
 *   inputs     keeps the catalog true, and reads new inputs back for their checksums
 *   changes    acts on the reports that clients have left on the bricks
 *   recovery   one for each damaged input: its stripes' states, and the readers that wait
 *   crew       threads that probe and fetch, fairly between files
 *   fetcher    processes that read sources as the files' owners
 *   patrol     watches the bricks, and moves what was fetched to its proper place
 *   backend    the file system
 */
#ifndef SW_DAEMONS_RECOVERY_RECOVERD_H
#define SW_DAEMONS_RECOVERY_RECOVERD_H

#include "lib/program/config.h"
#include "lib/program/rpc.h"
#include "lib/recovery/source/record.h"

struct recoverd {
    struct sw_config config;
    const struct backend *backend;
};

/* Set before any thread starts. */
extern struct recoverd recoverd;

/* Returns false, at once, when the daemon is stopping. */
bool recoverd_pause(uint64_t ns);
bool recoverd_is_stopping(void);
void recoverd_stop(void);

/* Replies. The message, and the cause that it may end with, are for logs and users. */
json_t *reply_error(int error, const char *format, ...) G_GNUC_PRINTF(2, 3);
json_t *reply_again(void);
json_t *reply_unsupported(void);

#endif
