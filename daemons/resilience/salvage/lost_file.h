/* A file whose replicas are all gone: what the other bricks still hold of it. */
#ifndef SW_DAEMONS_RESILIENCE_SALVAGE_LOST_FILE_H
#define SW_DAEMONS_RESILIENCE_SALVAGE_LOST_FILE_H

#include "lib/resilience/rpc/peers.h"

#include <glib.h>

struct lost_file {
    struct sw_gfid gfid;
    struct sw_peers *peers;
    GArray *manifests; /* of struct holding */
    GArray *shards;    /* likewise, sorted by chunk */
};

/* What its manifest says. */
struct description {
    bool is_current; /* enough bricks agree on it to rule out one that missed a change */
    uint64_t size;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    struct timespec modified;
    GVariant *names;
    GVariant *attributes;
    GVariant *hashes;
};

/* Returns a set of struct lost_file, or NULL unless every brick answers. */
GHashTable *lost_files_find(struct sw_peers *peers);

/* Returns false if no manifest can be read. */
bool lost_file_describe(const struct lost_file *file, struct description *description);
void description_clear(struct description *description);

/* 0 for a hole. */
uint64_t description_hash(const struct description *description, uint32_t chunk);

/* Returns bytes that have this hash, which the caller frees; or NULL. */
void *lost_file_read(const struct lost_file *file, uint32_t chunk, uint32_t length, uint64_t hash);

/* Removes its manifests and shards. */
bool lost_file_discard(const struct lost_file *file);

#endif
