#include "lib/buffer/stripe/base_file.h"

#include "lib/common/units.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define STATE_TEXT_SIZE 128
#define PAGE_HEADER_BYTES 5 /* the version, and the activation */
#define PAGE_BYTES (PAGE_HEADER_BYTES + SW_MAP_PAGE_STRIPES / 4)

/* The first number in one of Gluster's xattrs, or 0 if there is none. */
static int64_t
read_number(const char *path, const char *name)
{
    uint64_t numbers[4];
    int length = sw_check((int)getxattr(path, name, numbers, sizeof(numbers)));

    if (length < 0)
        return length == -ENODATA ? 0 : length;
    return length < (int)sizeof(*numbers) || be64toh(*numbers) > INT64_MAX
               ? -EBADMSG
               : (int64_t)be64toh(*numbers);
}

/* Self-heal can leave the xattrs on a plain file, which is told by its length. */
static int
read_sizes(const char *path, uint64_t base_bytes, struct sw_stripe_layout *layout)
{
    int64_t stripe_bytes = read_number(path, SW_SHARD_BLOCK_XATTR);

    *layout = (struct sw_stripe_layout){.size = base_bytes};
    if (stripe_bytes <= 0 || (uint64_t)stripe_bytes < base_bytes)
        return stripe_bytes < 0 ? (int)stripe_bytes : 0;

    int64_t size = read_number(path, SW_SHARD_SIZE_XATTR);
    layout->stripe_bytes = (uint64_t)stripe_bytes;
    layout->size = size < 0 ? 0 : (uint64_t)size;
    return size < 0 ? (int)size : 0;
}

uint64_t
sw_base_file_whole_size(const char *path, uint64_t base_bytes)
{
    struct sw_stripe_layout layout;

    return base_bytes >= SW_MIN_STRIPE_BYTES && read_sizes(path, base_bytes, &layout) == 0
               ? sw_max(layout.size, base_bytes)
               : base_bytes;
}

static void
format_state(uint32_t activation, const struct sw_stripe_layout *layout, char text[STATE_TEXT_SIZE])
{
    (void)sw_format(text, STATE_TEXT_SIZE,
                    "1 %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                    activation, layout->truncations, layout->is_truncating, layout->unmapped,
                    layout->mapped, layout->mapped_end);
}

int
sw_base_file_read_layout(const char *path, uint32_t activation, uint64_t base_bytes,
                         struct sw_stripe_layout *layout)
{
    char text[STATE_TEXT_SIZE] = "";
    uint64_t stored_activation = 0;
    int rc = read_sizes(path, base_bytes, layout);

    if (rc < 0 || layout->stripe_bytes == 0)
        return rc;
    rc = sw_check((int)getxattr(path, SW_STRIPE_STATE_XATTR, text, sizeof(text) - 1));
    if (rc < 0 && rc != -ENODATA)
        return rc;
    if (rc >= 0) {
        const char *rest = sw_parse_field(text + 1, UINT32_MAX, &stored_activation);

        rest = sw_parse_field(rest, UINT64_MAX, &layout->truncations);
        rest = sw_parse_field(rest, 1, &layout->is_truncating);
        rest = sw_parse_field(rest, INT64_MAX, &layout->unmapped);
        rest = sw_parse_field(rest, INT64_MAX, &layout->mapped);
        rest = sw_parse_field(rest, SW_MAX_STRIPES, &layout->mapped_end);
        if (text[0] != '1' || !rest || *rest)
            return text[0] != '1' ? -EPROTONOSUPPORT : -EBADMSG;
        if (stored_activation == activation)
            return 1;
    }
    layout->unmapped =
        sw_max(sw_stripe_files_end(layout),
               layout->size / layout->stripe_bytes + (layout->size % layout->stripe_bytes > 0));
    layout->mapped = layout->mapped_end = 0;
    return 0;
}

