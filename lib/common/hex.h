/* Bytes as lower-case hexadecimal text. */
#ifndef SW_COMMON_HEX_H
#define SW_COMMON_HEX_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The text needs room for twice the length, and one. */
void sw_hex(const void *bytes, size_t length, char *text);

/* Reads `digits` characters. Returns the number of bytes, or -EINVAL, also if they do not fit. */
ssize_t sw_unhex(const char *text, size_t digits, void *bytes, size_t size);

/* Reads exactly 16 lower-case hexadecimal digits. Returns what follows them, or NULL. */
const char *sw_id_parse(const char *text, uint64_t *id);

struct sw_id_text {
    char text[17];
};
struct sw_id_text sw_id_text(uint64_t id);

#endif
