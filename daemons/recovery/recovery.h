/*
 * One recovery for each input that clients are asking about, however many they are. It keeps
 * nothing on disk: after a crash the substitute is found again, and the checksums say which
 * segments it has.
 *
 *   dormant --(a read, a command, or a brick that came back empty)--> active
 *   active  --(all segments present or patched, and may_finalize)--> whole --> gone
 */
#ifndef SW_DAEMONS_RECOVERY_RECOVERY_H
#define SW_DAEMONS_RECOVERY_RECOVERY_H

#include "daemons/recovery/catalog.h"
#include "lib/recovery/segment_map.h"

typedef struct recovery {
    struct sw_gfid file; /* first, for hashing */
    GMutex substitute_lock;

    struct input *input; /* the recovery table's lock guards the rest */
    struct sw_segment_map map;
    GArray *demanded; /* segments that readers wait for, oldest first */
    GList link;
    bool active;
    bool whole;
    _Atomic bool gone;
    uint64_t used_ns;

    bool has_substitute;
    bool resumed; /* the substitute is from before a restart, and may hold segments already */
    struct sw_gfid substitute;

    unsigned fetching;
    bool streaming; /* a server that ignores ranges is sending the whole file */
    bool finalizing;
    bool lacks_copy;    /* so the rest comes from the source */
    bool helper_failed; /* so the coordinator fetches the rest itself */
    size_t mirror;
    char *error;
    uint64_t error_ns;
    uint64_t retry_ns; /* how long after a failure it is retried without a request */

    uint64_t fetched_bytes;
    uint64_t patched_bytes;
    uint64_t busy_ns; /* the time during which a fetch was under way */
    uint64_t busy_since_ns;
    json_t *reader; /* the first reader's host and pid, for the hook */
    bool hook_queued;
} recovery_t;

struct recovery_table {
    GMutex lock;
    GCond work;
    GCond progress;
    GHashTable *by_file;
    GQueue active;     /* the active recoveries, in round-robin order */
    bool may_finalize; /* all targets are up, or the back end does not need them */
    uint64_t total_fetched_bytes;
    uint64_t total_patched_bytes;
    uint64_t total_recoveries;
};

extern struct recovery_table recoveries;

void recovery_table_create(void);
void recovery_table_destroy(void);

/* After a target came or went: forgets which segments were present or lost. */
void recovery_reprobe_all(bool may_finalize);

/* Retries failed recoveries, removes finished and unused ones, and counts those that remain. */
void recovery_retry_and_expire(unsigned *working, unsigned *failed);

/* NULL if the catalog does not have the file. */
struct recovery *recovery_get(struct sw_gfid file);
void recovery_unref(struct recovery *recovery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recovery_t, recovery_unref)

struct input *recovery_input(struct recovery *recovery);
void recovery_update(struct input *input);
void recovery_cancel(struct sw_gfid file);

/* Resumes with a substitute that was found on the volume. Returns false if that is not needed. */
bool recovery_adopt_substitute(struct sw_gfid file, struct sw_gfid substitute);

int recovery_ensure_substitute(struct recovery *recovery, struct sw_gfid *substitute);
void recovery_drop_substitute(struct recovery *recovery, struct sw_gfid substitute);

/* These need the table's lock. Activating also clears a failure that is some seconds old. */
void recovery_activate(struct recovery *recovery);
void recovery_reprobe(struct recovery *recovery);
void recovery_note_reader(struct recovery *recovery, const json_t *reader, uint64_t segment);
void recovery_demand(struct recovery *recovery, uint64_t first, uint64_t end);
void recovery_fail(struct recovery *recovery, const char *cause);
void recovery_fail_with(struct recovery *recovery, const char *what, int rc);
void recovery_wait(uint64_t deadline_ns);
double recovery_seconds_left(const struct recovery *recovery);
json_t *recovery_describe(const struct recovery *recovery);

#endif
