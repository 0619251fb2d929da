/* The tier record: a file's state, in one xattr on the brick. See docs/reference/formats.md. */
#ifndef SW_BUFFER_RECORD_H
#define SW_BUFFER_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SW_RECORD_XATTR "trusted.spillway.tier"
#define SW_RECORD_MAX_SIZE 95

/* Virtual and read-only, on any mount: "VERSION STATE". */
#define SW_STATE_XATTR "glusterfs.spillway.state"

enum sw_state {
    SW_DIRTY,  /* the SSD has the only current bytes; so has a file without a record */
    SW_CLEAN,  /* the SSD and the PFS have the same bytes */
    SW_STUB,   /* the PFS has the only bytes */
    SW_DIRECT, /* bytes below local_bytes are on the SSD, the rest is written through */
    SW_STATE_COUNT
};

/* [from, to), in whole blocks of a copy. SW_SPAN_END stands for no end. */
struct sw_span {
    uint64_t from;
    uint64_t to;
};

#define SW_SPAN_END (UINT64_C(1) << 63)

/*
 * Copy ids of files that Spillway did not write, and that have no checksums. All other ids are
 * random, and have a bit in each half.
 */
#define SW_IMPORTED_COPY_ID 1 /* the PFS's visible file, which Spillway has not touched */
#define SW_ADOPTED_COPY_ID 2  /* a hidden link to that, made before the volume's first change */

static inline bool
sw_is_foreign_copy(uint64_t copy_id)
{
    return copy_id == SW_IMPORTED_COPY_ID || copy_id == SW_ADOPTED_COPY_ID;
}

struct sw_record {
    enum sw_state state;
    bool sum_is_inline;   /* the copy is a single block, and has no checksum file */
    uint32_t inline_sum;  /* that block's checksum */
    uint32_t activation;  /* the activation in which the file became clean */
    uint32_t session;     /* the run of the brick in which the unsynced span's checksums are good */
    uint64_t copy_id;     /* the last complete copy, which the PFS tree shows; or 0 */
    uint64_t spill_id;    /* the incomplete copy behind a direct file; or 0 */
    uint64_t local_bytes; /* a direct file's boundary */
    uint64_t blocks;      /* 512-byte blocks to report on top of the brick file's own */
    /* Of a direct file: where the copy may have been changed since it was synced. Only there can
     * a crash leave checksums that lag behind the data. */
    struct sw_span unsynced;
    /* Of a direct file whose spill copy is an overlay: where unchanged blocks are still only in the
     * last complete copy. It may end within a block. */
    struct sw_span inherited;
    union {
        uint64_t stamp;    /* of an adopted copy: see sw_copy_stamp */
        uint64_t ctime_ns; /* of an imported file, on the PFS */
    };
    uint32_t link_count; /* likewise */
};

const char *sw_state_name(enum sw_state state);

/* Whether the brick's file holds all the bytes. */
static inline bool
sw_is_resident(enum sw_state state)
{
    return state == SW_DIRTY || state == SW_CLEAN;
}

/* Whether the PFS holds all the bytes, durably. */
static inline bool
sw_is_drained(enum sw_state state)
{
    return state == SW_CLEAN || state == SW_STUB;
}

static inline bool
sw_has_overlay(const struct sw_record *record)
{
    return record->inherited.from < record->inherited.to;
}

static inline bool
sw_is_imported(const struct sw_record *record)
{
    return record->copy_id == SW_IMPORTED_COPY_ID;
}

/* The copy that holds the bytes which the brick's file lacks. */
static inline uint64_t
sw_backing_id(const struct sw_record *record)
{
    return record->spill_id ? record->spill_id : record->copy_id;
}

/* A record with only what outlasts every change of state: the last copy. */
static inline struct sw_record
sw_record_reset(const struct sw_record *old)
{
    return (struct sw_record){.copy_id = old->copy_id, .stamp = old->stamp};
}

/* Whether the members agree with the state. Any other record would be read back as damaged. */
bool sw_record_is_valid(const struct sw_record *record);

/* Returns the length. */
size_t sw_record_encode(const struct sw_record *record, unsigned char bytes[SW_RECORD_MAX_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_record_decode(const unsigned char *bytes, size_t length, struct sw_record *record);

/* Neither follows a symbolic link. A file without a record reads as dirty. */
int sw_record_read(const char *path, struct sw_record *record);
int sw_record_write(const char *path, const struct sw_record *record);

/* The same, for an open file. */
int sw_record_write_fd(int fd, const struct sw_record *record);

#endif
