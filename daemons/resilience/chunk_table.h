/* The brick's files and their chunks. It belongs to one thread, and is only ever advice. */
#ifndef SW_DAEMONS_RESILIENCE_CHUNK_TABLE_H
#define SW_DAEMONS_RESILIENCE_CHUNK_TABLE_H

#include "daemons/resilience/encoder.h"
#include "lib/resilience/heat.h"

struct chunk {
    uint32_t number;      /* in its file */
    uint32_t local_bytes; /* of data on the replica */
    uint32_t coded_bytes; /* the length of its stripe, or 0 */
    struct sw_code code;
    uint8_t absent;  /* shards on bricks that are down or gone */
    bool replaced;   /* one of those bricks is gone for good */
    bool misplaced;  /* others are on a brick that is leaving, or too many in one domain */
    bool unreadable; /* its slot is */
    bool missed;     /* a read found a shard missing or damaged */
    bool stale;
    uint64_t mixed_ns;   /* since when it has had both a stripe and local bytes */
    uint64_t touched_ns; /* by any write */
    uint64_t retry_ns;
};

struct account {
    struct sw_gfid gfid;
    uint64_t size;
    struct sw_code code;
    bool stale; /* all of it */
    bool partly_stale;
    uint64_t rest_bytes; /* of data outside the chunks: a small file has none */
    GArray *chunks; /* of struct chunk, in order: those that have data or a stripe, or may have */
    GArray *heats;  /* of struct sw_writes, one for each of them */
};

struct ledger {
    GHashTable *accounts;
    uint64_t written_ns; /* when a client last wrote */
};

void ledger_init(struct ledger *ledger);

/* Finds all the brick's files. */
void ledger_scan(struct ledger *ledger);

void ledger_note(struct ledger *ledger, const struct timed_event *event);
void ledger_doubt_all(struct ledger *ledger);

/* Looks again at whatever may have changed. */
void ledger_refresh(struct ledger *ledger, const struct scene *scene);

struct account *ledger_find(const struct ledger *ledger, struct sw_gfid gfid);

/* NULL if it is a hole. */
struct chunk *account_chunk(const struct account *account, uint32_t number);

/* How much of [from, to) of a file is not a hole. */
uint64_t data_bytes(int fd, uint64_t from, uint64_t to);

#endif
