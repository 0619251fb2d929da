/*
 * Requests to a resilience translator. Other bricks and encoders send them through Gluster's own
 * connections, as the ipc fop; programs on its server can use a socket in the brick. A reply is the
 * request with its results filled in. Raise the version whenever a structure changes.
 */
#ifndef SW_RESILIENCE_PROTOCOL_H
#define SW_RESILIENCE_PROTOCOL_H

#include "lib/common/brick.h"
#include "lib/common/query.h"
#include "lib/resilience/shard.h"

#define SW_MESSAGE_VERSION 1
#define SW_MESSAGE_IPC 0x53570001 /* the ipc operation's target */
#define SW_RESILIENCE_SOCKET "resilience"
#define SW_ENCODER_SOCKET "coder"
#define SW_RUN_ENCODERS SW_RUN_DIRECTORY "/resilience"

/* Reading the virtual attribute PREFIX + QUERY on a mount gives the encoder's answer, in JSON. */
#define SW_PROTECT_PREFIX "glusterfs.spillway.protect."

#define SW_MAX_REPLICAS 8
#define SW_MAX_DOMAINS_TEXT 4000
#define SW_SOCKET_PAYLOAD_BYTES (128 * SW_KIB)
#define SW_POLL_EVENTS 2048
#define SW_LISTED_PER_PAGE 512

enum sw_message_op {
    SW_MSG_HEARTBEAT, /* -> status */
    SW_MSG_LEASE,     /* flag: an sw_lease_request. -EBUSY if it is refused */

    /* To the holder of shard `index` of the slot's parity group, for the first of `owners`: */
    SW_MSG_PUT,    /* payload, check: stores it for all the owners */
    SW_MSG_LINK,   /* likewise, but verifies and reuses the shard of donor_group_id */
    SW_MSG_GET,    /* offset, length -> payload */
    SW_MSG_VERIFY, /* flag: read all its bytes, not only its header */
    SW_MSG_DROP,

    /* To a replica of the file, about a chunk: */
    SW_MSG_DESCRIBE,    /* -> slot, size; and with flag, in index how many replicas await healing */
    SW_MSG_CLAIM,       /* -> slot, size. Allows a COMMIT of the group's id, until an IS_USED */
    SW_MSG_COMMIT,      /* slot: a durable group. -ECANCELED unless it has the replica's bytes */
    SW_MSG_FREE_BLOCKS, /* saves the map, then frees the blocks of the coded pages */
    SW_MSG_DECODE,      /* brings the chunk's bytes back to the replica */
    SW_MSG_IS_USED,     /* the group's id -> flag. An unused group can never be committed later */
    SW_MSG_CLEAN_MAP,   /* saves the file's map, or removes it if nothing is coded */
    SW_MSG_READ,        /* offset, length of the file -> payload, as clients would read it */

    /* Only on the socket: */
    SW_MSG_POLL,   /* -> an sw_encoder_poll as payload */
    SW_MSG_ANSWER, /* offset: the id of a query; payload: the text */

    /* New requests go last, since the numbers are sent between hosts: */
    SW_MSG_REPAIR_SLOT, /* to a replica: replaces a damaged slot's chunk from another */
    SW_MSG_EVACUATED,   /* -> flag: the brick is leaving, and holds no shards any more */

    /* To any brick, about the manifest of a file: */
    SW_MSG_MANIFEST_PUT,      /* payload */
    SW_MSG_MANIFEST_DESCRIBE, /* -> size, check */
    SW_MSG_MANIFEST_GET,      /* length: its size -> payload */
    SW_MSG_MANIFEST_DROP,     /* if it has the first of `owners`; or with flag, if it has `check` */

    /*
     * What has the first of `owners`, where 0 stands for any owner of a manifest. offset: 0, or as
     * in the last reply -> a page of sw_listed; size: how many; flag: more may follow.
     */
    SW_MSG_LIST_MANIFESTS,
    SW_MSG_LIST_SHARDS,

    SW_MSG_DENTRY, /* the gfid of a directory -> its sw_dentry as payload */
    SW_MSG_COUNT
};

