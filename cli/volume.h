/* A Gluster volume, as glusterd describes it, and changes to it through the gluster command. */
#ifndef SW_CLI_VOLUME_H
#define SW_CLI_VOLUME_H

#include "lib/common/gfid.h"
#include "lib/program/rpc.h"

#define TIER_OPTION "user.xlator.tier"
#define SCHEDULER_OPTION "user.xlator.scheduler"
#define RESILIENCE_OPTION "user.xlator.resilience"
#define DECODE_OPTION RESILIENCE_OPTION ".decode"
#define LAYOUT_OPTION "user.xlator.layout"
#define RESTART_OPTION "user.spillway.restart"
#define RECOVERY_OPTION "user.spillway.recovery"

struct volume_brick {
    char *host;
    char *path;
    char *server_id;
};

typedef struct volume {
    char *name;
    struct sw_gfid id;
    bool started;
    bool dispersed;
    bool replicated;
    bool has_arbiter;
    unsigned replicas;
    unsigned snapshots;
    GArray *bricks;  /* of struct volume_brick */
    json_t *options; /* those that were set, as strings */
    json_t *planned; /* those that volume_set_planned will set, in order */
} volume_t;

/* A value that Spillway needs one of Gluster's options to have. Lists end with a NULL key. */
struct gluster_option {
    const char *key;
    const char *value;
    const char *gluster_default;
    const char *reason; /* what would go wrong with another value */
    bool reset_by_disable;
};

static inline struct volume_brick *
volume_brick(const struct volume *volume, guint index)
{
    return &g_array_index(volume->bricks, struct volume_brick, index);
}

void volume_free(struct volume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(volume_t, volume_free)

/*
 * By name or id. With NULL: the only volume that has Spillway, or else the only one that has been a
 * burst buffer, or else the only one. volume_parse takes what `gluster --xml volume info` prints.
 */
struct volume *volume_parse(const char *xml, const char *name, GError **error);
struct volume *volume_load(const char *name, GError **error);
struct volume *volume_load_buffer(const char *name, GError **error); /* as a burst buffer */
struct volume *volume_load_in_use(const char *name, GError **error); /* with any feature */

/* The id of the server that the bricks know by that name; or NULL. */
const char *volume_find_server(const struct volume *volume, const char *host, GError **error);

/* Forgets the bricks of all other servers. */
bool volume_narrow(struct volume *volume, const char *host, GError **error);

/* The planned value if there is one, or else the volume's; NULL if the option has its default. */
const char *volume_option(const struct volume *volume, const char *key);
bool volume_option_holds(const struct volume *volume, const struct gluster_option *option);

/* Planning changes only this structure, so that checks can see the result before it is set. */
void volume_plan_option(struct volume *volume, const char *key, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void volume_plan_options(struct volume *volume, const struct gluster_option *options);
bool volume_set_planned(const struct volume *volume, GError **error);

bool volume_is_buffer(const struct volume *volume);
bool volume_is_resilient(const struct volume *volume);
bool volume_is_sharded(const struct volume *volume);

/* Whether the volfile that this host's glusterd gives to clients has that one of Spillway's
 * translators. */
bool volume_clients_load(const struct volume *volume, const char *translator);

/* Whether this host's glusterd has it. From elsewhere a volume can be read, but not changed. */
bool volume_is_served_here(const struct volume *volume, GError **error);

/* Runs `gluster volume VERB NAME [KEY [VALUE]]`. */
bool volume_run(const struct volume *volume, const char *verb, const char *key, const char *value,
                GError **error);

/* `changes` has each option's new value, or null to give one of Gluster's own its default. */
bool volume_change_options(struct volume *volume, json_t *changes, GError **error);

/*
 * Likewise, but null removes a user.* option too. Gluster can do that only by resetting all
 * options, so this sets the others again, and the volfiles must be held. One option can be set only
 * after the hold, by the second function.
 */
bool volume_rewrite_options(const struct volume *volume, json_t *changes, GError **error);
void volume_restore_granular_heal(const struct volume *volume);

#endif
