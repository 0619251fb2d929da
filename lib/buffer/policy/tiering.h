/* When to demote and how much to evict. Pure: no I/O and no clock. */
#ifndef SW_BUFFER_POLICY_TIERING_H
#define SW_BUFFER_POLICY_TIERING_H

#include "lib/buffer/policy/revision.h"

struct sw_tiering {
    uint64_t quiet_ns;       /* a closed file is demoted once it is unchanged for this long */
    uint64_t max_defer_ns;   /* and gives way to jobs' I/O for at most this long */
    uint64_t demote_percent; /* above this share of undrained bytes, neither applies */
    uint64_t evict_percent;  /* above this fill, clean files are evicted */
};

struct sw_buffer {
    uint64_t capacity_bytes;
    uint64_t available_bytes;
    uint64_t dirty_bytes;
    uint64_t held_bytes;    /* of writes that wait for free space */
    uint64_t due_bytes;     /* checkpoints that are about to arrive */
    uint64_t leaving_bytes; /* of files that are going to the PFS for good */
    bool busy;              /* jobs are reading or writing */
    uint64_t cached_bytes;  /* in the read cache */
    uint64_t cached_files;
};

/* Whether writes wait, or too much is undrained. */
bool sw_is_short(const struct sw_tiering *tiering, const struct sw_buffer *buffer);

/* Whether an undrained file, unchanged for idle_ns, should be demoted now. */
bool sw_should_demote(const struct sw_tiering *tiering, const struct sw_buffer *buffer,
                      bool has_writers, uint64_t idle_ns);

/* How long a file may keep changing, or stay open, before what it has so far is demoted. */
uint64_t sw_open_file_delay_ns(const struct sw_tiering *tiering);

/* Likewise, if the changes have not been synced and would replace a whole revision on the PFS. */
uint64_t sw_rewrite_delay_ns(const struct sw_tiering *tiering);

/* Which of an open file's changes are to be demoted, at that Unix time. */
enum sw_completion sw_completion_for(const struct sw_tiering *tiering,
                                     const struct sw_revision_info *revision, uint64_t size,
                                     uint64_t idle_ns, uint64_t now_ns);

/*
 * Whether a demotion may start beside those under way. Parallel demotions share the PFS's
 * bandwidth, and none frees space until it ends, so files that are large for the buffer go one at a
 * time.
 */
bool sw_may_demote_beside(const struct sw_buffer *buffer, uint64_t under_way_bytes, uint64_t bytes);

/* What eviction keeps free. */
uint64_t sw_headroom_bytes(const struct sw_tiering *tiering, const struct sw_buffer *buffer);

/* How many bytes of clean files should leave the buffer now. */
uint64_t sw_bytes_to_evict(const struct sw_tiering *tiering, const struct sw_buffer *buffer);

/* What a job can still write through one of `bricks` bricks that share the PFS. */
uint64_t sw_usable_bytes(const struct sw_buffer *buffer, uint64_t pfs_free_bytes, uint64_t bricks);

#endif
