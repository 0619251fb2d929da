/* A mutex that is held until the end of the enclosing block, however the block is left. */
#ifndef SW_COMMON_LOCK_H
#define SW_COMMON_LOCK_H

#include <pthread.h>

static inline void
sw_unlock_scope(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* For a GMutex, lib/program/process.h has LOCK_SCOPE. */
#define SW_LOCK_SCOPE(mutex)                                                                       \
    __attribute__((cleanup(sw_unlock_scope))) pthread_mutex_t *scope_mutex = (mutex);              \
    pthread_mutex_lock(scope_mutex)

#endif
