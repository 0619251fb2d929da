/*
 * Between a brick's layout builder and its layout translator: one request, one reply, as plain
 * structures on a socket in the brick. Raise the version whenever one changes.
 */
#ifndef SW_LAYOUT_PROTOCOL_H
#define SW_LAYOUT_PROTOCOL_H

#include "lib/common/brick.h"
#include "lib/common/query.h"
#include "lib/layout/replica.h"

#define SW_LAYOUT_VERSION 2
#define SW_LAYOUT_POLL_FILES 128
#define SW_LAYOUT_SOCKET "layout"
#define SW_LAYOUT_BUILDER_SOCKET "arranger"
#define SW_RUN_LAYOUT_BUILDERS SW_RUN_DIRECTORY "/layout"
#define SW_LAYOUT_PREFIX "glusterfs.spillway.layout." /* of users' queries */
#define SW_LAYOUT_PAGE_BYTES 65536
#define SW_LAYOUT_QUIET_NS UINT64_C(1000000000) /* without a read: a reader has finished */
#define SW_MAX_BRICK_REPLICAS 65536
#define SW_MAX_BRICK_ENTRIES (UINT64_C(1) << 23) /* in all its files' indexes */

enum sw_layout_op {
    SW_LAYOUT_POLL,      /* number: the percentage of the brick to keep free -> report */
    SW_LAYOUT_ANSWER,    /* number: a query's id. Followed by the text */
    SW_LAYOUT_TRACE,     /* gfid, number: bytes received -> a page of accesses; empty at the end */
    SW_LAYOUT_LIST,      /* likewise, of replicas' states; of all files if the gfid is zero */
    SW_LAYOUT_BEGIN,     /* gfid, number: the id of an unfinished replica that has its header */
    SW_LAYOUT_COPY,      /* number: fill that replica up to that position, in whole blocks */
    SW_LAYOUT_COMMIT,    /* -ECANCELED if the file has changed since BEGIN */
    SW_LAYOUT_DROP,      /* gfid, number: a replica's id; or 0 for all of them, and the trace */
    SW_LAYOUT_CALIBRATE, /* -> device */
};

struct sw_layout_request {
    uint8_t version;
    uint8_t op;
    struct sw_gfid gfid;
    uint64_t number;
};

/* One MPI-IO call, or a run of a process's reads. Times are the server's monotonic ones. */
struct sw_access {
    struct sw_pattern pattern;
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t took_ns;
    uint64_t node;  /* a hash of the client's id */
    uint64_t group; /* as in a hint */
    uint32_t pid;
    bool is_hinted; /* the client has told its pattern, and can read a replica in parts */
    bool is_mpi;
    bool served; /* by a replica */
};

struct sw_replica_state {
    struct sw_gfid gfid;
    uint64_t id;
    uint64_t key;
    struct sw_replica_header header;
    uint64_t footprint_bytes;
    uint64_t entries;
    uint64_t used_ns; /* Unix time */
    uint64_t served_bytes;
    uint64_t served_ns;
    bool failed;
};

struct sw_layout_report {
    char volume[SW_VOLUME_NAME_MAX + 1];
    uint64_t brick_id;
    uint64_t activation;
    uint64_t automatic;
    uint64_t unused_ns;
    uint64_t budget_bytes;
    uint64_t used_bytes;
    uint64_t served_bytes;
    uint64_t drops;     /* of replicas so far, for any reason */
    uint64_t shortages; /* how often a write has found too little free space */
    uint32_t query_count;
    struct sw_query queries[SW_POLL_QUERIES];
    uint32_t read_file_count;
    struct sw_gfid read_files[SW_LAYOUT_POLL_FILES]; /* just read in many blocks by a process */
};

struct sw_layout_reply {
    uint8_t version;
    int32_t error;
    uint64_t length; /* of what follows */
    union {
        struct sw_layout_report report;
        struct sw_device_speed {
            uint64_t latency_ns;
            uint64_t bytes_per_second;
        } device;
        char page[SW_LAYOUT_PAGE_BYTES];
    };
};

#endif
