/*
 * A heartbeat says which digests its sender has published, and how current they are. See
 * docs/reference/formats.md.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_HEARTBEAT_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_HEARTBEAT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct digest_list_hash {
    unsigned char bytes[32];
};

/* Times are Unix times. */
struct heartbeat {
    uint64_t sent_ns;
    uint64_t known_ns; /* the digests include every change up to this time */
    bool wants_resend; /* the sender cannot read the digests that are meant for it */
    bool all_jobs;     /* a brick asks to hear of all jobs, or is told that it does */
    /* From a brick, 1 if it shares in total-demotion-rate. To such a brick, how many do. */
    uint64_t demoting_bricks;
    struct digest_list_hash digests; /* so that none can be left out, or replaced by an older one */
};

/* The table has each digest's revision by its job's id, both as pointers to uint64_t. */
struct digest_list_hash digest_list_hash(GHashTable *revisions);

/* The caller frees the text. */
char *heartbeat_format(const struct heartbeat *heartbeat);
bool heartbeat_parse(const char *text, struct heartbeat *heartbeat);

#endif
