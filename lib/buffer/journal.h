/*
 * A brick's journal: the changes to names and attributes that the PFS tree has yet to follow.
 *
 * An entry is a symbolic link named by its sequence number. Being metadata, it reaches the disk no
 * later than the operation that follows it, without an fsync and without torn writes. It names an
 * object and its earlier state, not an action: the replayer compares the brick with the PFS. So an
 * entry for an operation that failed, or one replayed twice, is harmless.
 */
#ifndef SW_BUFFER_JOURNAL_H
#define SW_BUFFER_JOURNAL_H

#include "lib/common/gfid.h"

#define SW_JOURNAL_TEXT_SIZE 448

enum sw_journal_entry_kind {
    SW_JOURNAL_NAME = 'N',       /* the object may have gained or lost this name */
    SW_JOURNAL_COPY = 'C',       /* the file has a new copy */
    SW_JOURNAL_DIRECTORY = 'D',  /* the directory may be new, moved or gone */
    SW_JOURNAL_ATTRIBUTES = 'A', /* the object may have new attributes */
    SW_JOURNAL_SHOW = 'S',       /* the PFS tree may lack the object */
    SW_JOURNAL_GARBAGE = 'G',    /* the file may no longer need this copy */
};

struct sw_journal_entry {
    enum sw_journal_entry_kind kind;
    bool keep;         /* leave it in the PFS tree regardless. Of a copy: the file keeps its own */
    bool is_directory; /* NAME only */
    bool existed;      /* before the operation, the name or the directory existed */
    bool is_replaced;  /* NAME only: a rename gives the name to another object */
    uint64_t time_ns;  /* Unix time of the operation; for COPY, of the file's revision */
    uint64_t job;      /* the PFS shows the entries of one job in the order of their times */
    struct sw_gfid gfid;
    uint64_t copy_id;        /* NAME: the file's copy then. COPY: the new. GARBAGE: the unused */
    uint64_t old_copy_id;    /* COPY only */
    struct sw_dentry dentry; /* NAME only */
};

void sw_journal_entry_format(const struct sw_journal_entry *entry, char text[SW_JOURNAL_TEXT_SIZE]);

/*
 * -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. An entry of version 1 has time 0
 * and job 0.
 */
int sw_journal_entry_parse(const char *text, struct sw_journal_entry *entry);

int sw_journal_put(int journal_fd, uint64_t sequence, const struct sw_journal_entry *entry);
int sw_journal_get(int journal_fd, uint64_t sequence, struct sw_journal_entry *entry);
int sw_journal_remove(int journal_fd, uint64_t sequence);

/* The range [first, end) that holds all entries. Both are 0 if there is none. */
int sw_journal_bounds(int journal_fd, uint64_t *first, uint64_t *end);

#endif
