/*
 * Spillway's staging service: applications exchange n-dimensional arrays by name, version and box.
 * Link with `pkg-config --libs spillway-staging`. A node needs spillway-staged running.
 *
 * Functions return 0, or a negative errno and a sentence in spillway_staging_error():
 *
 *   -EINVAL     a bad argument, such as an inverted box or another type than the variable's
 *   -EOVERFLOW  a box that is too large
 *   -ENOENT     what was asked for is not there, or not all of it, once the time limit has passed
 *   -EPERM      the variable is someone else's
 *   -ESTALE     the version is older than those that are kept, or was deleted during the put
 *   -ENOTCONN   the service is not running, or has stopped: attach again
 *
 * Others are passed on, or name a limit: -EHOSTUNREACH if the call needs Redis and that is down,
 * -ETIMEDOUT if another node does not deliver a piece, -EIO, -ENOSPC or -EDQUOT from the volume,
 * and -ENOMEM, -EMFILE, -E2BIG or -EFBIG.
 *
 * Arrays are dense, in C's order. A handle is for one thread at a time, and does not survive fork.
 * The structures here will never change; later releases only add functions.
 */
#ifndef SPILLWAY_STAGING_H
#define SPILLWAY_STAGING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPILLWAY_MAX_DIMENSIONS 8
#define SPILLWAY_MAX_NAME 80                   /* bytes, of any value but 0 */
#define SPILLWAY_MAX_INDEX (UINT64_C(1) << 62) /* in any dimension, and of a version */
#define SPILLWAY_FOREVER (-1)                  /* as a time limit */
#define SPILLWAY_ALL_VERSIONS UINT64_MAX

enum spillway_type {
    SPILLWAY_BOOL = 1,
    SPILLWAY_INT8,
    SPILLWAY_UINT8,
    SPILLWAY_INT16,
    SPILLWAY_UINT16,
    SPILLWAY_INT32,
    SPILLWAY_UINT32,
    SPILLWAY_INT64,
    SPILLWAY_UINT64,
    SPILLWAY_FLOAT16,
    SPILLWAY_FLOAT32,
    SPILLWAY_FLOAT64,
    SPILLWAY_COMPLEX64,
    SPILLWAY_COMPLEX128,
};

/* The elements from lower up to, but not including, upper. It cannot be empty. */
struct spillway_box {
    uint64_t dimensions;
    uint64_t lower[SPILLWAY_MAX_DIMENSIONS];
    uint64_t upper[SPILLWAY_MAX_DIMENSIONS];
};

/* Why this thread's last call failed. */
const char *spillway_staging_error(void);

/* Attaching */

typedef struct spillway_staging spillway_staging;

/*
 * Registers an application and attaches this process. Variables belong to a group: the process's
 * own, or the one named in $SPILLWAY_STAGING_GROUP. Its members can read them, and only the user
 * who made one can change it. $SPILLWAY_STAGING_SOCKET names the socket of spillway-staged, if
 * that is not the default.
 */
int spillway_staging_attach(const char *application, spillway_staging **staging);

/* The application's other processes join with this token, which only involves their own node. */
#define SPILLWAY_TOKEN_SIZE 128
void spillway_staging_token(const spillway_staging *staging, char token[SPILLWAY_TOKEN_SIZE]);
int spillway_staging_join(const char *token, spillway_staging **staging);

/* Releases its buffers and views, as a crash would. What it has put stays. Takes NULL too. */
void spillway_staging_detach(spillway_staging *staging);

/* Writing */

/*
 * A flag for put: write straight to the volume, so that the piece is durable on return. Without it,
 * only the node's memory has the piece.
 */
#define SPILLWAY_DURABLE 1U

/*
 * Adds a piece to a version, all at once. The first put fixes the variable's type and dimensions.
 * Where pieces overlap the later one counts.
 */
int spillway_staging_put(spillway_staging *staging, const char *name, uint64_t version,
                         enum spillway_type type, const struct spillway_box *box, const void *data,
                         unsigned flags);

/*
 * A put without a copy: fill *data, which is not cleared, and then commit or cancel. Either frees
 * the buffer.
 */
