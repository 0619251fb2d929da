/*
 * spillway-staged: one node's part of the staging service. It owns the shared memory; clients copy
 * to and from it, and from the volume, by themselves. Each client has a thread.
 *
 *   session.c                 a client, and what it holds
 *   writing.c, reading.c,     its requests
 *   variables.c, service.c
 *   finding.c, waiting.c      where a box is, and waiting until it is somewhere
 *   catalog.c, arena.c        the pieces that this node has, and their memory
 *   room.c                    moving pieces between memory and the volume
 *   store.c, scan.c, spool.c, the files in the volume, and the servers that get them
 *   traits.c, directories.c,
 *   nearest.c
 *   retention.c,              removing old versions, and files that have been overwritten
 *   overwritten.c
 *   index.c, publisher.c,     every node's pieces, in Redis
 *   signature.c
 *   events.c, roll_call.c     what other nodes say, and ask
 *   catch_up.c, deletions.c   making up for events that were missed
 *   habits.c                  fetching what will be read next
 *
 * A box that this node's own puts cover is served without Redis. The volume has the truth about
 * variables and all that is durable, and the index is rebuilt from it and from the nodes.
 */
#ifndef SW_DAEMONS_STAGING_STAGED_H
#define SW_DAEMONS_STAGING_STAGED_H

#include "lib/program/rpc.h"
#include "lib/staging/protocol.h"

/* GROUP/NAME, with the name escaped: a variable's directory in the volume, and its name in Redis.
 */
struct key {
    char text[12 + 3 * SPILLWAY_MAX_NAME];
};

struct key key_of(uint32_t group, const char *name);
uint32_t key_group(const struct key *key);

/* Returns false unless the text is a key. `name` may be NULL. */
bool key_split(const char *text, uint32_t *group, char name[SPILLWAY_MAX_NAME + 1]);

/* Reads a key up to a space. Returns what follows it, or NULL. */
const char *key_parse(const char *text, struct key *key);

/* Its name for messages, which the caller frees. */
char *key_shown(const struct key *key);

/* What holds for all of a variable's versions. */
struct traits {
    uint32_t owner;
    uint32_t type; /* 0 until the first put */
    uint32_t dimensions;
    uint64_t keep;
    uint64_t writer; /* the only node that has put to it; 0 for none, or SEVERAL_WRITERS */
};

#define SEVERAL_WRITERS 1 /* no node has that number */

/* A piece, wherever it is. */
struct record {
    struct spillway_box box;
    uint64_t stamp; /* its put's Unix time in nanoseconds, which its parts and copies share */
    uint64_t node;  /* that has it in memory; 0 for a file in the volume */
};

struct counters {
    _Atomic uint64_t puts;
    _Atomic uint64_t gets;
    _Atomic uint64_t memory_gets; /* that needed no file */
    _Atomic uint64_t stored_bytes;
    _Atomic uint64_t prefetched_bytes;
    _Atomic uint64_t registrations;
};

struct staged {
    struct sw_config config; /* these do not change */
    char *mount;
    char *volume;
    uint64_t node; /* random, for this run */
    char node_text[17];
    struct counters counters;

    /* Guards the catalog, the arenas, the habits and the waiters. Never held over I/O. */
    GMutex lock;
    _Atomic bool stopping;
};

extern struct staged staged;

#define LOCK_STAGED()                                                                              \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&staged.lock)

/*
 * With staged.lock. A stamp is the Unix time in nanoseconds, but later than all that this node has
 * given or seen, so that a slow clock does not make a later put lose.
 */
uint64_t stamp_next(void);
void stamp_observe(uint64_t stamp);

int compare_numbers(gconstpointer a, gconstpointer b); /* of versions */

/* Like sw_fail, with the errno that the client is to get. */
bool refuse(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
int errno_of(const GError *error);

#endif
