/*
 * Which of a job's checkpoints have been superseded. A version is the files of one series that have
 * one label or, without labels, were written together. It becomes known in groups of files, as they
 * arrive and as other bricks report theirs. Merging groups gives the same result in any order.
 */
#ifndef SW_BUFFER_POLICY_VERSIONS_H
#define SW_BUFFER_POLICY_VERSIONS_H

#include "lib/buffer/policy/checkpoint_names.h"

#include <stddef.h>

struct sw_file_group {
    struct sw_checkpoint_name name;
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t files;
    uint64_t bytes;
    uint64_t open_files;
    uint64_t undrained_files;
};

/* Orders groups so that those of one version are adjacent. */
int sw_file_group_compare(const struct sw_file_group *a, const struct sw_file_group *b);

bool sw_file_groups_share_version(const struct sw_file_group *a, const struct sw_file_group *b,
                                  uint64_t gap_ns);

/* Sorts the groups, and joins those of one version. Returns how many are left. */
size_t sw_file_groups_merge(struct sw_file_group *file_groups, size_t count, uint64_t gap_ns);

struct sw_version_rules {
    uint64_t gap_ns; /* a pause in writing that separates versions */
    uint64_t keep;   /* 0 keeps all */
};

struct sw_version_status {
    bool superseded; /* a later version is complete. A wrong guess costs speed */
    bool expired;    /* `keep` later ones are complete and on the PFS. In doubt, false */
};

/*
 * Sets the status of each group's version. Returns 0 or -ENOMEM. *settled is false if the passing
 * of time alone could change a status, because a version ended less than a gap ago.
 */
int sw_classify_versions(const struct sw_file_group *file_groups, size_t count,
                         const struct sw_version_rules *rules, uint64_t now_ns,
                         struct sw_version_status *statuses, bool *settled);

#endif
