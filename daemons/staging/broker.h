/*
 * The broker, spillway-staged: one node's part of the staging service. It owns the shared memory
 * and tracks where each piece is; clients copy the bytes themselves. docs/design/staging.md has the
 * design, the job of each folder and the lock order.
 */
#ifndef SW_DAEMONS_STAGING_BROKER_H
#define SW_DAEMONS_STAGING_BROKER_H

#include "daemons/staging/key.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"

/* What all versions of a variable share. The volume has the authoritative copy. */
struct metadata {
    uint32_t owner;
    uint32_t type; /* 0 until the first put */
    uint32_t dimensions;
    uint64_t keep;   /* the retention, in versions; 0 keeps all */
    uint64_t writer; /* the only node that has put to it; 0 for none, or SEVERAL_WRITERS */
};

#define SEVERAL_WRITERS 1 /* no node has that id */

/* Names one version of one variable. As a copy, it can be used without broker.lock. */
struct version_ref {
    struct key key;
    struct metadata metadata;
    uint64_t version;
};

/* Describes a piece on any node or in the volume. */
struct piece_record {
    struct spillway_box box; /* first, so that a box from cover_box leads back to its record */
    uint64_t timestamp;      /* of its put; the put's files and their cached copies share it */
    uint64_t node;           /* that has it in memory; 0 for a file in the volume */
};

static inline struct piece_record *
record_at(const GArray *records, guint index)
{
    return &g_array_index(records, struct piece_record, index);
}

/*
 * Deletes the pieces of versions first to last whose timestamps are no later than until_ns. If it
 * covers all versions and no piece is left, the variable is deleted too.
 */
struct deletion {
    struct key key;
    uint64_t first;
    uint64_t last;
    uint64_t until_ns;
};

struct counters {
    _Atomic uint64_t puts;
    _Atomic uint64_t gets;
    _Atomic uint64_t memory_gets; /* that needed no file */
    _Atomic uint64_t stored_bytes;
    _Atomic uint64_t prefetched_bytes;
    _Atomic uint64_t received_bytes; /* from other nodes' memory */
    _Atomic uint64_t registrations;
};

struct broker {
    /* Set before broker_init, and constant afterwards. */
    struct sw_config config;
    char *mount;
    char *volume;
    bool is_mount_point; /* false only in tests, where a plain directory stands for the volume */

    uint64_t node; /* this broker's id, which is random and new at each start */
    char node_text[17];
    char *address; /* "PORT HOST", at which other nodes fetch its pieces */
    struct counters counters;

    /* Guards the state in memory/ and what other files say. Never held over volume or Redis I/O. */
    GMutex lock;
    _Atomic bool stopping;
};

extern struct broker broker;

/* Chooses the node's id and reads the volume's secret. It starts no thread. */
bool broker_init(GError **error);

/* Starts serving clients at the configured socket, and exchanging events with the other nodes. */
bool broker_start(GError **error);

/* Writes all pieces in memory to the volume and leaves the index. The process must then exit. */
bool broker_stop(GError **error);

/* This node's entry in `spillway staging status`. Called without broker.lock. */
json_t *broker_describe(void);

/*
 * With broker.lock. A timestamp is the Unix time in nanoseconds, but later than any that this node
 * has issued or observed, so that a slow clock does not make a later put lose.
 */
uint64_t broker_next_timestamp(void);
void broker_observe_timestamp(uint64_t timestamp);

/* Like sw_fail, with the errno that the client is to get. */
bool broker_fail(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
int broker_errno(const GError *error);

static inline int
compare_versions(gconstpointer a, gconstpointer b)
{
    return sw_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

#endif
