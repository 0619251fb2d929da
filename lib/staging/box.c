#include "lib/staging/box.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct sw_type *
sw_type_of(uint32_t type)
{
    static const struct sw_type types[] = {
        {"bool", 'b', 1},      {"int8", 'i', 1},       {"uint8", 'u', 1},   {"int16", 'i', 2},
        {"uint16", 'u', 2},    {"int32", 'i', 4},      {"uint32", 'u', 4},  {"int64", 'i', 8},
        {"uint64", 'u', 8},    {"float16", 'f', 2},    {"float32", 'f', 4}, {"float64", 'f', 8},
        {"complex64", 'c', 8}, {"complex128", 'c', 16}};

    return type >= 1 && type <= SW_COUNT(types) ? &types[type - 1] : NULL;
}

int
sw_box_check(const struct spillway_box *box, size_t element_bytes, char cause[SW_CAUSE_SIZE])
{
    if (!box || box->dimensions < 1 || box->dimensions > SPILLWAY_MAX_DIMENSIONS) {
        (void)sw_format(cause, SW_CAUSE_SIZE, "a box has 1 to %d dimensions",
                        SPILLWAY_MAX_DIMENSIONS);
        return -EINVAL;
    }
    for (size_t d = 0; d < box->dimensions; d++) {
        bool too_far = box->upper[d] > SPILLWAY_MAX_INDEX;

        if (too_far || box->upper[d] <= box->lower[d]) {
            (void)sw_format(cause, SW_CAUSE_SIZE, "the box [%s] %s in dimension %zu",
                            sw_box_text(box).text,
                            too_far                         ? "goes past 2^62"
                            : box->upper[d] < box->lower[d] ? "is inverted"
                                                            : "is empty",
                            d);
            return too_far ? -EOVERFLOW : -EINVAL;
        }
    }
    if (sw_box_elements(box) <= SW_MAX_BOX_BYTES / element_bytes)
        return 0;
    (void)sw_format(cause, SW_CAUSE_SIZE, "the box [%s] overflows: it has more than 2^56 bytes",
                    sw_box_text(box).text);
    return -EOVERFLOW;
}

uint64_t
sw_box_elements(const struct spillway_box *box)
{
    uint64_t elements = 1;

    for (size_t d = 0; d < box->dimensions; d++) {
        if (__builtin_mul_overflow(elements, sw_box_extent(box, d), &elements))
            return UINT64_MAX;
    }
    return elements;
}

bool
sw_box_overlaps(const struct spillway_box *a, const struct spillway_box *b)
{
    for (size_t d = 0; d < a->dimensions; d++) {
        if (a->upper[d] <= b->lower[d] || b->upper[d] <= a->lower[d])
            return false;
    }
    return a->dimensions == b->dimensions;
}

bool
sw_box_contains(const struct spillway_box *outer, const struct spillway_box *inner)
{
    for (size_t d = 0; d < inner->dimensions; d++) {
        if (inner->lower[d] < outer->lower[d] || inner->upper[d] > outer->upper[d])
            return false;
    }
    return outer->dimensions == inner->dimensions;
}

void
sw_box_include(struct spillway_box *bounds, const struct spillway_box *box)
{
    if (bounds->dimensions == 0)
        *bounds = *box;
    for (size_t d = 0; d < box->dimensions; d++) {
        bounds->lower[d] = sw_min(bounds->lower[d], box->lower[d]);
        bounds->upper[d] = sw_max(bounds->upper[d], box->upper[d]);
    }
}

uint64_t
sw_box_strides(const struct spillway_box *array, const struct spillway_box *region,
               size_t element_bytes, uint64_t *strides)
{
    uint64_t stride = element_bytes;
    uint64_t offset = 0;

    for (size_t d = array->dimensions; d-- > 0; stride *= sw_box_extent(array, d)) {
        strides[d] = stride;
        offset += (region->lower[d] - array->lower[d]) * stride;
    }
    return offset;
}

