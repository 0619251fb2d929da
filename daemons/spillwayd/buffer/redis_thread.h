/* A thread with its own Redis connection, which calls a function for each brick at intervals. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_THREAD_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REDIS_THREAD_H

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/program/redis.h"

struct redis_thread {
    uint64_t interval_ns;

    /* Returns false if Redis failed. Sets *more to be called again at once. */
    bool (*serve)(redisContext *redis, struct brick *brick, bool *more);

    void (*disconnected)(struct brick *brick); /* or NULL */
};

/* The thread's main function, which takes the structure above. Ends when the daemon stops. */
gpointer redis_thread_main(gpointer redis_thread);

#endif