enum sw_lease_request {
    SW_LEASE_TAKE,
    SW_LEASE_TAKE_IF_UNUSED, /* for a brick that is busier than another replica */
    SW_LEASE_RETURN,
};

/* A brick's reply to a heartbeat. */
struct sw_brick_status {
    uint32_t id;
    uint32_t peers_heard; /* how many bricks have sent it a heartbeat lately */
    uint64_t membership_digest;
    uint64_t requests_per_second;
    uint64_t free_bytes;
    uint64_t capacity_bytes;
    uint64_t has_encoder;
};

struct sw_message {
    uint8_t version;
    uint8_t op;
    uint8_t flag;
    uint8_t index;
    int32_t error;
    struct sw_gfid gfid;
    uint32_t chunk;
    uint32_t sender; /* in HEARTBEAT and LEASE; 0 in an encoder's heartbeat */
    uint64_t offset;
    uint32_t length; /* of the payload, either way */
    uint32_t check;
    uint64_t size;
    uint32_t owners[SW_MAX_REPLICAS]; /* unused ones are 0 */
    uint32_t addressee; /* if not 0, a brick with another id refuses: it has been wiped */
    uint32_t donor;
    uint64_t donor_group_id;
    struct sw_slot slot;
    struct sw_brick_status status;
};

struct sw_listed {
    struct sw_shard_name name; /* of a manifest, only the gfid */
    struct sw_shard_description shard;
    uint32_t owners[SW_MAX_REPLICAS]; /* of a manifest */
};

enum sw_event_kind {
    SW_EVENT_WRITE,    /* a client has written to the chunk */
    SW_EVENT_COPY,     /* self-heal or rebalance has written to it */
    SW_EVENT_CHUNK,    /* its slot or its blocks have changed */
    SW_EVENT_DEGRADED, /* a read of it found a shard missing or damaged */
    SW_EVENT_FILE,     /* anything about the file may have changed */
    SW_EVENT_CLASSES,  /* the class of any file may have changed */
    SW_EVENT_METADATA, /* its names, owner, mode, times or attributes have changed */
};

struct sw_event {
    struct sw_gfid gfid;
    uint32_t chunk;
    uint32_t kind;
};

/* The volume's options. */
struct sw_coding_settings {
    struct sw_code code;
    bool eager;
    bool decoding; /* for `spillway disable`: all chunks must become plain */
    uint64_t bound_percent;
    uint64_t cold_after_ns;
    uint64_t mtbf_ns;
    char domains[SW_MAX_DOMAINS_TEXT + 1];
};

struct sw_encoder_poll {
    char volume[SW_VOLUME_NAME_MAX + 1];
    uint32_t id;
    struct sw_coding_settings settings;
    uint64_t degraded_reads; /* since the brick started */
    uint64_t failed_reads;
    bool overflowed; /* events were dropped: scan the brick again */
    bool more;
    uint32_t query_count;
    struct sw_query queries[SW_POLL_QUERIES];
    uint32_t count;
    struct sw_event events[SW_POLL_EVENTS];
};

_Static_assert(sizeof(struct sw_encoder_poll) <= SW_SOCKET_PAYLOAD_BYTES,
               "a poll must fit a reply");

static inline bool
sw_op_sends_payload(enum sw_message_op op)
{
    return op == SW_MSG_PUT || op == SW_MSG_MANIFEST_PUT;
}

static inline bool
sw_op_fetches_payload(enum sw_message_op op)
{
    return op == SW_MSG_GET || op == SW_MSG_READ || op == SW_MSG_POLL ||
           op == SW_MSG_MANIFEST_GET || op == SW_MSG_LIST_MANIFESTS || op == SW_MSG_LIST_SHARDS ||
           op == SW_MSG_DENTRY;
}

static inline bool
sw_reply_has_payload(const struct sw_message *reply)
{
    return reply->error == 0 && sw_op_fetches_payload(reply->op);
}

/*
 * A call on the socket. `payload` is sent with an ANSWER, and otherwise receives up to `length`
 * bytes. Returns the reply's error, -ENOTCONN if the brick is gone, or -EPROTO.
 */
int sw_message_call(int fd, struct sw_message *message, void *payload);

#endif
