/* A Gluster volume, as glusterd describes it, and changes to it through the gluster command. */
#ifndef SW_CLI_VOLUME_H
#define SW_CLI_VOLUME_H

#include "lib/common/gfid.h"
#include "lib/program/error.h"

#define TIER_OPTION "user.xlator.tier"
#define SCHEDULER_OPTION "user.xlator.scheduler"
#define RESILIENCE_OPTION "user.xlator.resilience"
#define DECODE_OPTION RESILIENCE_OPTION ".decode"
#define LAYOUT_OPTION "user.xlator.layout"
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
    GArray *bricks;      /* of struct volume_brick */
    GHashTable *options; /* those that were set */
} volume_t;

void volume_free(struct volume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(volume_t, volume_free)

/* From now on, volumes are loaded from that server's glusterd; "" is this host's. */
void volume_use_server(const char *host);

/* By name or id. Without either: the only volume that has Spillway, or else the only one that had
 * it or exists. */
struct volume *volume_load(const char *name, GError **error);
struct volume *volume_load_enabled(const char *name, GError **error); /* as a burst buffer */
struct volume *volume_load_in_use(const char *name, GError **error);  /* with any feature */

/* Forgets the bricks of all other servers. */
bool volume_narrow(struct volume *volume, const char *host, GError **error);

/* NULL if the option has its default. */
const char *volume_option(const struct volume *volume, const char *key);
bool volume_is_enabled(const struct volume *volume);
bool volume_is_resilient(const struct volume *volume);
bool volume_has_layouts(const struct volume *volume);
bool volume_recovers(const struct volume *volume);

/* Whether this host's glusterd has it. From elsewhere a volume can be read, but not changed. */
bool volume_is_served_here(const struct volume *volume, GError **error);

/* Runs `gluster volume VERB NAME [KEY [VALUE]]`. */
bool volume_run(const struct volume *volume, const char *verb, const char *key, const char *value,
                GError **error);

/*
 * For user.* options, which Gluster can only reset together with all others. The keys end with
 * NULL. The volume must be stopped, and is started if all goes well.
 */
bool volume_remove_options(const struct volume *volume, const char *const *keys, GError **error);

#endif
