/* CRC-32C, with no initial or final inversion. */
#ifndef SW_COMMON_CRC_H
#define SW_COMMON_CRC_H

#include <isa-l/crc.h>
#include <stddef.h>

static inline uint32_t
sw_crc(uint32_t seed, const void *bytes, size_t length)
{
    return crc32_iscsi((unsigned char *)bytes, (int)length, seed);
}

#endif
