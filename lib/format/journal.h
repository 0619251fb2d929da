/*
 * The namespace journal: what the PFS tree has yet to learn from a brick.
 *
 * An entry is a symbolic link named by its sequence number. Being metadata, it reaches the disk
 * no later than the operation that follows it, without an fsync and without torn writes. It says
 * where to look, never what to do: the replayer compares the brick with the PFS. So an entry for
 * an operation that failed, or one replayed twice, is harmless.
 */
#ifndef SW_JOURNAL_H
#define SW_JOURNAL_H

#include "lib/base/gfid.h"

#define SW_ENTRY_TEXT_SIZE 384

enum sw_entry_kind {
    SW_ENTRY_NAME = 'N',      /* the file may have gained or lost this place */
    SW_ENTRY_FILE = 'F',      /* the file or symbolic link is new, or has new attributes */
    SW_ENTRY_DIRECTORY = 'D', /* the directory may be new, moved, changed or gone */
    SW_ENTRY_GARBAGE = 'G',   /* the file may no longer need this copy */
};

struct sw_entry {
    enum sw_entry_kind kind;
    bool keep; /* whatever became of it on the brick, leave it in the PFS tree */
    struct sw_gfid gfid;
    uint64_t copy_id;      /* NAME: the copy that the place showed. GARBAGE: the copy */
    struct sw_place place; /* NAME only */
};

void sw_entry_format(const struct sw_entry *entry, char text[SW_ENTRY_TEXT_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_entry_parse(const char *text, struct sw_entry *entry);

int sw_journal_put(int journal_fd, uint64_t sequence, const struct sw_entry *entry);
int sw_journal_get(int journal_fd, uint64_t sequence, struct sw_entry *entry);
int sw_journal_remove(int journal_fd, uint64_t sequence);

/* The range [first, end) that holds all entries. Both are 0 if there is none. */
int sw_journal_bounds(int journal_fd, uint64_t *first, uint64_t *end);

#endif
