#include "lib/staging/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define ALIGNMENT 64
#define MALFORMED "its header is malformed"

/* Where the value of a key begins in Python's text of a dictionary. */
static const char *
value_of(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *end = at + strlen(key);

        if (at > text && (at[-1] == '\'' || at[-1] == '"') && *end == at[-1]) {
            end += 1 + strspn(end + 1, " ");
            return *end == ':' ? end + 1 + strspn(end + 1, " ") : "";
        }
    }
    return "";
}

static const char *
parse_type(const char *text, struct sw_npy *npy)
{
    char quote = *text;
    char *end = NULL;

    if (quote != '\'' && quote != '"')
        return quote == '[' ? "its elements are records: put each field as a variable" : MALFORMED;
    char order = *++text;
    text += order && strchr("<>|=", order);
    unsigned long bytes = *text ? strtoul(text + 1, &end, 10) : 0;
    for (npy->type = 1; sw_type_of(npy->type); npy->type++) {
        if (sw_type_of(npy->type)->kind == *text && sw_type_of(npy->type)->bytes == bytes && end &&
            *end == quote) {
            npy->is_swapped = order == '>';
            return NULL;
        }
    }
    return "its elements are not booleans, integers, or real or complex numbers of a usual size";
}

static const char *
parse_shape(const char *text, struct sw_npy *npy)
{
    char plain[256];
    size_t length = strcspn(text, ")");
    struct spillway_box shape;
    size_t kept = 0;

    if (*text != '(' || !text[length] || length + 2 > sizeof(plain))
        return MALFORMED;
    for (size_t i = 0; i <= length; i++) {
        if (text[i] != 'L' && text[i] != ' ') /* Python 2 marked its long integers */
            plain[kept++] = text[i];
    }
    plain[kept] = '\0';
    if (kept == 2)
        return "it has no dimensions: give it the shape (1,)";
    if (sw_corner_parse(plain, &shape) < 0)
        return shape.dimensions > SPILLWAY_MAX_DIMENSIONS ? "it has more than 8 dimensions"
                                                          : MALFORMED;
    npy->box.dimensions = shape.dimensions;
    memcpy(npy->box.upper, shape.lower, sizeof(shape.lower));
    return NULL;
}

const char *
sw_npy_parse(const char *bytes, size_t length, struct sw_npy *npy)
{
    const size_t magic = strlen(MAGIC);
    char text[SW_NPY_MAX_HEADER_BYTES + 1];
    uint32_t text_length = 0;

    *npy = (struct sw_npy){0};
    if (length >= 2 && memcmp(bytes, "PK", 2) == 0)
        return "it is an archive, such as .npz: take the .npy file out of it";
    if (length < magic + 6 || memcmp(bytes, MAGIC, magic) != 0)
        return "it is no .npy file";
    if (bytes[magic] < 1 || bytes[magic] > 3)
        return "it is of an unknown version of the .npy format";

    size_t start = magic + (bytes[magic] == 1 ? 4 : 6);
    memcpy(&text_length, bytes + magic + 2, start - magic - 2);
    npy->header_bytes = start + text_length;
    if (npy->header_bytes > sw_min(length, SW_NPY_MAX_HEADER_BYTES))
        return "its header is cut short, or longer than 10000 bytes";
    memcpy(text, bytes + start, text_length);
    text[text_length] = '\0';

    const char *order = value_of(text, "fortran_order");
    const char *problem = parse_type(value_of(text, "descr"), npy);
    npy->is_fortran = strncmp(order, "True", 4) == 0;
    if (!problem && !npy->is_fortran && strncmp(order, "False", 5) != 0)
        problem = MALFORMED;
    return problem ? problem : parse_shape(value_of(text, "shape"), npy);
}

struct sw_npy_header
sw_npy_header(uint32_t type, const struct spillway_box *box)
{
    const struct sw_type *element = sw_type_of(type);
    struct sw_npy_header header = {0, MAGIC "\x01"};
    const size_t start = strlen(MAGIC) + 4;
    char *text = header.bytes + start;
    size_t capacity = sizeof(header.bytes) - start;

    (void)sw_format(text, capacity, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
                    element->bytes == 1 ? '|' : '<', element->kind, element->bytes);
    for (size_t d = 0; d < box->dimensions; d++)
        (void)sw_format(text + strlen(text), capacity - strlen(text), "%" PRIu64 ",",
                        sw_box_extent(box, d));
    (void)sw_format(text + strlen(text), capacity - strlen(text), ")}");

    size_t used = strlen(text);
    header.length = sw_round_up(start + used + 1, ALIGNMENT);
    memset(text + used, ' ', header.length - start - used);
    header.bytes[header.length - 1] = '\n';
    header.bytes[start - 2] = (char)(header.length - start);
    return header;
}

struct sw_piece_name
sw_piece_name(uint64_t timestamp, const struct spillway_box *box)
{
    struct sw_piece_name name;

    (void)sw_format(name.text, sizeof(name.text), "%" PRIx64, timestamp);
    for (size_t d = 0; d < box->dimensions; d++)
        (void)sw_format(name.text + strlen(name.text), sizeof(name.text) - strlen(name.text),
                        "-%" PRIx64 "%s", box->lower[d], d + 1 == box->dimensions ? ".npy" : "");
    return name;
}

int
sw_piece_name_parse(const char *text, uint64_t *timestamp, struct spillway_box *corner)
{
    char *end;

    *corner = (struct spillway_box){0};
    *timestamp = strtoull(text, &end, 16);
    while (*end == '-' && corner->dimensions < SPILLWAY_MAX_DIMENSIONS)
        corner->lower[corner->dimensions++] = strtoull(end + 1, &end, 16);
    return corner->dimensions > 0 && strcmp(sw_piece_name(*timestamp, corner).text, text) == 0
               ? 0
               : -EINVAL;
}
