/*
 * What the stripe translator, the tier translator and movers tell each other about a striped file.
 * docs/design/stripes.md explains the protocol, and docs/reference/formats.md what is stored.
 */
#ifndef SW_BUFFER_STRIPE_PROTOCOL_H
#define SW_BUFFER_STRIPE_PROTOCOL_H

#include "lib/common/io.h"
#include "lib/common/shard.h"

#include <errno.h>

#define SW_MIN_STRIPE_BYTES SW_MIB
#define SW_STRIPE_UNIT_BYTES (64 * SW_KIB) /* a stripe is a whole number of a copy's blocks */
#define SW_MAP_PAGE_STRIPES 4096
#define SW_MAX_STRIPES (UINT64_C(1024) * SW_MAP_PAGE_STRIPES)

/* A brick's answer to a client that takes a striped file for a plain one. */
#define SW_IS_STRIPED EREMCHG

/* A sw_stripe_note: as the xattr of an fsetxattr, or in the xdata of an ftruncate. */
#define SW_STRIPE_NOTE_KEY "glusterfs.spillway.stripe-note"
#define SW_STRIPE_LAYOUT_KEY                                                                       \
    "spillway.stripe-layout" /* in its reply's xdata: a sw_stripe_layout                           \
                              */
#define SW_STRIPE_SIZE_BEFORE_KEY "spillway.size-before" /* likewise: a number */
#define SW_STRIPE_FROM_COPY_KEY "spillway.from-copy" /* in a read's: from the whole file's copy */
#define SW_STRIPE_BASE_ONLY_KEY                                                                    \
    "spillway.base-only" /* in a seek's or an append's: the first stripe is meant */

#define SW_STRIPE_STATE_XATTR "trusted.spillway.stripes" /* of a base file */
#define SW_STRIPE_LABEL_XATTR "trusted.spillway.stripe"  /* of a stripe file */

#define SW_STRIPE_PROOF_KEY "spillway.stripe-proof" /* in a seek's xdata: a sw_stripe_proof */

/* Whether the xattr is part of a base file's layout or map. */
bool sw_is_layout_xattr(const char *name);

/* Virtual xattrs. */
#define SW_VIRTUAL_PREFIX "glusterfs.spillway."
/* Of a base file, with a page's number: a sw_stripe_page. Ends a truncation that was interrupted.
 */
#define SW_STRIPE_PAGE_XATTR SW_VIRTUAL_PREFIX "stripe-map."
/* Of a base file, with "N.NAME": the virtual xattr SW_VIRTUAL_PREFIX NAME of its stripe N. */
#define SW_STRIPE_FORWARD_XATTR SW_VIRTUAL_PREFIX "stripe."
/*
 * Of the root: reading it fails with ENOTCONN while a replica set is down. With ".GFID", it also
 * fails with EEXIST if a brick has that file, even if it is removed and only open; and with
 * ".GFID+", if a brick has yet to remove its stripes.
 */
#define SW_ALL_BRICKS_XATTR SW_VIRTUAL_PREFIX "all-bricks"
/* Of a stripe file, for root: a sw_stripe_status. Setting it to an assembly's id asks for a copy.
 */
#define SW_STRIPE_COPY_XATTR SW_VIRTUAL_PREFIX "stripe-copy"

/* Setting it on a stripe file makes its creation durable; on the shard directory, all removals. */
#define SW_STRIPE_DURABLE_XATTR SW_VIRTUAL_PREFIX "stripe-durable"

/* The messages consist of 64-bit numbers, which sw_stripe_encode makes little-endian. */
#define SW_STRIPE_PROTOCOL_VERSION 1

struct sw_stripe_layout {
    uint64_t version;
    uint64_t stripe_bytes; /* 0 if the file is plain */
    uint64_t size;
    uint64_t truncations;   /* how often the file has shrunk */
    uint64_t is_truncating; /* stripe files may still have bytes from beyond the size */
    uint64_t unmapped;      /* Gluster's sharding may have made stripe files below this number */
    uint64_t mapped;        /* how many stripes the map has */
    uint64_t mapped_end;    /* one past the last of them */
};

