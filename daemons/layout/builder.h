/*
 * A brick's layout builder decides which partial replicas the brick has. It is a process that
 * spillwayd starts in the throttled cgroup. See docs/design/layout.md.
 *
 *   main.c                 polls the translator, and runs the build thread
 *   translator.c           requests to the translator
 *   advice.c, analysis.c   a file's patterns, and what replicas would gain
 *   building.c             making replicas, within the budget
 *   parts.c                those for MPI-IO, as files in the volume
 *   expiry.c               dropping those that are unused, or do not pay
 *   calibration.c          the cost models' parameters
 *   queries.c              users' queries
 */
#ifndef SW_DAEMONS_LAYOUT_BUILDER_H
#define SW_DAEMONS_LAYOUT_BUILDER_H

#include "daemons/layout/analysis.h"
#include "lib/common/io.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"

/* A file that has been read, asked about or built for. */
struct file_state {
    struct sw_gfid gfid;
    bool was_read;  /* since its last build began */
    bool requested; /* by `layout build`, since then */
    bool building;
    int error; /* of the last build */
    uint64_t built;
    uint64_t next_automatic_ns;
    uint64_t backoff_ns;
    uint64_t touched_ns;
    GHashTable *unpaid; /* as in struct analysis_input */
};

extern struct builder {
    const char *brick;
    struct sw_layout_report first_report; /* for the volume, brick id and activation, which stay */
    _Atomic unsigned servers;
    GMutex lock; /* guards all below */
    struct sw_layout_report report;
    struct sw_costs costs;
    bool is_calibrated;
    bool calibrating;
    int calibration_error;
    bool clearing; /* drop everything, and build nothing */
    bool is_clear; /* that is done */
    uint64_t replicas;
    GHashTable *files;
} builder;

/* Finds or adds the file's state. Needs the lock. */
struct file_state *builder_file(struct sw_gfid gfid);

/* Each thread has its own connection. The reply may be NULL. */
int translator_call(enum sw_layout_op op, struct sw_gfid gfid, uint64_t number,
                    struct sw_layout_reply *reply);
int translator_answer(uint64_t query, const char *text);
void translator_disconnect(void);                      /* which cancels the thread's build */
GArray *translator_list_replicas(struct sw_gfid gfid); /* of struct sw_replica_state */
GArray *translator_copy_trace(struct sw_gfid gfid);    /* of struct sw_access */

typedef struct advice {
    GArray *accesses;
    GArray *replicas;
    GPtrArray *readers;
    struct stat status;
} advice_t;

int advice_make(struct sw_gfid gfid, struct advice *advice);
void advice_clear(struct advice *advice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(advice_t, advice_clear)

/* How many times faster the replica is read than its file was; 0 until that is known. */
double expiry_measured_gain(const struct sw_replica_state *state);

/* The caller frees it. */
char *building_replica_path(struct sw_gfid gfid, uint64_t id, bool is_unfinished);

/* Removes what a killed builder had begun. Call it before anything is built. */
void building_remove_unfinished(void);

/* Only the build thread calls these and the parts_ functions. */
int building_run(struct sw_gfid gfid, uint64_t *built);
void expiry_run(void);
int calibration_run(void);

unsigned parts_count_servers(void);
int parts_choose_names(struct reader *reader, uint64_t id);
int parts_write(const struct sw_replica *replica, uint64_t id, int replica_fd);

/* Removes this brick's parts whose replicas are not in the list. */
int parts_remove_unused(const GArray *replicas);

/* Removes any brick's parts that lie on this one and were written before the Unix time. */
void parts_evict(uint64_t before_ns);

int parts_time_network(struct sw_costs *costs);

void calibration_load(void);
json_t *calibration_json(void); /* needs the lock */

json_t *queries_answer(const struct sw_query *query);

#endif
