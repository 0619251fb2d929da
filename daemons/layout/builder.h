/*
 * A brick's arranger decides which partial replicas it has. It is a process in the throttled
 * cgroup.
 *
 *   main.c         polls the translator, and runs the labour
 *   calls.c        requests to the translator, and a file's advice from what it knows
 *   analysis.c     patterns, and what replicas would gain
 *   building.c     making them, within the budget
 *   parts.c        those for MPI-IO, as files in the volume
 *   upkeep.c       dropping those that are unused, or do not pay
 *   costs.c        the models' parameters
 *   answers.c      users' questions
 */
#ifndef SW_DAEMONS_LAYOUT_BUILDER_H
#define SW_DAEMONS_LAYOUT_BUILDER_H

#include "daemons/layout/analysis.h"
#include "lib/common/io.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"

/* What is remembered of a file that has been worked on. */
struct dossier {
    struct sw_gfid gfid;
    bool was_read; /* these two until a build begins */
    bool asked;
    bool building;
    int error; /* of the last one */
    uint64_t built;
    uint64_t next_automatic_ns;
    uint64_t pause_ns;
    uint64_t touched_ns;
    GHashTable *failures; /* as in struct outlook */
};

extern struct arranger {
    const char *brick;
    GMutex lock; /* guards all below */
    struct sw_layout_news news;
    struct sw_costs costs;
    bool is_calibrated;
    bool calibrating;
    int calibration_error;
    bool clearing; /* drop everything, and build nothing */
    bool is_clear;
    unsigned servers;
    uint64_t replicas;
    GHashTable *dossiers;
} arranger;

/* Needs the lock. */
struct dossier *arranger_dossier(struct sw_gfid gfid);

/* calls.c. Each thread has its own connection. The reply may be NULL. */
int layout_call(enum sw_layout_op op, struct sw_gfid gfid, uint64_t number,
                struct sw_layout_reply *reply);
int layout_answer(uint64_t question, const char *text);
void layout_hang_up(void);                    /* which ends a draft */
GArray *layout_replicas(struct sw_gfid gfid); /* of struct sw_replica_state */

/* The caller frees it. */
char *replica_path(struct sw_gfid gfid, uint64_t id, bool is_draft);

typedef struct advice {
    GArray *accesses;
    GArray *replicas;
    GPtrArray *readings;
    struct stat status;
} advice_t;

int advice_make(struct sw_gfid gfid, struct advice *advice);
void advice_clear(struct advice *advice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(advice_t, advice_clear)

/* The time of its bytes without it over the time with it; 0 while that is not known. */
double measured_gain(const struct sw_replica_state *state);

/* Removes what an arranger that was killed had begun. Call it before anything is built. */
void discard_drafts(void);

/* The rest of these are for the labour's thread alone. */
int build_advised(struct sw_gfid gfid, uint64_t *built);
void upkeep(void);

unsigned parts_count_servers(void);
int parts_name(struct reading *reading, uint64_t id);
int parts_write(const struct sw_replica *replica, uint64_t id, int draft_fd);

/* Removes this brick's parts whose replicas are not in the list. */
int parts_sweep(const GArray *replicas);

/* Removes any brick's parts that lie on this one and were written before the Unix time. */
void parts_evict(uint64_t before_ns);

int parts_time_network(struct sw_costs *costs);

void costs_load(void);
int costs_calibrate(void);
json_t *costs_json(void); /* needs the lock */

json_t *arranger_answer(const struct sw_query *question);

#endif
