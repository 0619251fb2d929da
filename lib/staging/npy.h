/* The header of NumPy's .npy files, and the names of those that hold pieces. */
#ifndef SW_STAGING_NPY_H
#define SW_STAGING_NPY_H

#include "lib/staging/box.h"

#define SW_NPY_MAX_HEADER_BYTES 10000 /* as in NumPy */

struct sw_npy {
    uint32_t type;
    struct spillway_box box; /* from 0 */
    bool is_swapped;
    bool is_fortran;
    size_t header_bytes;
};

/* `length` bytes are the start of the file. Returns NULL, or what is wrong with it. */
const char *sw_npy_parse(const char *bytes, size_t length, struct sw_npy *npy);

struct sw_npy_header {
    size_t length;
    char bytes[256];
};

struct sw_npy_header sw_npy_header(uint32_t type, const struct spillway_box *box);

/* TIMESTAMP-LOWER-LOWER....npy, in hexadecimal. The box's size is the shape in the header. */
struct sw_piece_name {
    char text[17 * (SPILLWAY_MAX_DIMENSIONS + 1) + 8];
};

struct sw_piece_name sw_piece_name(uint64_t timestamp, const struct spillway_box *box);
int sw_piece_name_parse(const char *text, uint64_t *timestamp, struct spillway_box *corner);

#endif
