/*
 * The journal entries that the PFS tree has yet to follow, in memory. Each says what was there
 * before its operation, so together with the brick they give its names and copies at any earlier
 * time.
 */
#ifndef SW_BACKLOG_H
#define SW_BACKLOG_H

#include "daemons/spillwayd/tree/tree.h"

#define BACKLOG_NOW UINT64_MAX /* as a time: after every entry */

/* The members of an sw_entry, with the place only where there is one. */
struct change {
    uint64_t sequence;
    uint64_t read_ns; /* monotonic */
    enum sw_entry_kind kind;
    bool keep;
    bool is_directory;
    bool existed;
    bool is_replaced;
    bool was_offered; /* to be shown ahead of its job's other changes */
    int error;        /* why it could not be followed when that was last tried */
    uint64_t time_ns;
    uint64_t job;
    struct sw_gfid gfid;
    uint64_t copy_id;
    uint64_t old_copy_id;
    struct sw_place *place;
    GList in_job;
};

void change_free(gpointer change);

/* The changes that the PFS shows in order. */
struct job_changes {
    uint64_t job; /* first, for hashing */
    GQueue changes;
    uint64_t renamed_ns; /* monotonic: when the last change of a name was read */
};

struct backlog {
    const struct tree *tree;
    int journal_fd;
    uint64_t next;       /* the first entry that has not been read */
    GHashTable *objects; /* gfid -> GQueue of its ordered changes, oldest first */
    GHashTable *jobs;    /* of struct job_changes */
    GQueue unordered;    /* attributes, repairs and garbage. Whoever takes one out owns it */
    GArray *followed;    /* sequence numbers, to be removed once the PFS has been synced */
    uint64_t length;     /* of changes that have not been retired */
    uint64_t newer;      /* entries that only a newer Spillway can read */
    GQueue failed;       /* the changes that have an error */
};

int backlog_open(struct backlog *backlog, const struct tree *tree);
void backlog_close(struct backlog *backlog);

/* Reads the entries of all operations that have begun. */
int backlog_refresh(struct backlog *backlog);

/* The object's ordered changes, or NULL. */
const GQueue *backlog_of(const struct backlog *backlog, struct sw_gfid gfid);

/* The link of the oldest of those, or NULL. */
const GList *backlog_first_of(const struct backlog *backlog, struct sw_gfid gfid);

bool backlog_is_directory(const struct backlog *backlog, struct sw_gfid gfid);

/* Whether the object has gained or lost a name, up to that time. */
bool backlog_has_renamed(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns);

/* Whether the PFS tree may yet have to show this copy. */
bool backlog_needs_copy(const struct backlog *backlog, struct sw_gfid gfid, uint64_t copy_id);

/* An error of 0 takes it back. */
void backlog_set_error(struct backlog *backlog, struct change *change, int error);

/* Frees a change that the PFS tree has followed. */
void backlog_retire(struct backlog *backlog, struct change *change);

/* Removes the entries of retired changes. The PFS must have been synced. */
void backlog_trim_journal(struct backlog *backlog);

/* A file or a symbolic link, as it was at some time. */
struct file_view {
    uint64_t copy_id; /* 0 for a link, and for a file that had no copy */
    GArray
        *held; /* of struct sw_place: its names, or only the changed ones if its copy is not new */
    GArray *lost; /* those that its changes up to then took from it */
    bool has_new_copy;
    bool is_gone; /* by now */
};

typedef struct file_view file_view_t;
void file_view_clear(struct file_view *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(file_view_t, file_view_clear)

/* With `all_names`, as if its copy were new. */
int backlog_view_file(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                      bool all_names, struct file_view *view);

/* -ENOENT if the directory did not exist then. */
int backlog_view_directory(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                           struct sw_place *place);

#endif
