/*
 * Between libspillway-staging and its node's daemon: plain structures on a stream socket. A reply
 * is followed by `length` bytes, which for an error are its cause. Applications keep old copies of
 * the library, so the daemon must go on understanding every released version.
 */
#ifndef SW_STAGING_PROTOCOL_H
#define SW_STAGING_PROTOCOL_H

#include "lib/staging/box.h"

#define SW_STAGING_PROTOCOL 1
#define SW_STAGING_SOCKET "/run/spillway-staging/socket"
#define SW_OWN_GROUP UINT32_MAX

enum sw_staging_op {
    /* name; number: the group; ticket: the application, or 0 -> the same two; owner: the user */
    SW_STAGE_ATTACH,
    /* number: an owner -> that one's shared memory, as a descriptor; number: its size */
    SW_STAGE_MAP,

    /* These have the piece's name, version, type and box. */
    SW_STAGE_RESERVE, /* -> ticket, offset, flag: the pages are new to this client. -ENOMEM: spool
                         it */
    SW_STAGE_SPOOL,   /* -> ticket, number: of parts. With flag, it is the version's .npy file.
                         With a number, it is spooled only for lack of memory */
    SW_STAGE_PART,    /* ticket, number -> box; a descriptor to write its elements to, at offset */
    SW_STAGE_COMMIT,  /* ticket. With flag -> perhaps another, as for RESERVE. A file's -> its path
                       */
    SW_STAGE_END,     /* ticket, of any kind. It has no reply */

    SW_STAGE_GET,  /* timeout -> ticket, owner; `number` fragments, and then their files' directory
                    */
    SW_STAGE_NEXT, /* version: the first to consider; the box may have no dimensions; timeout ->
                      number */
    SW_STAGE_DESCRIBE, /* timeout -> type, number: of dimensions */
    SW_STAGE_LIST,     /* -> entries */
    SW_STAGE_FLUSH,    /* returns once all of the box is in the volume */
    SW_STAGE_DELETE,
    SW_STAGE_RETAIN,  /* number */
    SW_STAGE_PROTECT, /* text */

    SW_STAGE_STATUS, /* -> JSON, as for the next two */
    SW_STAGE_BACKUP,
    SW_STAGE_RESTORE,

    SW_STAGE_COMMIT_AND_KEEP, /* as COMMIT, but the ticket and its memory last until END */
    SW_STAGE_OP_COUNT
};

struct sw_staging_request {
    uint32_t protocol;
    uint32_t op;
    uint32_t flag;
    uint32_t type;
    uint64_t version;
    uint64_t ticket;
    uint64_t number;
    int64_t timeout_ms;
    struct spillway_box box;
    char name[SPILLWAY_MAX_NAME + 8];
    char text[32];
};

struct sw_staging_reply {
    int32_t error;
    uint32_t flag;
    uint32_t type;
    uint32_t owner;
    uint64_t ticket;
    uint64_t offset;
    uint64_t number;
    uint64_t length;
    struct spillway_box box;
};

/* A region of the box that was asked for, and the piece to take it from. */
struct sw_fragment {
    struct spillway_box region;
    struct spillway_box piece;
    uint64_t offset; /* of the piece's elements: in the shared memory, or in its file */
    uint64_t stamp;  /* which names the file; 0 for memory */
};

static inline uint64_t
sw_request_bytes(const struct sw_staging_request *request)
{
    return sw_box_elements(&request->box) * sw_type_of(request->type)->bytes;
}

#endif
