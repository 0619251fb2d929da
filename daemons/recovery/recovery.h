/*
 * One recovery for each input that is being asked about, however many clients ask. It keeps nothing
 * on disk: after a crash the stand-in is found again, and the checksums say what it already has.
 *
 *   dormant --(a read, a command, or a brick that came back empty)--> active
 *   active  --(all stripes present or patched, and it may settle)--> whole --> gone
 */
#ifndef SW_DAEMONS_RECOVERY_RECOVERY_H
#define SW_DAEMONS_RECOVERY_RECOVERY_H

#include "daemons/recovery/catalog.h"
#include "lib/recovery/fetch_order.h"

typedef struct recovery {
    struct sw_gfid file; /* first, for hashing */
    GMutex renewing;

    struct input *input; /* the board's lock guards the rest */
    struct sw_stripe_map map;
    GArray *wanted; /* stripes that readers wait for, oldest first */
    GList link;
    bool active;
    bool whole;
    _Atomic bool gone;
    uint64_t used_ns;

    bool has_stand_in;
    bool resumed; /* it may have stripes that the map does not show */
    struct sw_gfid stand_in;

    unsigned fetching;
    bool streaming; /* a server that ignores ranges is sending the whole file */
    bool settling;
    bool unhelped; /* a helper has failed it */
    size_t mirror;
    char *error;
    uint64_t error_ns;
    uint64_t retry_ns; /* after which it is tried again unasked */

    uint64_t fetched_bytes;
    uint64_t patched_bytes;
    uint64_t busy_ns; /* with a fetch under way */
    uint64_t busy_since_ns;
    json_t *reader; /* the first, for the hook */
    bool advised;
} recovery_t;

struct board {
    GMutex lock;
    GCond work;
    GCond progress;
    GHashTable *recoveries;
    GQueue turns;    /* the active ones */
    bool may_settle; /* all targets are up, or need not be */
    uint64_t total_fetched_bytes;
    uint64_t total_patched_bytes;
    uint64_t total_recoveries;
};

extern struct board board;

#define LOCK_BOARD() g_autoptr(GMutexLocker) board_locker = g_mutex_locker_new(&board.lock)

void board_start(void);
void board_stop(void);

/* A target came or went, so what was known of the stripes may be wrong. */
void board_reconsider(bool may_settle);

/* Ends those that are done with. Returns how many are at work, and how many have failed. */
void board_tend(unsigned *working, unsigned *failed);

/* NULL if the catalog does not have the file. */
struct recovery *recovery_get(struct sw_gfid file);
struct recovery *recovery_ref(struct recovery *recovery);
void recovery_unref(struct recovery *recovery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recovery_t, recovery_unref)

struct input *recovery_input(struct recovery *recovery);
void recovery_update(struct input *input);
void recovery_cancel(struct sw_gfid file);

/* Takes a stand-in that was found on the volume. Returns false if it is of no use. */
bool recovery_adopt(struct sw_gfid file, struct sw_gfid stand_in);

int recovery_stand_in(struct recovery *recovery, struct sw_gfid *stand_in);
void recovery_lose_stand_in(struct recovery *recovery, struct sw_gfid stand_in);

/* These need the lock. Activating also tries again after a failure that is some seconds old. */
void recovery_activate(struct recovery *recovery);
void recovery_reconsider(struct recovery *recovery);
void recovery_note_reader(struct recovery *recovery, const json_t *reader, uint64_t stripe);
void recovery_want(struct recovery *recovery, uint64_t first, uint64_t end);
void recovery_fail(struct recovery *recovery, const char *cause);
void recovery_fail_with(struct recovery *recovery, const char *what, int rc);
void recovery_wait(uint64_t deadline_ns);
double recovery_seconds_left(const struct recovery *recovery);
json_t *recovery_describe(const struct recovery *recovery);

#endif
