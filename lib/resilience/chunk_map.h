/*
 * Where a replica's coded chunks are: a mark on the file, and a map beside it with a slot for each
 * chunk. Both are stored as these structures. See docs/reference/formats.md.
 */
#ifndef SW_RESILIENCE_CHUNK_MAP_H
#define SW_RESILIENCE_CHUNK_MAP_H

#include "lib/common/brick.h"
#include "lib/resilience/reed_solomon.h"

#define SW_MARK_XATTR "trusted.spillway.coded"
#define SW_CLASS_XATTR "user.spillway.class"
#define SW_BRICK_MAPS SW_BRICK_HOME "/maps"
#define SW_MAX_CODED_CHUNKS (UINT32_C(1) << 22) /* what lies past 16 TiB stays replicated */

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

/* A file that has none reads as all zeros. */
struct sw_mark {
    uint32_t version;
    uint32_t check;
    uint64_t slots;       /* in the map; later chunks are plain */
    uint64_t coded_bytes; /* the sum of the stripes' lengths; after a crash, roughly */
};

/* Shards never change. New content, or new holders, make a stripe with a new id. */
struct sw_stripe {
    uint64_t id; /* 0 for a plain chunk */
    uint64_t hash;
    uint32_t length;
    struct sw_code code;
    uint16_t unused;
    uint32_t holders[SW_MAX_SHARDS];
};

struct sw_slot {
    uint32_t version;
    uint32_t check;
    struct sw_stripe stripe;
    uint8_t local[SW_CHUNK_PAGES / 8]; /* pages that were written since, and are on the replica */
};

_Static_assert(sizeof(struct sw_slot) == 256, "a slot must lie within one sector");

/* Bricks know each other by this part of their ids. */
static inline uint32_t
sw_holder_id(uint64_t brick_id)
{
    return (uint32_t)brick_id;
}

static inline uint64_t
sw_chunk_start(uint64_t chunk)
{
    return chunk * SW_CODING_CHUNK_BYTES;
}

/* How much of a file of this size lies in the chunk. */
static inline uint32_t
sw_chunk_length(uint64_t size, uint64_t chunk)
{
    return (uint32_t)sw_min(sw_sub_sat(size, sw_chunk_start(chunk)), SW_CODING_CHUNK_BYTES);
}

/* A map has a slot for every chunk before the last coded one, which a sparse file may not repay. */
static inline bool
sw_slot_pays(uint64_t chunk, uint64_t file_data_bytes)
{
    return chunk * sizeof(struct sw_slot) < sw_max(SW_MIB, file_data_bytes / 16);
}

bool sw_stripe_is_valid(const struct sw_stripe *stripe);

/* Whether the page's bytes are to be taken from the stripe. */
bool sw_slot_codes(const struct sw_slot *slot, unsigned page);

/* Finds the next run of such pages from *first on and below limit. Returns false if none is left.
 */
bool sw_slot_next_run(const struct sw_slot *slot, unsigned *first, unsigned *end, unsigned limit);

/* Whether the stripe has all the bytes of a chunk of this length. */
bool sw_slot_is_pure(const struct sw_slot *slot, uint32_t length);

/* The pages are on the replica from now on. With the last of them, the chunk becomes plain. */
void sw_slot_localize(struct sw_slot *slot, unsigned first, unsigned end);

/* Reading gives -EPROTONOSUPPORT for an unknown version, and -EBADMSG for damage. */
int sw_mark_read(const char *brick, struct sw_gfid gfid, struct sw_mark *mark);
int sw_mark_write(const char *brick, struct sw_gfid gfid, struct sw_mark mark); /* or removes it */

/* A class is stored as "1 RS(6,4)" or "1 never". Reading gives -ENODATA if there is none. */
struct sw_class_text {
    char text[2 + sizeof(struct sw_code_text)];
};
struct sw_class_text sw_class_text(struct sw_code code);
int sw_class_read(const char *path, struct sw_code *code);

struct sw_handle sw_slots_path(const char *brick, struct sw_gfid gfid);
int sw_slot_read(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot *slot);
int sw_slot_write(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot slot);

/* The same as sw_slot_read, for any chunk and with no open map. */
int sw_slot_load(const char *brick, struct sw_gfid gfid, const struct sw_mark *mark, uint64_t chunk,
                 struct sw_slot *slot);

#endif