enum sw_note_kind {
    SW_NOTE_BEGIN = 1, /* stripes are about to change. Makes a plain file striped */
    SW_NOTE_MAP,       /* the stripe file with the number `from` exists */
    SW_NOTE_CONFIRM,   /* and it does so durably */
    SW_NOTE_WROTE,     /* [from, to) has changed. Void if the file has been truncated meanwhile */
    SW_NOTE_RESIZE,    /* the size becomes `to`. Only this comes with an ftruncate */
    SW_NOTE_CUT,       /* the stripe files have been cut to the size `to` */
};

struct sw_stripe_note {
    uint64_t version;
    uint64_t kind;
    uint64_t stripe_bytes;
    uint64_t truncations;
    uint64_t from;
    uint64_t to;
    uint64_t is_sync;
};

/* One page of the map of the stripe files that exist. A file never leaves the map. */
struct sw_stripe_page {
    struct sw_stripe_layout layout;
    struct sw_stripe_bits {
        uint64_t exist;
        uint64_t are_confirmed;
    } words[SW_MAP_PAGE_STRIPES / 64];
};

/* A stripe file, as one replica has it. */
struct sw_stripe_status {
    uint64_t version;
    uint64_t size;
    uint64_t brick_id;
    uint64_t copy_id; /* 0 unless it has all of the stripe */
    uint64_t sum_is_inline;
    uint64_t inline_sum;
    uint64_t label_hash;
    uint64_t wanted_assembly; /* while a request for a copy is waiting */
    uint64_t error;           /* why the last request for a copy has failed */
};

/* With the proof of a lease on a stripe file. */
struct sw_stripe_proof {
    uint64_t version;
    uint64_t flags; /* of the holder's descriptor of the whole file */
    uint64_t stripe_bytes;
};

/* Sets the version, and puts the message into the order of the wire. */
void sw_stripe_encode(void *message, size_t size);

/* -EPROTO unless the bytes are a message of that size and of this version. */
int sw_stripe_decode(void *message, size_t size, const void *bytes, size_t length);

static inline bool
sw_is_stripe_size(uint64_t bytes)
{
    return bytes >= SW_MIN_STRIPE_BYTES && bytes % SW_STRIPE_UNIT_BYTES == 0 &&
           bytes <= INT64_MAX / SW_MAX_STRIPES;
}

/* Whether the file reaches beyond its base file. */
static inline bool
sw_has_stripes(const struct sw_stripe_layout *layout)
{
    return layout->stripe_bytes > 0 && layout->size > layout->stripe_bytes;
}

/* One past the last stripe that may have a file. */
static inline uint64_t
sw_stripe_files_end(const struct sw_stripe_layout *layout)
{
    return sw_max(layout->unmapped, layout->mapped_end);
}

/*
 * The layout is synced whenever this grows. So a stripe file that a power failure has taken out of
 * the map is still below it, unless it is empty.
 */
static inline uint64_t
sw_stripe_files_bound(const struct sw_stripe_layout *layout)
{
    uint64_t bound = 16;

    while (bound < sw_min(layout->mapped_end, SW_MAX_STRIPES))
        bound *= 2;
    return sw_max(bound, layout->unmapped);
}

/* Each stripe file counts as full. Programs only compare this with the size, to look for holes. */
uint64_t sw_stripe_blocks(const struct sw_stripe_layout *layout);

enum sw_stripe_presence {
    SW_STRIPE_HOLE,
    SW_STRIPE_CONFIRMED,   /* it is lost if its file is missing */
    SW_STRIPE_UNCONFIRMED, /* it is a hole if its file is missing */
};

/* The page must be that of the stripe, which must not be the first. */
enum sw_stripe_presence sw_stripe_presence(const struct sw_stripe_page *page, uint64_t stripe);

/* What a stripe file's brick needs to know of the whole file. */
struct sw_stripe_label {
    uint64_t stripe_bytes;
    bool is_pinned;
    uint32_t owner;
    uint32_t group;
    struct sw_dentry dentry; /* of the base file */
};

#define SW_STRIPE_LABEL_SIZE (56 + SW_DENTRY_TEXT_SIZE)

void sw_stripe_label_format(const struct sw_stripe_label *label, char text[SW_STRIPE_LABEL_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_stripe_label_parse(const char *text, struct sw_stripe_label *label);

uint64_t sw_stripe_label_hash(const struct sw_stripe_label *label);

#endif
