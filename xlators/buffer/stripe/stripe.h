/*
 * The stripe translator runs in clients, in the place of Gluster's shard translator, and stores
 * files as that does. Unlike it, it is right when many clients write one file, and it leaves a file
 * alone until that outgrows its first stripe. docs/design/stripes.md explains how.
 *
 * Calls on plain files, and on a first stripe, go straight down. Any other is a task, on a thread
 * that may block.
 */
#ifndef SW_XLATORS_BUFFER_STRIPE_STRIPE_H
#define SW_XLATORS_BUFFER_STRIPE_STRIPE_H

#include "lib/common/lock.h"
#include "xlators/common/calls.h"
#include "xlators/common/stripe_messages.h"
#include "xlators/common/thread_pool.h"

enum {
    STRIPE_MSG_LOST = SW_LOG_STRIPE_BASE + 1,
};

struct striper {
    xlator_t *xlator;
    _Atomic uint64_t stripe_bytes; /* of files that become striped from now on */
    struct sw_pool *pool;
    struct sw_pool *background_pool;

    pthread_mutex_t tasks_lock;
    pthread_cond_t task_ended;
    struct list_head tasks;

    pthread_mutex_t directory_lock; /* held while the shard directory is looked up or made */
    inode_t *directory;
    uint64_t directory_ns; /* when that was */
};

#endif
