/* What the translator reports about a file's revisions, and when demotion may end one. */
#ifndef SW_BUFFER_POLICY_REVISION_H
#define SW_BUFFER_POLICY_REVISION_H

#include <stdbool.h>
#include <stdint.h>

/*
 * A revision is what a file holds when its last writer closes it, and is what demotion copies. A
 * claim can also end one in a file that is still open.
 */
enum sw_completion {
    SW_COMPLETE_IF_CLOSED,
    SW_COMPLETE_IF_SYNCED, /* by an fsync, or by the close of one of several descriptors */
    SW_COMPLETE_ALWAYS,
};

/* What the PFS lacks of a file. Times are Unix times, and 0 stands for none. */
struct sw_revision_info {
    uint64_t complete_ns;  /* of the earliest revision that is whole in the file and undrained */
    uint64_t changing_ns;  /* of the first change since the last revision */
    uint64_t closed_ns;    /* of a close that has followed all those changes */
    uint64_t synced_ns;    /* likewise, of an fsync */
    uint64_t copied_ns;    /* when a copy was last committed */
    uint64_t copied_bytes; /* the file has only grown since its copy, which is this long */
    bool was_synced;       /* some of those changes were followed by an fsync */
    bool replaces;         /* the file's earlier bytes have been overwritten */
};

#endif
