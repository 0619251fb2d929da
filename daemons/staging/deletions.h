/*
 * The last day's deletions, kept in the volume for nodes that have missed the event and still have
 * the pieces in memory. Called without staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_DELETIONS_H
#define SW_DAEMONS_STAGING_DELETIONS_H

#include "daemons/staging/staged.h"

/* Of what was put in these versions up to the time. */
struct deletion {
    struct key key;
    uint64_t first;
    uint64_t last;
    uint64_t until_ns;
};

/* Reads "KEY FIRST LAST UNTIL". */
bool deletion_parse(const char *text, struct deletion *deletion);

bool deletions_add(const struct deletion *deletion, GError **error);

/* An array of those since the time; or NULL. */
GArray *deletions_since(uint64_t since_ns);

#endif
