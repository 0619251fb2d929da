/* Reed-Solomon codes, computed by ISA-L. RS(n,k) has k data shards and n - k of parity. */
#ifndef SW_RESILIENCE_REED_SOLOMON_H
#define SW_RESILIENCE_REED_SOLOMON_H

#include "lib/common/crc.h"
#include "lib/common/io.h"

#define SW_MAX_SHARDS 24

/* Files are coded in chunks of this size. Each data shard is one run of a chunk's pages. */
#define SW_CODING_CHUNK_BYTES (4 * SW_MIB)
#define SW_CHUNK_PAGES (SW_CODING_CHUNK_BYTES / SW_PAGE_BYTES)

/* All zeros stands for no code: the data stays replicated. */
struct sw_code {
    uint8_t n;
    uint8_t k;
};

#define SW_CODE_EXPECTED "never, or a code such as RS(6,4), with 2 <= k < n <= 24"

/* Reads "RS(6,4)", "6,4", "4+2" or "never", whatever the case and spacing. */
int sw_code_parse(const char *text, struct sw_code *code);

struct sw_code_text {
    char text[16];
};
struct sw_code_text sw_code_text(struct sw_code code);

static inline bool
sw_code_is_valid(struct sw_code code)
{
    return code.k >= 2 && code.k < code.n && code.n <= SW_MAX_SHARDS;
}

static inline bool
sw_code_equal(struct sw_code a, struct sw_code b)
{
    return a.n == b.n && a.k == b.k;
}

static inline unsigned
sw_parity(struct sw_code code)
{
    return (unsigned)(code.n - code.k);
}

/* The length of each shard of a chunk that has this many bytes. */
static inline uint32_t
sw_shard_bytes(struct sw_code code, uint64_t chunk_bytes)
{
    return (uint32_t)sw_round_up((chunk_bytes + code.k - 1) / code.k, SW_PAGE_BYTES);
}

/* What a chunk's parity group takes on disk. Each shard has a page of checksums. */
static inline uint64_t
sw_parity_group_cost(struct sw_code code, uint64_t chunk_bytes)
{
    return code.n * (sw_shard_bytes(code, chunk_bytes) + SW_PAGE_BYTES);
}

/* Whether a chunk with this much data takes less space coded than replicated. */
static inline bool
sw_code_saves_space(struct sw_code code, unsigned replicas, uint32_t chunk_bytes,
                    uint64_t data_bytes)
{
    return code.n > 0 && sw_parity_group_cost(code, chunk_bytes) + replicas * SW_PAGE_BYTES <
                             replicas * data_bytes;
}

/* Whether a parity group survives the loss of a whole replica set. */
static inline bool
sw_code_outlasts_replicas(struct sw_code code, unsigned replicas)
{
    return sw_parity(code) >= replicas;
}

/* With such a code, a few bytes in a file's last chunk must not leave all of it less protected. */
static inline bool
sw_code_suits_chunk(struct sw_code code, unsigned replicas, uint32_t chunk, uint32_t chunk_bytes,
                    uint64_t data_bytes)
{
    return sw_code_saves_space(code, replicas, chunk_bytes, data_bytes) ||
           (sw_code_outlasts_replicas(code, replicas) && chunk > 0 && chunk_bytes <= SW_MIB &&
            data_bytes > 0);
}

/* Enough for all the shards of any chunk. */
static inline size_t
sw_parity_group_buffer_bytes(struct sw_code code)
{
    return (size_t)code.n * sw_shard_bytes(code, SW_CODING_CHUNK_BYTES);
}

/* The buffer holds the n shards one after another. Fills in the parity. */
void sw_encode(struct sw_code code, void *shards, uint32_t shard_bytes);

/* Computes `length` bytes of a data shard from the same range of k different shards. */
int sw_decode(struct sw_code code, const uint8_t *indexes, uint8_t **sources, unsigned wanted,
              void *result, uint32_t length);

/* Hashes a chunk's content, so that a replica can tell whether a parity group has its bytes. */
uint64_t sw_content_hash(uint64_t so_far, const void *bytes, size_t length);

#endif