int
sw_box_each_run(const struct spillway_box *to, const struct spillway_box *from,
                const struct spillway_box *region, size_t element_bytes, sw_run_visitor *visit,
                void *context)
{
    uint64_t to_strides[SPILLWAY_MAX_DIMENSIONS] = {0};
    uint64_t from_strides[SPILLWAY_MAX_DIMENSIONS] = {0};
    uint64_t index[SPILLWAY_MAX_DIMENSIONS] = {0};
    uint64_t to_offset = sw_box_strides(to, region, element_bytes, to_strides);
    uint64_t from_offset = sw_box_strides(from, region, element_bytes, from_strides);
    uint64_t bytes = element_bytes;
    size_t outer = region->dimensions; /* the dimensions from here on are inside a run */

    for (; outer > 0 && to_strides[outer - 1] == bytes && from_strides[outer - 1] == bytes; outer--)
        bytes *= sw_box_extent(region, outer - 1);
    for (;;) {
        int rc = visit(to_offset, from_offset, bytes, context);
        size_t d = outer;

        for (; d > 0 && index[d - 1] + 1 == sw_box_extent(region, d - 1); d--) {
            to_offset -= index[d - 1] * to_strides[d - 1];
            from_offset -= index[d - 1] * from_strides[d - 1];
            index[d - 1] = 0;
        }
        if (rc != 0 || d == 0)
            return rc;
        index[d - 1]++;
        to_offset += to_strides[d - 1];
        from_offset += from_strides[d - 1];
    }
}

struct arrays {
    char *to;
    const char *from;
};

static int
copy_run(uint64_t to_offset, uint64_t from_offset, uint64_t bytes, void *context)
{
    const struct arrays *arrays = context;

    memcpy(arrays->to + to_offset, arrays->from + from_offset, bytes);
    return 0;
}

void
sw_box_copy(void *to, const struct spillway_box *to_box, const void *from,
            const struct spillway_box *from_box, const struct spillway_box *region,
            size_t element_bytes)
{
    (void)sw_box_each_run(to_box, from_box, region, element_bytes, copy_run,
                          &(struct arrays){to, from});
}

int
sw_box_each_part(const struct spillway_box *box, uint64_t most_elements, sw_box_visitor *visit,
                 void *context)
{
    struct spillway_box pending[128]; /* enough: each halving leaves at most 2/3 of up to 2^56 */
    size_t count = 1;
    int rc = 0;

    pending[0] = *box;
    while (rc == 0 && count > 0) {
        struct spillway_box part = pending[--count];
        size_t longest = 0;

        if (sw_box_elements(&part) <= sw_max(most_elements, 1)) {
            rc = visit(&part, context);
            continue;
        }
        for (size_t d = 1; d < part.dimensions; d++)
            longest = sw_box_extent(&part, d) > sw_box_extent(&part, longest) ? d : longest;
        pending[count] = pending[count + 1] = part;
        pending[count].lower[longest] = pending[count + 1].upper[longest] =
            part.lower[longest] + sw_box_extent(&part, longest) / 2;
        count += 2;
    }
    return rc;
}

struct sw_box_text
sw_box_text(const struct spillway_box *box)
{
    struct sw_box_text result = {""};

    for (size_t d = 0, used = 0; d < box->dimensions; d++, used = strlen(result.text))
        (void)sw_format(result.text + used, sizeof(result.text) - used, "%s%" PRIu64 ":%" PRIu64,
                        d ? "," : "", box->lower[d], box->upper[d]);
    return result;
}

#define BLANKS " \t\r\n"

/* Leaves *value if there is no number. One that overflows saturates, so sw_box_check refuses it. */
static bool
take_index(const char **text, uint64_t *value)
{
    char *end;

    *text += strspn(*text, BLANKS);
    if (**text < '0' || **text > '9')
        return false;
    *value = strtoull(*text, &end, 10);
    *text = end + strspn(end, BLANKS);
    return true;
}

static int
parse(const char *text, bool ranges, const struct spillway_box *bounds, struct spillway_box *box)
{
    text += strspn(text, BLANKS);
    const char *closing = *text == '[' ? "]" : *text == '(' ? ")" : "";
    text += strlen(closing);

    *box = bounds ? *bounds : (struct spillway_box){0};
    box->dimensions = 0;
    do {
        size_t d = box->dimensions++;
        bool may_omit = bounds && d < bounds->dimensions;

        if (d == SPILLWAY_MAX_DIMENSIONS || !(take_index(&text, &box->lower[d]) || may_omit) ||
            (ranges && (*text++ != ':' || !(take_index(&text, &box->upper[d]) || may_omit))))
            return -EINVAL;
        if (*text != ',')
            break;
        text += 1 + strspn(text + 1, BLANKS);
    } while (*text != *closing);
    if (strncmp(text, closing, strlen(closing)) != 0)
        return -EINVAL;
    text += strlen(closing);
    return text[strspn(text, BLANKS)] ? -EINVAL : 0;
}

int
sw_box_parse(const char *text, const struct spillway_box *bounds, struct spillway_box *box)
{
    return parse(text, true, bounds, box);
}

int
sw_corner_parse(const char *text, struct spillway_box *box)
{
    return parse(text, false, NULL, box);
}
