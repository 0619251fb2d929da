/*
 * The layout and the stripe map in a base file's xattrs, on a brick. The map counts only in the
 * activation that made it, since Gluster's own sharding has served the file in between.
 *
 * Each path must lead to a regular file, and may do so through /proc.
 */
#ifndef SW_BUFFER_STRIPE_BASE_FILE_H
#define SW_BUFFER_STRIPE_BASE_FILE_H

#include "lib/buffer/stripe/protocol.h"

#include <sys/stat.h>

/* The whole file's size, given the base file's. */
uint64_t sw_base_file_whole_size(const char *path, uint64_t base_bytes);

/*
 * Returns 1 if the layout is of this activation, and 0 if it is not or the file is plain. The size
 * is the stored one, which can disagree with the base file after a crash.
 */
int sw_base_file_read_layout(const char *path, uint32_t activation, uint64_t base_bytes,
                             struct sw_stripe_layout *layout);

/* Stores what differs from `stored`, which is NULL if nothing of this activation is stored. */
int sw_base_file_write_layout(const char *path, uint32_t activation,
                              const struct sw_stripe_layout *stored,
                              const struct sw_stripe_layout *layout);

/* Both leave the page's layout alone. */
int sw_base_file_read_page(const char *path, uint32_t activation, uint64_t number,
                           struct sw_stripe_page *page);
int sw_base_file_write_page(const char *path, uint32_t activation, uint64_t number,
                            const struct sw_stripe_page *page);

/* Visits each stripe that may have a file, in order, until a call returns other than zero. */
typedef int sw_stripe_visitor(uint64_t stripe, enum sw_stripe_presence presence, void *context);
int sw_base_file_each_stripe(const char *path, uint32_t activation,
                             const struct sw_stripe_layout *layout, sw_stripe_visitor *visit,
                             void *context);

/* Gives another file the layout and the map. */
int sw_base_file_copy_layout(const char *from, const char *to);

#endif
