/*
 * A replica's chunk map: a header in an attribute of the file, and a separate file with a slot for
 * each chunk. Both are stored as these structures. See docs/reference/formats.md.
 */
#ifndef SW_RESILIENCE_CHUNK_MAP_H
#define SW_RESILIENCE_CHUNK_MAP_H

#include "lib/common/brick.h"
#include "lib/resilience/reed_solomon.h"

#define SW_MAP_HEADER_XATTR "trusted.spillway.coded"
#define SW_CLASS_XATTR "user.spillway.class"
#define SW_BRICK_MAPS SW_BRICK_STATE "/maps"
#define SW_MAP_VERSION 1
#define SW_MAX_CODED_CHUNKS (UINT32_C(1) << 22) /* what lies past 16 TiB stays replicated */

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the formats are little-endian");

/* The map's header. For a file without a map it reads as all zeros. */
struct sw_map_header {
    uint32_t version;
    uint32_t check;
    uint64_t slots;       /* in the map; later chunks are plain */
    uint64_t coded_bytes; /* the sum of the groups' lengths; approximate after a crash */
};

/* A parity group. It never changes: new content or new holders make a group with a new id. */
struct sw_parity_group {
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
    struct sw_parity_group group;
    uint8_t local[SW_CHUNK_PAGES / 8]; /* a bit for each page written since it was coded */
};

_Static_assert(sizeof(struct sw_slot) == 256, "a slot must lie within one sector");

static inline uint64_t
sw_chunk_start(uint64_t chunk)
{
    return chunk * SW_CODING_CHUNK_BYTES;
}

/* How many chunks of a file of this size can be coded. */
static inline uint32_t
sw_chunk_count(uint64_t size)
{
    return (uint32_t)sw_min(sw_round_up(size, SW_CODING_CHUNK_BYTES) / SW_CODING_CHUNK_BYTES,
                            SW_MAX_CODED_CHUNKS);
}

/* How much of a file of this size lies in the chunk. */
static inline uint32_t
sw_chunk_length(uint64_t size, uint64_t chunk)
{
    return (uint32_t)sw_min(sw_sub_sat(size, sw_chunk_start(chunk)), SW_CODING_CHUNK_BYTES);
}

/* How many whole pages of the chunk lie before this offset in the file. */
static inline unsigned
sw_chunk_page(uint64_t offset, uint64_t chunk)
{
    return sw_chunk_length(offset, chunk) / SW_PAGE_BYTES;
}

/* Whether a slot is worth its space: a sparse file needs one for each hole before it too. */
static inline bool
sw_slot_is_worthwhile(uint64_t chunk, uint64_t file_data_bytes)
{
    return chunk * sizeof(struct sw_slot) < sw_max(SW_MIB, file_data_bytes / 16);
}

bool sw_parity_group_is_valid(const struct sw_parity_group *group);

/* Finds the next run [*first, *end) of coded pages below limit. Returns false if there is none. */
bool sw_slot_next_run(const struct sw_slot *slot, unsigned *first, unsigned *end, unsigned limit);

/* Whether the parity group has all the current bytes of a chunk of this length. */
bool sw_slot_is_fully_coded(const struct sw_slot *slot, uint32_t length);

/* Records pages [first, end) as local. The slot is emptied once no coded page is left. */
void sw_slot_localize(struct sw_slot *slot, unsigned first, unsigned end);

/* Reading gives -EPROTONOSUPPORT for an unknown version, and -EBADMSG for damage. */
int sw_map_header_read(const char *brick, struct sw_gfid gfid, struct sw_map_header *header);
int sw_map_header_write(const char *brick, struct sw_gfid gfid,
                        struct sw_map_header header); /* 0 slots: none */

/* A class is stored as "1 RS(6,4)" or "1 never". Reading gives -ENODATA if there is none. */
struct sw_class_text {
    char text[2 + sizeof(struct sw_code_text)];
};
struct sw_class_text sw_class_text(struct sw_code code);
int sw_class_read(const char *path, struct sw_code *code);

struct sw_handle sw_map_path(const char *brick, struct sw_gfid gfid);
int sw_slot_read(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot *slot);
int sw_slot_write(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot slot);

/* Like sw_slot_read, but opens the map itself. A chunk past the map's end is plain. */
int sw_slot_load(const char *brick, struct sw_gfid gfid, const struct sw_map_header *header,
                 uint64_t chunk, struct sw_slot *slot);

#endif
