/*
 * spillway.conf. Each setting is one row of sw_config_keys, from which etc/spillway.conf, the
 * manual page and docs/reference/settings.md are made.
 */
#ifndef SW_PROGRAM_CONFIG_H
#define SW_PROGRAM_CONFIG_H

#include "lib/buffer/pfs/lustre_striping.h"
#include "lib/buffer/policy/placement.h"
#include "lib/program/key_file.h"

#define SW_CONFIG_PATH SW_CONFIG_DIRECTORY "/spillway.conf"
#define SW_MAX_DEMOTERS 32
#define SW_REDIS_PORT 6379
#define SW_SENTINEL_PORT 26379
#define SW_RECOVERY_PORT 24020
#define SW_HELPER_PORT 24021

struct sw_config {
    uint64_t version;
    char redis[SW_CONFIG_TEXT_SIZE];
    char redis_sentinels[SW_CONFIG_TEXT_SIZE];
    char redis_cluster[SW_CONFIG_TEXT_SIZE];
    char redis_master[SW_CONFIG_TEXT_SIZE];
    char redis_user[SW_CONFIG_TEXT_SIZE];
    char redis_password_file[SW_CONFIG_TEXT_SIZE];
    uint64_t redis_tls;
    char redis_tls_ca_file[SW_CONFIG_TEXT_SIZE];
    char redis_tls_cert_file[SW_CONFIG_TEXT_SIZE];
    char redis_tls_key_file[SW_CONFIG_TEXT_SIZE];
    char redis_tls_server_name[SW_CONFIG_TEXT_SIZE];
    char secret_file[SW_CONFIG_TEXT_SIZE];
    char gluster_server[SW_CONFIG_TEXT_SIZE];
    char slurm_directory[SW_CONFIG_TEXT_SIZE];
    char slurm_preload[SW_CONFIG_TEXT_SIZE];
    char cgroup[SW_CONFIG_TEXT_SIZE];
    struct sw_striping striping;
    uint64_t demotion_bytes_per_second; /* 0 is unlimited */
    uint64_t total_demotion_bytes_per_second;
    uint64_t trim_bytes_per_second; /* 0 is never */
    uint64_t fsck_interval_ns;      /* 0 is never */
    uint64_t stubs_in_memory;
    uint64_t fair_shares;
    uint64_t demoters;
    uint64_t period_ns;
    struct sw_tiering tiering;
    uint64_t demotion_policy;  /* an enum sw_demotion_policy */
    uint64_t placement_policy; /* an enum sw_placement_policy */
    uint64_t node_mtbf_ns;
    uint64_t version_gap_ns;
    char pinned_limits[SW_CONFIG_TEXT_SIZE]; /* both for sw_config_limit */
    char undrained_limits[SW_CONFIG_TEXT_SIZE];
    char project_limits[SW_CONFIG_TEXT_SIZE]; /* for sw_config_group_limit */

    char recovery_address[SW_CONFIG_TEXT_SIZE];
    char recovery_helpers[SW_CONFIG_TEXT_SIZE];
    char recovery_sources[SW_CONFIG_TEXT_SIZE];
    char recovery_state[SW_CONFIG_TEXT_SIZE];
    char recovery_hook[SW_CONFIG_TEXT_SIZE];
    uint64_t recovery_streams;
    uint64_t recovery_retry_ns;
    uint64_t recovery_patience_ns;
    uint64_t recovery_lustre_patched;
    uint64_t recovery_ost_timeout_ns;
    char recovery_lustre_mgs[SW_CONFIG_TEXT_SIZE];

    char staging_address[SW_CONFIG_TEXT_SIZE];
    char staging_socket[SW_CONFIG_TEXT_SIZE];
    char staging_servers[SW_CONFIG_TEXT_SIZE];
    uint64_t staging_memory_bytes; /* 0 is a quarter of the node's memory */
    uint64_t staging_piece_bytes;
};

extern const struct sw_key sw_config_keys[];

const char *sw_config_path(void);

/* Reads $SPILLWAY_CONFIG, or else the installed file if there is one. A failure changes nothing. */
bool sw_config_load(struct sw_config *config, GError **error);

/* `name` is only for messages. */
bool sw_config_parse(struct sw_config *config, const char *name, const char *text, size_t length,
                     GError **error);

/* Sets one key as the file would. */
bool sw_config_set(struct sw_config *config, const char *key, const char *value, GError **error);

/* A user's limit in a list such as "10G, alice=50G, 1234=unlimited"; UINT64_MAX for none. */
uint64_t sw_config_limit(const char *limits, uint32_t uid);
uint64_t sw_config_group_limit(const char *limits, uint32_t gid);

/* Splits HOST, HOST:PORT or [IPV6]:PORT. Returns the host, which the caller frees, or NULL. */
char *sw_config_split_address(const char *address, int usual_port, int *port);

#endif
