/* Finds and makes the files of a base file's further stripes, by its map. */
#ifndef SW_XLATORS_BUFFER_STRIPE_STRIPE_FILES_H
#define SW_XLATORS_BUFFER_STRIPE_STRIPE_FILES_H

#include "xlators/buffer/stripe/task.h"

enum stripe_use {
    STRIPE_READ,  /* a hole gives no descriptor */
    STRIPE_WRITE, /* a hole's file is made */
    STRIPE_EMPTY, /* as for reading, but a lost file is made again, since its bytes are unwanted */
};

/* The stripe has bytes that the volume no longer has. */
#define STRIPE_IS_LOST (-ENOMEDIUM)

/* Reads that stripe's part of the map into the task, unless it is there. */
int stripe_files_read_page(struct task *task, uint64_t stripe);

/* Gives a descriptor of the stripe's file, which for stripe 0 is the base file; or NULL. */
int stripe_files_open(struct task *task, uint64_t stripe, enum stripe_use use, fd_t **fd);

/*
 * Calls `act` with such a descriptor, unless the stripe is a hole, which gives 0. If the file has
 * gone, it is looked for afresh and `act` is called once more.
 */
typedef int stripe_action(struct task *task, uint64_t stripe, fd_t *fd, void *context);
int stripe_files_act(struct task *task, uint64_t stripe, enum stripe_use use, stripe_action *act,
                     void *context);

/*
 * Calls `visit` for each stripe in [from, to) that may have a file, on several threads at once, and
 * returns the first error. `from` must not be 0.
 */
typedef int stripe_visitor(struct task *task, uint64_t stripe, void *context);
int stripe_files_each(struct task *task, uint64_t from, uint64_t to, stripe_visitor *visit,
                      void *context);

#endif
