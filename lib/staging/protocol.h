/*
 * Between libspillway-staging and its node's broker: plain structures on a stream socket. A reply
 * is followed by `length` bytes, which for an error are its message. Applications keep old copies
 * of the library, so the broker must go on understanding every released version.
 *
 * Below, the members of a request come before "->" and those of its reply after. An `id` names a
 * resource that the broker holds for the client: a buffer, a spooled put, or the pieces of a get.
 */
#ifndef SW_STAGING_PROTOCOL_H
#define SW_STAGING_PROTOCOL_H

#include "lib/staging/box.h"

#define SW_STAGING_PROTOCOL 1
#define SW_STAGING_SOCKET "/run/spillway-staging/socket"
#define SW_OWN_GROUP UINT32_MAX

enum sw_staging_op {
    /* name; number: the group; id: the application, or 0 for a new one -> number, id, owner */
    SW_STAGE_ATTACH,
    /* number: an owner -> a descriptor of that owner's shared memory; number: its size */
    SW_STAGE_MAP,

    /*
     * The next four carry the piece's name, version, type and box.
     * -> id, offset; flag: this client has not mapped the pages yet. On -ENOMEM, use SPOOL
     */
    SW_STAGE_RESERVE,
    /*
     * flag: write the version's .npy file; number: 1 if it need not be durable -> id; number: of
     * parts
     */
    SW_STAGE_SPOOL,
    /* id; number: the part -> its box; a descriptor to write its elements to, at offset */
    SW_STAGE_PART,
    /* id; flag: reserve again if an idle extent fits -> as RESERVE, or the .npy file's path */
    SW_STAGE_COMMIT,
    /* id: the resource to release. There is no reply */
    SW_STAGE_END,

    /* timeout -> id, owner; `number` fragments, and then the directory of their files */
    SW_STAGE_GET,
    /* version: the first to consider; a box, or 0 dimensions; timeout -> number: the version */
    SW_STAGE_NEXT,
    SW_STAGE_DESCRIBE, /* timeout -> type; number: of dimensions */
    SW_STAGE_LIST,     /* -> entries */
    SW_STAGE_FLUSH,    /* returns once all of the box is in the volume */
    SW_STAGE_DELETE,
    SW_STAGE_RETAIN,  /* number: of versions */
    SW_STAGE_PROTECT, /* text: the class */

    SW_STAGE_STATUS, /* -> JSON, as for the next two */
    SW_STAGE_BACKUP,
    SW_STAGE_RESTORE,

    SW_STAGE_COMMIT_AND_KEEP, /* as COMMIT, but the resource and its memory last until END */
    SW_STAGE_OP_COUNT
};

struct sw_staging_request {
    uint32_t protocol;
    uint32_t op;
    uint32_t flag;
    uint32_t type;
    uint64_t version;
    uint64_t id;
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
    uint64_t id;
    uint64_t offset;
    uint64_t number;
    uint64_t length;
    struct spillway_box box;
};

/* A region of the box that was asked for, and the piece to take it from. */
struct sw_fragment {
    struct spillway_box region;
    struct spillway_box piece;
    uint64_t offset;    /* of the piece's elements: in the shared memory, or in its file */
    uint64_t timestamp; /* which names the file; 0 for memory */
};

static inline uint64_t
sw_request_bytes(const struct sw_staging_request *request)
{
    return sw_box_bytes(&request->box, request->type);
}

#endif
