/* Sources are read by child processes that have the rights of the file's owner, and no others. */
#ifndef SW_FETCHER_H
#define SW_FETCHER_H

#include "daemons/recoverd/recoverd.h"
#include "lib/source/session.h"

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

/* The main function of `spillway-recoverd --fetcher`. */
int fetcher_main(void);

#endif
