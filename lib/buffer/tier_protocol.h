/*
 * The protocol between spillwayd and the tier translator: one request, one reply, over a
 * SOCK_SEQPACKET socket inside the brick that only root can reach. Both ends run on one host, so
 * messages are plain structures. Raise the version whenever one changes.
 */
#ifndef SW_BUFFER_TIER_PROTOCOL_H
#define SW_BUFFER_TIER_PROTOCOL_H

#include "lib/buffer/pfs/lustre_striping.h"
#include "lib/buffer/policy/revision.h"
#include "lib/buffer/record.h"
#include "lib/buffer/stripe/stripe_file.h"
#include "lib/common/brick.h"
#include "lib/common/query.h"

#define SW_TIER_PROTOCOL_VERSION 10
#define SW_TIER_SOCKET "control"
#define SW_POLL_FILES 128
#define SW_POLL_JOBS 32
#define SW_POLL_HELD 64
#define SW_MAX_CLAIMS 64 /* of one connection */
#define SW_MAX_CAPPED_OWNERS 256

/* Virtual, on any mount: reading this and a question gives spillwayd's answer, in JSON. */
#define SW_ASK_PREFIX "glusterfs.spillway.ask."

/* A question that begins with this, a brick's id and a dot is answered by that brick alone. */
#define SW_ASK_BRICK "@"

/*
 * Virtual, with a brick's id: any other replica answers with "1 BLAMED IS-CHANGING", from its
 * sw_brick_heal_state. That brick fails the call, so that AFR passes it on.
 */
#define SW_OTHER_REPLICA_XATTR "glusterfs.spillway.other-replica."

#define SW_PFS_XATTR "glusterfs.spillway.pfs" /* virtual: the volume's PFS directory */

/* Virtual, for any user: "1 STATE BYTES HOST:BRICK" of the file on the brick that answers. */
#define SW_PLACE_XATTR "glusterfs.spillway.place"
#define SW_PLACE_TEXT_SIZE (SW_BRICK_PATH_MAX + 128)

/* Has an empty file with the layout of each removed file whose stripe files may still exist. */
#define SW_BRICK_REMOVED SW_BRICK_STATE "/removed"

/* Each comment names the request's members that are used, and after "->" the reply's. */
enum sw_op {
    SW_OP_HELLO, /* -> hello */
    /* flag: space is being freed; bytes: undrained bytes; cache_floor_bytes; brick_count -> poll */
    SW_OP_POLL,
    SW_OP_DESCRIBE, /* gfid -> file */
    SW_OP_DENTRY,   /* gfid of a directory -> its dentry, read while no rename is under way */
    SW_OP_USES,     /* gfid, copy_id -> use */
    SW_OP_JOURNAL,  /* -> use.journal_end, read while no fop is under way */
    /* gfid, copy_id that may be created, flag: an enum sw_completion, whether to clone -> file */
    SW_OP_CLAIM,
    /* copy_id that may be created; gfid, or the root's for any due clone -> file, or -ENOENT */
    SW_OP_CLAIM_CLONE,
    SW_OP_CHECK,   /* -ECANCELED once what was claimed has changed */
    SW_OP_UNCLAIM, /* error: why the work failed. Ends the claims of all later slots too */
    /*
     * copy_id, sum: what was claimed, if unchanged, is durable in that copy. bytes: the copy's
     * size, for a striped file. flag: the copy has more than was claimed
     */
    SW_OP_COMMIT,
    SW_OP_EXPOSE, /* the claimed direct file gets all its bytes on the PFS, in a committed copy */
    /*
     * The claimed file's overlay gets all that it inherits. flag: accept a base that was edited.
     * brick_id, copy_id: another replica's copy to read if the base is damaged, or 0
     */
    SW_OP_FILL,
    SW_OP_COMPLETE, /* gfid: completes a revision at the last fsync, if no change has followed */
    SW_OP_POINT,    /* job, time_ns, whether to clone -> point. Watches it, until time_ns is 0 */
    SW_OP_EVICT,    /* the claimed file, if unchanged, gives up its blocks */
    SW_OP_DISOWN,   /* the claimed clean file's copy is damaged: it is dirty again */
    SW_OP_RECALL,   /* bring the claimed stub's bytes back */
    SW_OP_FREEZE,   /* flag: forbid new stubs, imports and spills. -EAGAIN while one is under way */
    SW_OP_DIVERT,   /* gfid: the file spills with its next write */
    SW_OP_CAP,      /* followed by uids, as uint32_t: each file that they open is diverted */
    SW_OP_ANSWER,   /* bytes: the id of a query. Followed by the text */
    SW_OP_SHOW,     /* gfid: journal it, so that the PFS tree gets it again */
    SW_OP_COLLECT,  /* gfid, copy_id: journal that copy as possible garbage */
    SW_OP_REVALIDATE, /* gfid: the volume follows what others have done to it on the PFS */
    SW_OP_PENDING,    /* gfid -> use.used: whether the PFS tree has yet to follow it */
    SW_OP_RESERVE,    /* copy_id: another replica's copy, which the claim may now link instead */
    SW_OP_ANSWER_REQUEST, /* error: the outcome of the claimed stripe's wanted_assembly */
    SW_OP_COUNT
};

/* The time of a consistency point that is yet to be chosen. */
#define SW_POINT_TO_COME ((uint64_t)INT64_MAX)

