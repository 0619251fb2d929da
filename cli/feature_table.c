#include "cli/feature.h"

extern const struct feature_ops buffer_feature_ops, resilience_feature_ops, layout_feature_ops,
    recovery_feature_ops;

#define OPTIONS(...) ((const struct gluster_option[]){__VA_ARGS__, {NULL}})

/* A row, if Gluster has the option. With it, DHT does not list a directory before it removes it. */
#if SW_GLUSTER_MAJOR >= 11
#define RMDIR_OPTIMIZE                                                                             \
    {"cluster.rmdir-optimize", "off", "on", "rmdir would overlook files that only the PFS has"},
#else
#define RMDIR_OPTIMIZE
#endif

/* The burst buffer allows the first. */
static const struct gluster_option unsafe_on_bricks[] = {
    {"features.shard", "off", "off", "it would see shards, not files"},
    {"features.bitrot", "off", "off", "it has not been made safe with stubs"},
    {"features.quota", "off", "off", "it would miscount evicted files"},
    {"feature.simple-quota-pass-through", "on", "on", "simple-quota would miscount evicted files"},
    {"features.trash", "off", "off", "it has not been made safe with stubs"},
    {"features.cloudsync", "off", "off", "it makes stubs of its own"},
    {"storage.linux-io_uring", "off", "off", "it has not been made safe with stubs"},
    {"cluster.brick-multiplex", "off", "off", "it has not been made safe with stubs"},
    {NULL},
};

const struct feature features[] = {
    {
        .name = "buffer",
        .is_default = true,
        .effect = "is a burst buffer",
        .translators = {{TIER_OPTION, "posix", .guarded = true}, {SCHEDULER_OPTION, "io-threads"}},
        .needs = NEEDS_WHOLE_FILES | NEEDS_NO_SNAPSHOTS,
        .sets = OPTIONS(
            RMDIR_OPTIMIZE{"features.ctime", "on", "on", "eviction would change files' times"},
            {"storage.gfid2path", "on", "on", "demoted files would have no name on the PFS"},
            {"storage.reserve", "0", "1", "a full brick would answer ENOSPC instead of waiting",
             .reset_by_disable = true},
            {"performance.flush-behind", "off", "on",
             "a file could be closed before its writes arrive"},
            {"performance.lazy-open", "off", "on",
             "a file that is being rewritten would look emptied"},
            {"performance.open-behind", "off", "on",
             "a file could be opened without a look at the PFS"},
            {"performance.cache-invalidation", "on", "false",
             "clients would go on using what has changed on the PFS"}),
        .excludes = unsafe_on_bricks + 1,
        .ops = &buffer_feature_ops,
    },
    {
        .name = "resilience",
        .noun = "resilience",
        .effect = "erasure-codes its cold data",
        .enable_help = "Erasure-code a replicated volume's cold data. Without --pfs, only that",
        .disable_help = "Only stop erasure coding",
        .translators = {{RESILIENCE_OPTION, "changelog", .guarded = true}},
        .needs = NEEDS_WHOLE_FILES | NEEDS_NO_SNAPSHOTS | NEEDS_REPLICAS,
        .sets = OPTIONS(
            {"features.ctime", "on", "on", "coding would change files' times"},
            {"storage.gfid2path", "on", "on", "files would not get their directories' classes"},
            {"cluster.ensure-durability", "on", "on",
             "a restarted brick could miss writes unnoticed"}),
        .excludes = unsafe_on_bricks,
        .ops = &resilience_feature_ops,
    },
    {
        .name = "layout",
        .noun = "partial replicas",
        .effect = "keeps partial replicas for strided reads",
        .enable_help = "Build partial replicas for strided reads. Without --pfs, only that",
        .disable_help = "Only give up partial replicas",
        .translators = {{LAYOUT_OPTION, "bitrot-stub"}},
        .needs = NEEDS_WHOLE_FILES | NEEDS_NO_SNAPSHOTS,
        .excludes = unsafe_on_bricks,
        .ops = &layout_feature_ops,
    },
    {
        /* Its translator is on the clients, and a volfile filter adds it. */
        .name = "recovery",
        .noun = "recovery",
        .effect = "recovers job input, while spillway-recoverd runs for it",
        .enable_help = "Recover lost job input. Without --pfs, only that; no restart is needed",
        .disable_help = "Only stop recovering job input",
        .switch_option = RECOVERY_OPTION,
        .needs = NEEDS_NO_REDUNDANCY,
        .excludes = OPTIONS(
            {"server.root-squash", "off", "off", "clients could not read what has been fetched"},
            {"server.all-squash", "off", "off", "clients could not read what has been fetched"},
            {"cluster.nufa", "off", "off", "clients would not load the translator"},
            {"cluster.switch", "off", "off", "clients would not load the translator"}),
        .ops = &recovery_feature_ops,
    },
    {NULL},
};
