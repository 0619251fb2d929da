/* FNV-1a with a final mix. Servers compare these hashes, so the function is part of the formats. */
#ifndef SW_COMMON_HASH_H
#define SW_COMMON_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Pass an earlier result as the seed to hash several things together. */
static inline uint64_t
sw_hash(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < length; i++) /* the analyzer cannot take an integer apart */
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 33) * UINT64_C(0xff51afd7ed558ccd);
    return hash ^ hash >> 33;
}

#endif
