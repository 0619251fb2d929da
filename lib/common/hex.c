#include "lib/common/hex.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char alphabet[16] = "0123456789abcdef";

void
sw_hex(const void *bytes, size_t length, char *text)
{
    for (const unsigned char *byte = bytes; length-- > 0; byte++) {
        *text++ = alphabet[*byte >> 4];
        *text++ = alphabet[*byte & 15];
    }
    *text = '\0';
}

ssize_t
sw_unhex(const char *text, size_t digits, void *bytes, size_t size)
{
    if (digits % 2 != 0 || digits / 2 > size)
        return -EINVAL;
    for (size_t i = 0; i < digits / 2; i++) {
        const char *high = memchr(alphabet, text[2 * i], sizeof(alphabet));
        const char *low = high ? memchr(alphabet, text[2 * i + 1], sizeof(alphabet)) : NULL;

        if (!low)
            return -EINVAL;
        ((unsigned char *)bytes)[i] = (unsigned char)((high - alphabet) << 4 | (low - alphabet));
    }
    return (ssize_t)(digits / 2);
}

const char *
sw_id_parse(const char *text, uint64_t *id)
{
    *id = 0;
    for (int i = 0; i < 16; i++) {
        const char *digit = memchr(alphabet, text[i], sizeof(alphabet));
        if (!digit)
            return NULL;
        *id = *id << 4 | (uint64_t)(digit - alphabet);
    }
    return text + 16;
}

struct sw_id_text
sw_id_text(uint64_t id)
{
    struct sw_id_text result;

    (void)snprintf(result.text, sizeof(result.text), "%016" PRIx64, id);
    return result;
}
