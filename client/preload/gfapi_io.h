/*
 * The way to the bricks through libgfapi.
 *
 * All of Gluster runs on threads of ours, which have a table of descriptors of their own. So the
 * program can close or reuse any number, and libgfapi is not even loaded until it is needed.
 */
#ifndef SW_CLIENT_PRELOAD_GFAPI_IO_H
#define SW_CLIENT_PRELOAD_GFAPI_IO_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct transfer {
    int fd; /* the program's, through the mount */
    bool writes;
    char *buffer;
    size_t length;
    uint64_t offset;
};

struct route;

/*
 * NULL if the file is not on a distributed burst buffer, or cannot be reached so. The first call
 * begins to connect, and with `patient` also waits for that.
 */
struct route *route_get(const struct transfer *transfer, const struct statx *status, bool patient);
void route_put(struct route *route);

/* Returns once the bricks have answered: the count, or -1. After a failure the file has no route.
 */
ssize_t route_move(struct route *route, const struct transfer *transfer);

#endif
