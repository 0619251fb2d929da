/* Sources are read by child processes that have the rights of the file's owner, and no others. */
#ifndef SW_DAEMONS_RECOVERY_FETCHER_H
#define SW_DAEMONS_RECOVERY_FETCHER_H

#include "daemons/recovery/recoverd.h"
#include "lib/recovery/source/session.h"

struct fetch {
    const char *record;
    const struct sw_source *source;
    uint32_t owner;
    uint64_t segment;
    size_t mirror; /* to try first; left at the one that worked */
    sw_sink *sink; /* must verify what it gets: that segment, or all if the server ignores ranges */
    void *context;
};

/* Tries each mirror, and retries busy ones for recovery-retry-time. */
bool fetcher_fetch(struct fetch *fetch, GError **error);

/* Ends fetchers that have long been idle, and keeps a spare one ready, since starting is slow. */
void fetcher_maintain_pool(void);
void fetcher_stop_all(void);

#endif