typedef struct spillway_buffer spillway_buffer;
int spillway_staging_reserve(spillway_staging *staging, const char *name, uint64_t version,
                             enum spillway_type type, const struct spillway_box *box,
                             spillway_buffer **buffer, void **data);
int spillway_staging_commit(spillway_buffer *buffer);
void spillway_staging_cancel(spillway_buffer *buffer);

/*
 * Commits, for callers that cannot tell when the data is last used, such as a garbage collector.
 * Whatever the result, the data stays valid until the buffer is cancelled, and no other call may be
 * made on the buffer. Later writes to the data are private, and do not change the put.
 */
int spillway_staging_commit_and_keep(spillway_buffer *buffer);

/* Reading. A time limit bounds the wait for puts, not the moving of data that has been put. */

/* Assembles the box from any pieces. */
int spillway_staging_get(spillway_staging *staging, const char *name, uint64_t version,
                         enum spillway_type type, const struct spillway_box *box, void *data,
                         int64_t timeout_ms);

struct spillway_view {
    const void *data;                          /* the box's first element */
    uint64_t strides[SPILLWAY_MAX_DIMENSIONS]; /* in bytes */
    uint64_t is_copy;
};

/*
 * Gives read-only access to the box: in place if one piece in this node's memory has all of it, and
 * else as a copy. A view is unchanged until it is released, even if the version is deleted.
 */
int spillway_staging_view(spillway_staging *staging, const char *name, uint64_t version,
                          enum spillway_type type, const struct spillway_box *box,
                          int64_t timeout_ms, const struct spillway_view **view);
void spillway_staging_release(const struct spillway_view *view);

/*
 * Reports a variable's versions in order, from first_version on. A version is ready once all of the
 * box has been put, or with NULL once it has any piece. No version that is ready is skipped, even
 * while Redis is down.
 */
typedef struct spillway_subscription spillway_subscription;
int spillway_staging_subscribe(spillway_staging *staging, const char *name,
                               const struct spillway_box *box, uint64_t first_version,
                               spillway_subscription **subscription);
int spillway_staging_next(spillway_subscription *subscription, int64_t timeout_ms,
                          uint64_t *version);
void spillway_staging_unsubscribe(spillway_subscription *subscription);

/* Managing variables */

/* Waits for the variable's first put. */
int spillway_staging_describe(spillway_staging *staging, const char *name, int64_t timeout_ms,
                              enum spillway_type *type, unsigned *dimensions);

struct spillway_entry {
    char name[SPILLWAY_MAX_NAME + 8];
    uint64_t version;
    uint32_t type;
    uint32_t owner;
    struct spillway_box bounds; /* around all its pieces */
    uint64_t pieces;
    uint64_t bytes;
    uint64_t durable_bytes; /* in the volume */
};

/*
 * Lists one version or SPILLWAY_ALL_VERSIONS, of one variable or with NULL of all, sorted by name
 * and version. The caller frees the entries.
 */
int spillway_staging_list(spillway_staging *staging, const char *name, uint64_t version,
                          struct spillway_entry **entries, size_t *count);

/* SPILLWAY_ALL_VERSIONS deletes the variable too. */
int spillway_staging_delete(spillway_staging *staging, const char *name, uint64_t version);

/*
 * Keeps only the newest versions from now on; 0 keeps all. Their memory is used again, which makes
 * puts faster. The last durable version stays until a newer durable one is as large. With a
 * retention of one, so does the previous version until the new one is as large.
 */
int spillway_staging_retain(spillway_staging *staging, const char *name, uint64_t versions);

/* The redundancy class of what goes to the volume: as for `spillway protect --class`. */
int spillway_staging_protect(spillway_staging *staging, const char *name, const char *redundancy);

/*
 * Makes the version durable, and writes it as it is now to one .npy file in the volume. Its pieces
 * must fill their bounds, and only its owner can do this. The caller frees the path.
 */
int spillway_staging_persist(spillway_staging *staging, const char *name, uint64_t version,
                             char **path);

#ifdef __cplusplus
}
#endif

#endif
