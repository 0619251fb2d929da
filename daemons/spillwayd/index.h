/* What the daemon knows of one brick's files, and the order in which they are due for work. */
#ifndef SW_INDEX_H
#define SW_INDEX_H

#include "lib/format/control.h"

#include <glib.h>

/* A file waits in at most one line, behind those that joined earlier. */
enum line {
    LINE_CLOSED,  /* undrained */
    LINE_OPEN,    /* undrained, with a writer */
    LINE_COLD,    /* drained, with blocks to free */
    LINE_RESTING, /* work on it failed a moment ago */
    LINE_COUNT,
    LINE_NONE = LINE_COUNT
};

struct entry {
    struct sw_gfid gfid;
    GList link;
    enum line line;
    enum sw_state state;
    bool has_writers;
    bool busy; /* a worker has it */
    uint64_t generation;
    uint64_t copy_id;
    uint64_t size;
    uint64_t ssd_bytes;
    uint64_t since_ns; /* when it joined its line */
    int64_t used_seconds;
};

struct index {
    GHashTable *entries;
    GQueue lines[LINE_COUNT];
    uint64_t files[SW_STATE_COUNT];
    uint64_t bytes[SW_STATE_COUNT];
    uint64_t dirty_bytes;   /* on the SSD and nowhere else */
    GHashTable *unreadable; /* gfids whose record cannot be read */
    GHashTable *changed;    /* gfids, for mirror.c; NULL while it is not listening */
};

void index_init(struct index *index);
void index_clear(struct index *index);

GHashTable *gfid_set_new(void);
void gfid_set_add(GHashTable *set, struct sw_gfid gfid);

struct entry *index_find(const struct index *index, struct sw_gfid gfid);
struct entry *index_first(const struct index *index, enum line line);

/* Adds, changes or removes the file's entry. */
void index_update(struct index *index, const struct sw_file_info *info, uint64_t now_ns,
                  int64_t used_seconds);

/* A busy entry is in no line. Finishing puts it at the end of its own, or of the resting line. */
void index_begin_work(struct index *index, struct entry *entry);
void index_finish_work(struct index *index, struct entry *entry, bool rest, uint64_t now_ns);

/* After a scan, which meets files in no useful order. */
void index_sort_cold(struct index *index);

#endif
