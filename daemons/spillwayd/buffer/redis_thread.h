/* A thread that does some work in Redis for each brick, over and over. Nothing waits for it. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_THREAD_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_THREAD_H

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/program/redis.h"

struct liaison {
    uint64_t interval_ns;

    /* Returns false if Redis failed. Sets *more to be called again at once. */
    bool (*serve)(redisContext *redis, struct brick *brick, bool *more);

    void (*disconnected)(struct brick *brick); /* or NULL */
};

/* The thread's main function, for a struct liaison. Ends when the daemon stops. */
gpointer liaison_main(gpointer liaison);

/* How the keys of one of the volume's bricks begin. The caller frees it. */
char *liaison_prefix(const struct brick *brick, uint64_t brick_id);

#endif
