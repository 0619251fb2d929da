/* The messages between spillwayd and a mover, on the socket that is the mover's standard input. */
#ifndef SW_BUFFER_MOVER_PROTOCOL_H
#define SW_BUFFER_MOVER_PROTOCOL_H

#include "lib/buffer/pfs/lustre_striping.h"
#include "lib/buffer/tier_protocol.h"

enum goal {
    GOAL_DEMOTE,   /* one attempt, even if the file is open */
    GOAL_SNAPSHOT, /* demote any clone that is due */
    GOAL_INSPECT,  /* see whether someone has changed the copy, and deal with that */
    GOAL_FREE,     /* evict the file if it is drained */
    GOAL_TRIM,     /* discard the free blocks in a range of the brick's file system */
    GOAL_FETCH,    /* make the file resident, for a pin or a prefetch */
    GOAL_REMOVE,   /* delete it from the volume, for retention */
    GOAL_PLACE,    /* copy a stripe into the assembly in which it is wanted */
    GOAL_LABEL,    /* tell a striped file's stripes of its name, owner and pin */
    GOAL_REAP,     /* remove the stripes of the brick's removed files */
    GOAL_SURVEY,   /* for fsck: see whether a stripe is lost, or belongs to no file */
    GOAL_REMOVE_ORPHAN,
    GOAL_DRAIN,  /* the rest are what `spillway` asks for. They fail on a file in mid-write */
    GOAL_EVICT,  /* drain, then free */
    GOAL_RECALL, /* drain, then make resident */
    GOAL_CALIBRATE,
    GOAL_REPAIR,  /* read its copy, and replace that if it is bad */
    GOAL_CHECK,   /* the rest are never sent to a mover. fsck without repairs */
    GOAL_PUBLISH, /* wait until the PFS tree shows what was drained */
    GOAL_RELEASE, /* forget what is drained */
    GOAL_FORGET,  /* forget what is imported */
};

/*
 * A message has up to SW_MAX_CLAIMS requests, whose small files are demoted as one batch. Each gets
 * a last report of its own, in their order.
 */
#define SW_BATCH_FILE_BYTES (1 << 20)

struct move_request {
    enum goal goal;
    struct sw_gfid gfid;
    uint64_t offset; /* of a trim */
    uint64_t length; /* of a trim or a demotion */
    uint64_t job;    /* of a removal, which is cancelled if the file's job or time differs */
    uint64_t modified_ns;
    struct sw_striping striping;
    enum sw_completion completion; /* of a demotion */
    bool may_clone; /* of a demotion: clone the file if it is overwritten meanwhile */
    bool may_pause; /* likewise: hold the writers of a striped file for a few seconds */
    bool is_retry;  /* its last attempt ended with -EINPROGRESS */
    bool is_replicated;
};

/* Errors with a meaning of their own. -EINPROGRESS asks for another attempt in a moment. */
#define MOVE_IS_STALE (-ENOLINK) /* this replica has missed changes, so another stands for it */
#define MOVE_STRIPE_IS_LOST (-ENOTRECOVERABLE)
#define MOVE_IS_ORPHAN (-EIDRM)

struct move_report {
    bool done;              /* false in a report of progress */
    int error;              /* -ECANCELED if the file is being written */
    uint64_t demoted_bytes; /* each since the last report */
    uint64_t freed_bytes;
    uint64_t trimmed_bytes;
    uint64_t missing_stripes; /* for which an assembly waits */
};

#endif
