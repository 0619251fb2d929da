/*
 * Which of a job's checkpoints have been superseded. A version is the files of one series that
 * bear one label, or, without labels, that were written together. It is known in pieces, as files
 * arrive and as other bricks report theirs; joining pieces gives the same result in any order.
 */
#ifndef SW_BUFFER_POLICY_VERSIONS_H
#define SW_BUFFER_POLICY_VERSIONS_H

#include "lib/buffer/policy/checkpoint_names.h"

#include <stddef.h>

struct sw_piece {
    struct sw_name name;
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t files;
    uint64_t bytes;
    uint64_t open_files;
    uint64_t undrained_files;
};

/* Orders pieces so that those of one version are neighbours. */
int sw_piece_compare(const struct sw_piece *a, const struct sw_piece *b);

bool sw_pieces_belong_together(const struct sw_piece *a, const struct sw_piece *b, uint64_t gap_ns);

struct sw_version_rules {
    uint64_t gap_ns; /* a pause in writing that separates versions */
    uint64_t keep;   /* 0 keeps all */
};

struct sw_verdict {
    bool superseded; /* a later version is complete. A wrong guess costs speed */
    bool expired;    /* `keep` later ones are complete and on the PFS. In doubt, false */
};

/*
 * Gives a verdict on each piece. Returns 0 or -ENOMEM. *settled is false if the passing of time
 * alone could change one, because a version ended less than a gap ago.
 */
int sw_judge(const struct sw_piece *pieces, size_t count, const struct sw_version_rules *rules,
             uint64_t now_ns, struct sw_verdict *verdicts, bool *settled);

#endif
