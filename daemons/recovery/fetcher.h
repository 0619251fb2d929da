/* Sources are read by child processes that have the rights of the file's owner, and no others. */
#ifndef SW_DAEMONS_RECOVERY_FETCHER_H
#define SW_DAEMONS_RECOVERY_FETCHER_H

#include "daemons/recovery/recoverd.h"
#include "lib/recovery/source/session.h"

struct fetch {
    const char *record;
    const struct sw_source *source;
    uint32_t owner;
    uint64_t stripe;
    size_t mirror; /* to try first; left at the one that worked */
    sw_sink *sink; /* gets that stripe, or all if the server ignores ranges. It must check them */
    void *context;
};

/* Tries all mirrors, and again while they are busy. */
bool fetcher_fetch(struct fetch *fetch, GError **error);

/* Ends those that have long been idle, and keeps a spare one ready, as starting takes a while. */
void fetchers_tend(void);
void fetchers_stop(void);

#endif
