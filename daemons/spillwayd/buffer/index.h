/* What the daemon knows of one brick's files, and the order in which they are due for work. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_INDEX_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_INDEX_H

#include "lib/buffer/policy/placement.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/program/gfid_set.h"

#include <glib.h>

/* A file is in at most one of these FIFO queues. */
enum queue {
    QUEUE_CLOSED,    /* undrained */
    QUEUE_EVICTABLE, /* drained, with blocks to free */
    QUEUE_OPEN,      /* undrained, with a writer */
    QUEUE_RECALL,    /* a stub that is pinned or prefetched */
    QUEUE_RETRY,     /* work on it failed a moment ago */
    QUEUE_STUB,      /* a stub that needs no attention, and may go into the catalog */
    QUEUE_COUNT,
    QUEUE_NONE = QUEUE_COUNT
};

/* The first two queues are also kept in order of rank, in balanced trees. */
#define RANKED_QUEUES 2

/* Why a file's bytes last went to the PFS. */
enum cause {
    CAUSE_UNKNOWN,
    CAUSE_COMMAND,
    CAUSE_SUPERSEDED,
    CAUSE_COLDEST,
    CAUSE_ARRIVED_COLD,
    CAUSE_BYPASSED,
    CAUSE_SHARE,
    CAUSE_CAP,
    CAUSE_PROJECT_CAP,
    CAUSE_FAIR_SHARE,
    CAUSE_CAPACITY,
    CAUSE_NO_ROOM,
};

struct entry {
    struct sw_gfid gfid;
    GList link;
    GSequenceIter *ranked;
    enum queue queue;
    enum sw_state state;
    enum cause cause;
    uint32_t owner;
    uint32_t group;
    bool has_writers;
    bool busy;   /* a mover is working on it */
    bool pinned; /* it has a pin, and is within the limits on pinning */
    bool has_pin;
    bool is_retained; /* its job has retention, which must know all its files */
    uint64_t generation;
    uint64_t copy_id;
    uint64_t size;
    uint64_t data_bytes; /* its size without the holes */
    uint64_t ssd_bytes;
    uint64_t leaving_bytes;
    uint64_t cached_bytes;
    uint64_t since_ns;  /* when it entered its queue */
    uint64_t failed_ns; /* when work on it last failed, unless some has succeeded since */
    int error;          /* why it failed */
    bool is_due;        /* it is in index.due */
    bool is_suspect;    /* it is in index.suspects */
    bool is_stripe;
    bool has_stripes;
    bool is_wanted;   /* it is in index.wanted */
    bool needs_label; /* it is in index.unlabelled */
    union {
        struct sw_gfid base; /* of a stripe */
        struct {
            uint64_t label_key;         /* changes with what its stripes must be told */
            uint64_t assemble_after_ns; /* while it stays open */
        };
    };
    struct sw_revision_info revision;
    GList in_undrained;
    uint64_t undrained_since_ns; /* when it entered index.undrained */
    struct sw_heat heat;
    struct sw_rank rank;

    struct file_group *file_group; /* the rest belongs to jobs/ */
    GList in_group;
    uint64_t began_ns;
    uint64_t prefetched_until_ns;
    bool diverted;
    bool is_expired;
    bool is_excess; /* it is in job_table.excess */
};

struct index {
    GHashTable *entries;
    GQueue queues[QUEUE_COUNT];
    GQueue undrained;  /* open or closed, busy or not, oldest first */
    GQueue due;        /* gfids to demote now, whichever queue they are in */
    GQueue suspects;   /* gfids whose copies someone else may have changed */
    GQueue wanted;     /* gfids of stripes for which an assembly waits */
    GQueue unlabelled; /* gfids of base files whose name, owner or pin may have changed */
    GSequence *ranked[RANKED_QUEUES];
    uint64_t files[SW_STATE_COUNT];
    uint64_t stripes[SW_STATE_COUNT]; /* how many of those are stripe files */
    uint64_t bytes[SW_STATE_COUNT];
    uint64_t ssd_bytes;
    uint64_t dirty_bytes;     /* on the SSD and nowhere else */
    uint64_t leaving_bytes;   /* on the SSD, of direct files */
    GHashTable *preallocated; /* gfids that have lately had many more blocks than bytes */
    GHashTable *unreadable;   /* gfids whose record cannot be read */
    /* gfids that redis_index.c has yet to publish; NULL if it must publish all */
    GHashTable *changed;
};

void index_init(struct index *index);
void index_clear(struct index *index);

struct entry *index_find(const struct index *index, struct sw_gfid gfid);
struct entry *index_first(const struct index *index, enum queue queue);
struct entry *index_coldest(const struct index *index, enum queue queue);

uint64_t entry_dirty_bytes(const struct entry *entry);

/* The free space that it needs to come back. What is cached of it makes way by itself. */
static inline uint64_t
entry_recall_bytes(const struct entry *entry)
{
    return sw_sub_sat(entry->data_bytes, entry->cached_bytes);
}

void index_make_due(struct index *index, struct entry *entry);
/* The key is a hash of what the stripes of the entry, a base file, know of it. */
void index_note_label(struct index *index, struct entry *entry, uint64_t key);
void index_suspect(struct index *index, struct entry *entry);

/* The age of the oldest undrained change, counted from when the index learned of it. */
uint64_t index_oldest_undrained_ns(const struct index *index, uint64_t now_ns);

/* Adds, changes or removes the file's entry, and returns it or NULL. */
struct entry *index_update(struct index *index, const struct sw_file_info *info, uint64_t now_ns);

/* After a change to the entry's heat or pin. */
void index_rank(struct index *index, struct entry *entry, enum sw_placement_policy policy);

/*
 * A busy entry is in no queue. Finishing appends it to its own, or if it failed to the retry queue.
 */
void index_begin_work(struct index *index, struct entry *entry);
void index_finish_work(struct index *index, struct entry *entry, bool failed, uint64_t now_ns);

#endif
