/* The inside of libspillway-staging. It uses only the C library. */
#ifndef SW_CLIENT_STAGING_CLIENT_H
#define SW_CLIENT_STAGING_CLIENT_H

#include "lib/staging/protocol.h"

#include <sys/queue.h>

/* An owner's shared memory. It is mapped once and whole, so that reused pages do not fault. */
struct sw_client_mapping {
    struct sw_client_mapping *next;
    uint32_t owner;
    bool writable;
    char *base;
    size_t size;
    int fd;
};

/* The first member of every buffer, view and subscription, so that detaching can free them. */
struct sw_client_resource {
    LIST_ENTRY(sw_client_resource) link;
    spillway_staging *staging;
    uint64_t id; /* of the broker's resource, or 0 */
    void *copy;  /* private memory, if any */
};

struct spillway_staging {
    int fd;
    bool is_broken; /* the connection has failed, or a reply was read in part */
    uint32_t user;
    uint32_t group;
    uint64_t application;
    char name[SPILLWAY_MAX_NAME + 1];
    struct sw_client_mapping *mappings;
    LIST_HEAD(, sw_client_resource) resources;
    struct sw_staging_reply spare; /* a buffer for the next put of spare_bytes, if it has an id */
    uint64_t spare_bytes;
};

/* Sets the thread's message, and returns the error. */
int sw_client_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These fill in a request, and fail for a bad name, type or box. */
int sw_client_request(struct sw_staging_request *request, enum sw_staging_op op, const char *name,
                      uint64_t version);
int sw_client_array(struct sw_staging_request *request, uint32_t type,
                    const struct spillway_box *box);

/*
 * Sends a request and reads its reply. On success the caller frees the payload, which ends with an
 * extra 0, and closes the descriptor. `payload` and `fd` may be NULL.
 */
int sw_client_call(spillway_staging *staging, const struct sw_staging_request *request,
                   struct sw_staging_reply *reply, char **payload, int *fd);

/* Releases a resource in the broker, unless the id is 0. */
void sw_client_end(spillway_staging *staging, uint64_t id);

int sw_client_map(spillway_staging *staging, uint32_t owner, bool writable, char **base);

/* Writes straight to files that the broker creates, calling write_part for each. */
typedef int sw_part_writer(spillway_staging *staging, const struct sw_staging_request *request,
                           const struct sw_staging_reply *part, int fd, const void *data);
int sw_client_spool(spillway_staging *staging, struct sw_staging_request request,
                    sw_part_writer *write_part, const void *data, char **path);

/* Maps a part of the user's own memory again in place: as a private copy, or shared as before. */
int sw_client_remap(spillway_staging *staging, char *data, size_t bytes, bool is_private);

/* Adding allocates `size` zeroed bytes, or gives NULL. Freeing also calls sw_client_end. */
void *sw_client_add_resource(spillway_staging *staging, size_t size);
void sw_client_free_resource(struct sw_client_resource *resource);

#endif
