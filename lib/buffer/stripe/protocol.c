#include "lib/buffer/stripe/protocol.h"

#include "lib/common/hash.h"
#include "lib/common/units.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <string.h>

static void
swap_order(uint64_t *numbers, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*numbers); i++)
        numbers[i] = htole64(numbers[i]);
}

void
sw_stripe_encode(void *message, size_t size)
{
    *(uint64_t *)message = SW_STRIPE_PROTOCOL_VERSION;
    swap_order(message, size);
}

int
sw_stripe_decode(void *message, size_t size, const void *bytes, size_t length)
{
    if (length != size)
        return -EPROTO;
    swap_order(memmove(message, bytes, size), size);
    return *(uint64_t *)message == SW_STRIPE_PROTOCOL_VERSION ? 0 : -EPROTO;
}

bool
sw_is_layout_xattr(const char *name)
{
    return strcmp(name, SW_SHARD_BLOCK_XATTR) == 0 || strcmp(name, SW_SHARD_SIZE_XATTR) == 0 ||
           strncmp(name, SW_STRIPE_STATE_XATTR, strlen(SW_STRIPE_STATE_XATTR)) == 0;
}

uint64_t
sw_stripe_blocks(const struct sw_stripe_layout *layout)
{
    uint64_t stripes = sw_max(layout->unmapped, 1) + layout->mapped;

    return sw_round_up(layout->stripe_bytes == 0 || stripes > layout->size / layout->stripe_bytes
                           ? layout->size
                           : stripes * layout->stripe_bytes,
                       512) /
           512;
}

enum sw_stripe_presence
sw_stripe_presence(const struct sw_stripe_page *page, uint64_t stripe)
{
    const struct sw_stripe_bits *word = &page->words[stripe % SW_MAP_PAGE_STRIPES / 64];
    uint64_t bit = UINT64_C(1) << stripe % 64;

    if (word->are_confirmed & bit)
        return SW_STRIPE_CONFIRMED;
    return (word->exist & bit) || stripe < page->layout.unmapped ? SW_STRIPE_UNCONFIRMED
                                                                 : SW_STRIPE_HOLE;
}

void
sw_stripe_label_format(const struct sw_stripe_label *label, char text[SW_STRIPE_LABEL_SIZE])
{
    char dentry[SW_DENTRY_TEXT_SIZE];

    sw_dentry_format(&label->dentry, dentry);
    (void)sw_format(text, SW_STRIPE_LABEL_SIZE, "1 %" PRIu64 " %d %" PRIu32 " %" PRIu32 " %s",
                    label->stripe_bytes, label->is_pinned, label->owner, label->group, dentry);
}

int
sw_stripe_label_parse(const char *text, struct sw_stripe_label *label)
{
    struct sw_stripe_label found = {0};
    uint64_t is_pinned = 0;
    uint64_t owner = 0;
    uint64_t group = 0;

    if (strncmp(text, "1 ", 2) != 0)
        return isdigit((unsigned char)text[0]) ? -EPROTONOSUPPORT : -EBADMSG;
    text = sw_parse_field(text + 1, INT64_MAX, &found.stripe_bytes);
    text = sw_parse_field(text, 1, &is_pinned);
    text = sw_parse_field(text, UINT32_MAX, &owner);
    text = sw_parse_field(text, UINT32_MAX, &group);
    if (!text || *text != ' ' || sw_dentry_parse(text + 1, &found.dentry) < 0 ||
        !sw_is_stripe_size(found.stripe_bytes))
        return -EBADMSG;
    found.is_pinned = is_pinned;
    found.owner = (uint32_t)owner;
    found.group = (uint32_t)group;
    *label = found;
    return 0;
}

uint64_t
sw_stripe_label_hash(const struct sw_stripe_label *label)
{
    char text[SW_STRIPE_LABEL_SIZE];

    sw_stripe_label_format(label, text);
    return sw_hash(0, text, strlen(text)) | 1;
}