/* The stripe size comes last, since it is what makes a file striped. */
int
sw_base_file_write_layout(const char *path, uint32_t activation,
                          const struct sw_stripe_layout *stored,
                          const struct sw_stripe_layout *layout)
{
    uint64_t sizes[4] = {htobe64(layout->size), 0, htobe64(sw_stripe_blocks(layout))};
    uint64_t stripe_bytes = htobe64(layout->stripe_bytes);
    char text[STATE_TEXT_SIZE];
    char stored_text[STATE_TEXT_SIZE] = "";
    int rc = 0;

    format_state(activation, layout, text);
    if (stored)
        format_state(activation, stored, stored_text);
    if (strcmp(text, stored_text) != 0)
        rc = sw_check(setxattr(path, SW_STRIPE_STATE_XATTR, text, strlen(text), 0));
    if (rc == 0 && (!stored || stored->size != layout->size || stored->mapped != layout->mapped))
        rc = sw_check(setxattr(path, SW_SHARD_SIZE_XATTR, sizes, sizeof(sizes), 0));
    if (rc == 0 && !stored)
        rc = sw_check(setxattr(path, SW_SHARD_BLOCK_XATTR, &stripe_bytes, sizeof(stripe_bytes), 0));
    return rc;
}

struct page_name {
    char text[sizeof(SW_STRIPE_STATE_XATTR) + 21];
};

static struct page_name
page_name(uint64_t number)
{
    struct page_name name;

    (void)sw_format(name.text, sizeof(name.text), SW_STRIPE_STATE_XATTR ".%" PRIu64, number);
    return name;
}

static void
swap_order(struct sw_stripe_page *page)
{
    for (struct sw_stripe_bits *word = page->words; word < page->words + SW_COUNT(page->words);
         word++)
        *word = (struct sw_stripe_bits){htole64(word->exist), htole64(word->are_confirmed)};
}

int
sw_base_file_read_page(const char *path, uint32_t activation, uint64_t number,
                       struct sw_stripe_page *page)
{
    unsigned char bytes[PAGE_BYTES] = {1};
    uint32_t expected = htole32(activation);
    int rc = sw_check((int)getxattr(path, page_name(number).text, bytes, sizeof(bytes)));

    if ((rc < 0 && rc != -ENODATA) || bytes[0] != 1)
        return rc < 0 ? rc : -EPROTONOSUPPORT;
    if (memcmp(bytes + 1, &expected, sizeof(expected)) != 0)
        memset(bytes, 0, sizeof(bytes));
    memcpy(page->words, bytes + PAGE_HEADER_BYTES, sizeof(page->words));
    swap_order(page);
    return 0;
}

/* Trailing zeros are left out, so that a small map fits into the inode. */
int
sw_base_file_write_page(const char *path, uint32_t activation, uint64_t number,
                        const struct sw_stripe_page *page)
{
    unsigned char bytes[PAGE_BYTES] = {1};
    size_t length = sizeof(bytes);
    struct sw_stripe_page stored = *page;

    memcpy(bytes + 1, &(uint32_t){htole32(activation)}, sizeof(uint32_t));
    swap_order(&stored);
    memcpy(bytes + PAGE_HEADER_BYTES, stored.words, sizeof(stored.words));
    while (length > PAGE_HEADER_BYTES && bytes[length - 1] == 0)
        length--;
    return sw_check(setxattr(path, page_name(number).text, bytes, length, 0));
}

int
sw_base_file_each_stripe(const char *path, uint32_t activation,
                         const struct sw_stripe_layout *layout, sw_stripe_visitor *visit,
                         void *context)
{
    struct sw_stripe_page page = {*layout};
    int rc = 0;

    for (uint64_t stripe = 1; rc == 0 && stripe < sw_stripe_files_end(layout); stripe++) {
        if (stripe == 1 || stripe % SW_MAP_PAGE_STRIPES == 0)
            rc = sw_base_file_read_page(path, activation, stripe / SW_MAP_PAGE_STRIPES, &page);
        if (rc == 0 && sw_stripe_presence(&page, stripe) != SW_STRIPE_HOLE)
            rc = visit(stripe, sw_stripe_presence(&page, stripe), context);
    }
    return rc;
}

int
sw_base_file_copy_layout(const char *from, const char *to)
{
    char *names = malloc(XATTR_LIST_MAX);
    int length = names ? sw_check((int)listxattr(from, names, XATTR_LIST_MAX)) : -ENOMEM;
    int rc = length < 0 ? length : 0;

    for (const char *name = names; rc == 0 && name < names + length; name += strlen(name) + 1) {
        char value[PAGE_BYTES];

        if (!sw_is_layout_xattr(name))
            continue;
        rc = sw_check((int)getxattr(from, name, value, sizeof(value)));
        rc = rc < 0 ? rc : sw_check(setxattr(to, name, value, (size_t)rc, 0));
    }
    free(names);
    return rc;
}
