/* The inside of libspillway-staging. It uses only the C library. */
#ifndef SW_CLIENT_STAGING_CLIENT_H
#define SW_CLIENT_STAGING_CLIENT_H

#include "lib/staging/protocol.h"

/* An owner's shared memory, mapped once and whole, so that pages which are used again cost nothing.
 */
struct mapping {
    struct mapping *next;
    uint32_t owner;
    bool writable;
    char *base;
    size_t size;
    int fd;
};

/* What every buffer, view and subscription begins with, so that detaching can free them. */
struct belonging {
    struct belonging *next;
    struct belonging **back;
    spillway_staging *staging;
    uint64_t ticket; /* or 0 */
    void *copy;      /* private memory, if any */
};

struct spillway_staging {
    int fd;
    bool is_broken; /* the stream is out of step */
    uint32_t user;
    uint32_t group;
    uint64_t application;
    char name[SPILLWAY_MAX_NAME + 1];
    struct mapping *mappings;
    struct belonging *belongings;
    struct sw_staging_reply spare; /* room for the next put of spare_bytes, if it has a ticket */
    uint64_t spare_bytes;
};

/* Sets the thread's message, and returns the error. */
int sw_client_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These check what they are given. */
int sw_client_request(struct sw_staging_request *request, enum sw_staging_op op, const char *name,
                      uint64_t version);
int sw_client_array(struct sw_staging_request *request, uint32_t type,
                    const struct spillway_box *box);

/* On success the caller frees the payload, which is followed by a 0, and closes the descriptor.
 * Either may be NULL. */
int sw_client_call(spillway_staging *staging, const struct sw_staging_request *request,
                   struct sw_staging_reply *reply, char **payload, int *fd);

void sw_client_end(spillway_staging *staging, uint64_t ticket);
int sw_client_map(spillway_staging *staging, uint32_t owner, bool writable, char **base);

/* Maps a part of the user's own memory again in place: as a private copy, or shared as before. */
int sw_client_remap(spillway_staging *staging, char *data, size_t bytes, bool is_private);

/* Zeroed, and `size` bytes long; or NULL. Disowning ends its ticket and frees it. */
void *sw_client_own(spillway_staging *staging, size_t size);
void sw_client_disown(struct belonging *belonging);

#endif
