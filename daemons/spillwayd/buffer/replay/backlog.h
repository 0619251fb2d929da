/*
 * The journal entries that the PFS tree has yet to follow, in memory. Each entry records the state
 * before its operation. Undoing entries from the brick's present state therefore gives a file's
 * names and copy at any earlier time. Only the replayer's thread uses a backlog.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_BACKLOG_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_BACKLOG_H

#include "daemons/spillwayd/buffer/replay/tree.h"

#define BACKLOG_NOW UINT64_MAX /* as a time: after every entry */

/* A journal entry in memory. Only a change of name has a dentry. */
struct change {
    uint64_t sequence;
    uint64_t read_ns; /* monotonic */
    enum sw_journal_entry_kind kind;
    bool keep;
    bool is_directory;
    bool existed;
    bool is_replaced;
    bool was_offered; /* out_of_order_show_overdue has tried it */
    int error;        /* of the last attempt to apply it */
    uint64_t time_ns;
    uint64_t job;
    struct sw_gfid gfid;
    uint64_t copy_id;
    uint64_t old_copy_id;
    struct sw_dentry *dentry;
    struct change *next; /* of the same object */
    GList in_job;        /* its data is NULL for an unordered change */
};

void change_free(gpointer change);

/* One job's ordered changes, which the PFS tree shows only at consistency points. */
struct job_changes {
    uint64_t job; /* first, for hashing */
    GQueue changes;
    uint64_t renamed_ns; /* monotonic: when the last change of a name was read */
};

/* A file that has moved between jobs is in the points of both, which run independently. */
struct progress {
    uint64_t time_ns;        /* of the latest point that has planned steps for it */
    const struct plan *plan; /* whose steps are current. Steps of any other are checked again */
};

struct backlog {
    const struct tree *tree;
    int journal_fd;
    uint64_t next;       /* the first entry that has not been read */
    GHashTable *objects; /* gfid -> its ordered changes */
    GHashTable *jobs;    /* of struct job_changes */
    GQueue unordered;    /* attributes, repairs, garbage. Popping one passes ownership */
    GArray *retired;     /* sequence numbers, to remove once the PFS has been synced */
    uint64_t length;     /* of changes that have not been retired */
    uint64_t newer;      /* entries that only a newer Spillway can read */
    GQueue failed;       /* the changes that have an error */
};

int backlog_open(struct backlog *backlog, const struct tree *tree);
void backlog_close(struct backlog *backlog);

/* Reads the entries of all operations that have begun. */
int backlog_refresh(struct backlog *backlog);

/* The object's oldest ordered change, or NULL if it has none. */
struct change *backlog_first(const struct backlog *backlog, struct sw_gfid gfid);

/* NULL if the object has no ordered change. */
struct progress *backlog_progress(const struct backlog *backlog, struct sw_gfid gfid);

/* The list of the job's ordered changes, oldest first. */
GList *backlog_of_job(const struct backlog *backlog, uint64_t job);

bool backlog_is_directory(const struct backlog *backlog, struct sw_gfid gfid);

/* Whether the object has gained or lost a name, up to that time. */
bool backlog_has_renamed(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns);

/* The copy that the file had at that time. 0 if it had none, or no change says. */
uint64_t backlog_copy_at(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns);

/* For an ordered change. */
void backlog_set_time(struct backlog *backlog, struct change *change, uint64_t time_ns);

/* An error of 0 clears it. */
void backlog_set_error(struct backlog *backlog, struct change *change, int error);

/* Frees a change that the PFS tree has followed. */
void backlog_retire(struct backlog *backlog, struct change *change);

/* The same for all of the object's ordered changes whose sequence number is below `end`. */
void backlog_retire_object(struct backlog *backlog, struct sw_gfid gfid, uint64_t end);

/* Removes the entries of retired changes. The PFS must have been synced. */
void backlog_trim_journal(struct backlog *backlog);

/* A file or a symbolic link, as it was at some time. */
struct file_view {
    uint64_t copy_id;   /* 0 for a link, and for a file that had no copy */
    GArray *names;      /* of struct sw_dentry: all if the copy is new, else the changed ones */
    GArray *lost_names; /* those that it had lost by then */
    bool has_new_copy;
    bool is_superseded; /* the copy has not been shown, and there is a later one */
    bool is_gone;       /* the brick no longer has it */
};

typedef struct file_view file_view_t;
void file_view_clear(struct file_view *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(file_view_t, file_view_clear)

/* With `all_names`, the view lists unchanged names even if the copy is not new. */
int backlog_view_file(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                      bool all_names, struct file_view *view);

/* -ENOENT if the directory did not exist then. */
int backlog_view_directory(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                           struct sw_dentry *dentry);

#endif
