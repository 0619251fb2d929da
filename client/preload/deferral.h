/*
 * A write under a lease need not end with a page through the mount while nobody has the file's
 * size.
 *
 * Such a page makes the kernel and Gluster's client drop the attributes that they have cached.
 * Until somebody asks the brick again, which the brick tells us, they have nothing that could be
 * out of date. The exception is the size that the kernel uses without asking: for appending, for a
 * mapping, and for copying between descriptors. Those calls are interposed, and make it ask first.
 * For other processes, the brick sees to that when they open the file, and bypass_share when they
 * are given a descriptor.
 */
#ifndef SW_CLIENT_PRELOAD_DEFERRAL_H
#define SW_CLIENT_PRELOAD_DEFERRAL_H

#include "client/preload/lease.h"

/* Bracket the page that a write ends with. `end` is the offset after it. */
void deferral_prepare(struct lease *lease);
void deferral_allow(struct lease *lease, uint64_t end);

/* Whether the write may leave the mount out altogether. `status` is the kernel's. */
bool deferral_is_allowed(const struct lease *lease, const struct transfer *transfer,
                         const struct statx *status);

/* Whether a page through the mount now could let later writes do so. False once a deferral ends. */
bool deferral_can_begin(const struct lease *lease, const struct transfer *transfer,
                        const struct statx *status);

/* Whether anybody has asked since deferral_prepare. */
bool deferral_was_observed(const struct lease *lease);

/* Whether the process may have mapped any file of this one's mount. */
bool deferral_has_mapped_volume(const struct statx *status);

/* Before the calls that they name. All keep errno, and accept any descriptor. */
void deferral_before_mapping(int fd);
void deferral_before_use_of_size(int fd);

#endif
