/* Boxes, and the dense arrays that fill them. Only sw_box_check accepts an invalid box. */
#ifndef SW_STAGING_BOX_H
#define SW_STAGING_BOX_H

#include "lib/common/io.h"
#include "lib/staging/spillway-staging.h"

#define SW_MAX_BOX_BYTES (UINT64_C(1) << 56)

struct sw_type {
    const char *name; /* NumPy's */
    char kind;
    uint8_t bytes;
};

/* NULL if there is no such type. */
const struct sw_type *sw_type_of(uint32_t type);

/* Returns 0, or -EINVAL or -EOVERFLOW with the cause. */
#define SW_CAUSE_SIZE 1024
int sw_box_check(const struct spillway_box *box, size_t element_bytes, char cause[SW_CAUSE_SIZE]);

static inline uint64_t
sw_box_extent(const struct spillway_box *box, size_t dimension)
{
    return box->upper[dimension] - box->lower[dimension];
}

/* Saturates at UINT64_MAX. */
uint64_t sw_box_elements(const struct spillway_box *box);

static inline uint64_t
sw_box_bytes(const struct spillway_box *box, uint32_t type)
{
    return sw_box_elements(box) * sw_type_of(type)->bytes;
}

bool sw_box_overlaps(const struct spillway_box *a, const struct spillway_box *b);
bool sw_box_contains(const struct spillway_box *outer, const struct spillway_box *inner);

/* Grows the bounds to hold the box. Bounds of no dimensions hold nothing yet. */
void sw_box_include(struct spillway_box *bounds, const struct spillway_box *box);

/* Fills in the array's strides, and returns the region's offset in it; all in bytes. */
uint64_t sw_box_strides(const struct spillway_box *array, const struct spillway_box *region,
                        size_t element_bytes, uint64_t *strides);

/*
 * Visits the longest runs of the region that are contiguous in both arrays. It stops at the first
 * result other than 0, and returns that.
 */
typedef int sw_run_visitor(uint64_t to_offset, uint64_t from_offset, uint64_t bytes, void *context);
int sw_box_each_run(const struct spillway_box *to, const struct spillway_box *from,
                    const struct spillway_box *region, size_t element_bytes, sw_run_visitor *visit,
                    void *context);

void sw_box_copy(void *to, const struct spillway_box *to_box, const void *from,
                 const struct spillway_box *from_box, const struct spillway_box *region,
                 size_t element_bytes);

/* Halves the box along its longest dimension until each part has at most so many elements. */
typedef int sw_box_visitor(const struct spillway_box *part, void *context);
int sw_box_each_part(const struct spillway_box *box, uint64_t most_elements, sw_box_visitor *visit,
                     void *context);

/* "0:4,8:16" */
struct sw_box_text {
    char text[SPILLWAY_MAX_DIMENSIONS * 42];
};
struct sw_box_text sw_box_text(const struct spillway_box *box);

/*
 * Reads that form, also with spaces and in brackets; the result is not checked. An end that is left
 * out is taken from `bounds`, unless that is NULL.
 */
int sw_box_parse(const char *text, const struct spillway_box *bounds, struct spillway_box *box);

/* Reads "0,8" into the lower corner. */
int sw_corner_parse(const char *text, struct spillway_box *box);

#endif