struct sw_request {
    uint8_t version;
    uint8_t op;
    uint8_t flag;
    bool may_clone; /* clone a revision that is needed, before it is overwritten or removed */
    bool may_pause; /* hold the writers of a striped file for a few seconds, in place of a clone */
    uint8_t slot;   /* which of the connection's claims it is about */
    uint32_t sum;
    int32_t error;
    struct sw_gfid gfid;
    uint64_t brick_id;
    uint64_t copy_id;
    uint64_t bytes;
    uint64_t cache_floor_bytes; /* the read cache must leave this much free */
    uint64_t brick_count;       /* of the volume, or 0 if spillwayd does not know it */
    struct sw_striping striping;
    uint64_t job;
    uint64_t time_ns;
};

struct sw_hello {
    char volume[SW_VOLUME_NAME_MAX + 1];
    char brick[SW_BRICK_PATH_MAX];
    char pfs[SW_BRICK_PATH_MAX];
    struct sw_gfid volume_id;
    uint64_t brick_id;
    uint32_t activation; /* the activation */
};

struct sw_file_info {
    struct sw_gfid gfid;
    enum sw_kind kind;
    int error; /* the record could not be read */
    struct sw_record record;
    bool has_writers;
    bool is_still_open; /* although it is gone */
    bool mid_write;     /* it has writers, and no close() has followed the last write */
    bool sums_trusted;  /* false if a direct file's unsynced span is in doubt */
    bool pinned;
    bool copy_failed; /* its copy could not be read, or someone else has changed it */
    bool is_stripe;
    struct sw_revision_info revision;
    uint32_t owner;
    uint32_t group;
    uint64_t generation;   /* differs after a change, and may differ without one */
    uint64_t size;         /* in a claim of a dirty file or an overlay, that of its last revision */
    uint64_t ssd_bytes;    /* what eviction would free */
    uint64_t coded_bytes;  /* the part of that which is in shards, on any brick */
    uint64_t cached_bytes; /* of a stub, in the read cache */
    uint64_t modified_ns;  /* Unix times */
    uint64_t began_ns;     /* when it was opened for its last writes; 0 if that is not known */

    struct sw_stripe_layout layout; /* the members above are about the base file alone */
    struct sw_stripe_id stripe;     /* the rest are for stripe files */
    uint64_t wanted_assembly; /* in which a mover of the base file's brick wants its copy; or 0 */
};

static inline uint64_t
sw_whole_size(const struct sw_file_info *file)
{
    return sw_has_stripes(&file->layout) ? file->layout.size : file->size;
}

/* Counters run from the start of the brick process. */
struct sw_brick_stats {
    uint64_t capacity_bytes;
    uint64_t available_bytes;
    uint64_t held_writes;
    uint64_t held_bytes;
    uint64_t requests; /* reads and writes by clients */
    uint64_t written_bytes;
    uint64_t direct_bytes;
    uint64_t cached_bytes; /* in the read cache, or on their way into it */
    uint64_t cached_files;
    uint64_t total_holds;
    uint64_t stalled_ns;  /* during which any write was held */
    uint64_t brick_count; /* in the volume */
    uint64_t read_errors;
    uint64_t pfs_wait_ns;           /* of the request that has been waiting longest for the PFS */
    uint64_t journal_end;           /* every entry below it belongs to a finished operation */
    uint64_t due_clones;            /* clones that no mover has claimed */
    uint64_t removed_striped_files; /* those that the brick found when it started count as one */
};

struct sw_poll {
    struct sw_brick_stats stats;
    bool overflowed;      /* changes were dropped: scan the brick again */
    bool more;            /* further changes are waiting */
    uint32_t query_count; /* changes from before a query are in this poll, or `more` is set */
    struct sw_query queries[SW_POLL_QUERIES];
    uint32_t held_count; /* files with a write that is held for space */
    struct sw_gfid held[SW_POLL_HELD];
    uint32_t job_count; /* jobs that have overwritten or removed undrained revisions */
    uint64_t jobs[SW_POLL_JOBS];
    uint32_t count;
    struct sw_file_info files[SW_POLL_FILES];
};

struct sw_use {
    bool used;
    bool for_now;         /* only by work under way, or by a removed file that is open: ask again */
    uint64_t journal_end; /* no entry from here on refers to a copy that is not used */
};

/* A job's files on this brick, as they were at the time of a consistency point. */
struct sw_point_status {
    /* -ESTALE: an undrained revision is gone. -ETXTBSY: so is one whose successor is still being
     * written. Otherwise, why a clone could not be demoted. */
    int error;
    struct sw_gfid culprit;  /* unless the error is -ESTALE */
    uint64_t pending_clones; /* clones that are not on the PFS yet */
    bool took_clones;
};

struct sw_reply {
    uint8_t version;
    int32_t error;
    union {
        struct sw_use use;
        struct sw_point_status point;
        struct sw_hello hello;
        struct sw_file_info file;
        struct sw_dentry dentry;
        struct sw_poll poll;
    };
};

/* How much of a reply to the operation is sent. */
size_t sw_reply_size(enum sw_op op, const struct sw_reply *reply);

/* Returns a socket. */
int sw_tier_connect(const char *brick);

/* Returns the reply's error; -ENOTCONN if the brick is gone; -EPROTO for another version. */
int sw_tier_call(int fd, struct sw_request request, struct sw_reply *reply);

/* For the requests that are followed by a payload, of up to SW_ANSWER_MAX_BYTES. */
int sw_tier_send(int fd, struct sw_request request, const void *payload, size_t length);

#endif
