/*
 * The encoder's table of the brick's files and their chunks. Only the encode loop uses it. It may
 * be out of date, which is safe because the translators check every change.
 */
#ifndef SW_DAEMONS_RESILIENCE_CHUNK_TABLE_H
#define SW_DAEMONS_RESILIENCE_CHUNK_TABLE_H

#include "daemons/resilience/encoder.h"
#include "lib/resilience/heat.h"

struct chunk {
    uint32_t number;      /* in its file */
    uint32_t local_bytes; /* of data on the replica */
    uint32_t coded_bytes; /* the length of its parity group, or 0 */
    struct sw_code code;
    uint8_t absent_shards; /* shards on bricks that are down or gone */
    bool holder_gone;      /* one of those bricks is gone for good */
    bool misplaced;        /* a shard is on a leaving brick, or too many are in one domain */
    bool slot_damaged;
    bool read_failed; /* a read found a shard missing or damaged */
    bool stale;
    uint64_t mixed_ns;   /* since when it has been mixed, or 0 */
    uint64_t touched_ns; /* the last write, self-heal's and rebalance's included */
    uint64_t retry_ns;
};

struct file_entry {
    struct sw_gfid gfid;
    uint64_t size;
    struct sw_code code;
    bool stale; /* the file and all its chunks must be read again */
    bool partly_stale;
    uint64_t rest_bytes; /* of data that is never coded, such as a small file's */
    GArray *chunks;      /* of struct chunk, sorted by number, without those that are holes */
    GArray *heats;       /* of struct sw_chunk_heat, one for each of them */
};

struct chunk_table {
    GHashTable *files;
    uint64_t written_ns; /* when a client last wrote */
};

void chunk_table_init(struct chunk_table *table);

/* Finds all the brick's files. */
void chunk_table_scan(struct chunk_table *table);

void chunk_table_note(struct chunk_table *table, const struct timed_event *event);
void chunk_table_invalidate(struct chunk_table *table);

/* Reads from the brick again whatever is stale. */
void chunk_table_refresh(struct chunk_table *table, const struct topology *topology);

struct file_entry *chunk_table_find(const struct chunk_table *table, struct sw_gfid gfid);

/* NULL if it is a hole. */
struct chunk *chunk_table_chunk(const struct file_entry *file, uint32_t number);

/* How much of [from, to) of a file is not a hole. */
uint64_t chunk_table_data_bytes(int fd, uint64_t from, uint64_t to);

#endif
