#include "lib/program/config.h"

#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/staging/protocol.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

char *
sw_config_split_address(const char *address, int usual_port, int *port)
{
    bool bracketed = address[0] == '[';
    const char *host = address + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    const char *rest = host + length + (bracketed && host[length]);
    guint64 number = (guint64)usual_port;

    if (length == 0 || strpbrk(address, " \t/@") || (bracketed && !host[length]) ||
        (*rest &&
         (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, UINT16_MAX, &number, NULL))))
        return NULL;
    *port = (int)number;
    return g_strndup(host, length);
}

static bool
is_address(const char *text)
{
    int port;
    g_autofree char *host = sw_config_split_address(text, SW_REDIS_PORT, &port);

    return text[0] == '/' || host;
}

static bool
is_optional_host(const char *text)
{
    return !text[0] || (text[0] != '/' && !strchr(text, ',') && is_address(text));
}

static bool
is_hosts(const char *text)
{
    g_auto(GStrv) hosts = g_strsplit(text, ",", -1);

    for (char **host = hosts; *host; host++) {
        if (!*g_strstrip(*host) || !is_optional_host(*host))
            return false;
    }
    return true;
}

static bool
is_servers(const char *text)
{
    return !*text || g_regex_match_simple("^[^\\s,]+(\\s*,\\s*[^\\s,]+)*$", text, G_REGEX_RAW, 0);
}

static bool
is_optional_word(const char *text)
{
    return !strpbrk(text, " \t");
}

static bool
is_word(const char *text)
{
    return *text && is_optional_word(text);
}

static bool
is_path(const char *text)
{
    return text[0] == '/';
}

static bool
is_optional_path(const char *text)
{
    return !text[0] || text[0] == '/';
}

/* LD_PRELOAD has no way to quote. */
static bool
is_library(const char *text)
{
    return g_regex_match_simple("^(|off|/[^\\s:\"\\\\[:cntrl:]]+)$", text, G_REGEX_CASELESS, 0);
}

static bool
is_cgroup(const char *text)
{
    return g_regex_match_simple("^[\\w-][\\w.-]*(/[\\w-][\\w.-]*)*$", text, G_REGEX_RAW, 0);
}

static bool
is_user(const char *name, uint32_t uid)
{
    char buffer[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    uint64_t number;

    if (sw_parse_count(name, &number) == 0)
        return number == uid;
    return getpwnam_r(name, &entry, buffer, sizeof(buffer), &found) == 0 && found &&
           found->pw_uid == uid;
}

static bool
is_group(const char *name, uint32_t gid)
{
    g_autofree char *buffer = g_malloc(SW_MIB); /* for the names of its members too */
    struct group entry;
    struct group *found = NULL;
    uint64_t number;

    if (sw_parse_count(name, &number) == 0)
        return number == gid;
    return getgrnam_r(name, &entry, buffer, SW_MIB, &found) == 0 && found && found->gr_gid == gid;
}

/* Without a function to match names, only checks the list. */
static bool
find_limit(const char *limits, bool (*matches)(const char *name, uint32_t id), uint32_t id,
           uint64_t *limit)
{
    g_auto(GStrv) items = g_strsplit(limits, ",", -1);
    bool named = false;

    *limit = UINT64_MAX;
    for (char **item = items; *item; item++) {
        g_auto(GStrv) parts = g_strsplit(*item, "=", 2);
        bool has_user = parts[0] && parts[1];
        const char *size = parts[0] ? g_strstrip(parts[has_user]) : "";
        uint64_t bytes = UINT64_MAX;

        if ((g_ascii_strcasecmp(size, "unlimited") != 0 && sw_parse_size(size, &bytes) < 0) ||
            (has_user && !*g_strstrip(parts[0])))
            return false;
        if (has_user ? matches && matches(parts[0], id) : !named) {
            named = has_user;
            *limit = bytes;
        }
    }
    return true;
}

static bool
is_limits(const char *text)
{
    uint64_t limit;

    return find_limit(text, NULL, 0, &limit);
}

uint64_t
sw_config_limit(const char *limits, uint32_t uid)
{
    uint64_t limit;

    return find_limit(limits, is_user, uid, &limit) ? limit : UINT64_MAX;
}

uint64_t
sw_config_group_limit(const char *limits, uint32_t gid)
{
    uint64_t limit;

    return find_limit(limits, is_group, gid, &limit) ? limit : UINT64_MAX;
}

static bool
is_optional_command(const char *text)
{
    return !*text || g_shell_parse_argv(text, NULL, NULL, NULL);
}

#define LIMITS "a size or unlimited, perhaps with exceptions, as in 10G, alice=50G"
#define AT(member) offsetof(struct sw_config, member)

/* After a change here, run `scripts/build release update-settings`. */
const struct sw_key sw_config_keys[] = {
    {"version", "1", AT(version), "1, the only version that this Spillway reads",
     .parse = sw_parse_count, 1, 1, .help = "The format of this file."},

    {"redis", "127.0.0.1:6379", AT(redis), "HOST:PORT or the path of a socket", is_address,
     .section = "Redis",
     .help = "HOST:PORT, or the path of a socket. All of a volume's servers use the same Redis."},
    {"redis-sentinels", "", AT(redis_sentinels), "a list of HOST or HOST:PORT", is_hosts,
     .help = "Sentinels to ask for the master, instead of using redis, as a list of HOST or "
             "HOST:PORT. The default port is 26379."},
    {"redis-master", "spillway", AT(redis_master), "a name without spaces", is_word,
     .help = "The name under which the sentinels watch the master."},
    {"redis-cluster", "", AT(redis_cluster), "a list of HOST or HOST:PORT", is_hosts,
     .help = "Some nodes of a Redis Cluster, instead of using redis. All of Spillway's keys are in "
             "one slot, and it follows that slot from node to node."},
    {"redis-user", "", AT(redis_user), "a name without spaces", is_optional_word,
     .help = "The user in Redis's ACL. Empty means the default user."},
    {"redis-password-file", "", AT(redis_password_file), "an absolute path", is_optional_path,
     .help = "A file that holds the password, if there is one."},
    {"redis-tls", "no", AT(redis_tls), "yes or no", .choices = "|no|yes|",
     .help = "Whether Redis and the sentinels are reached through TLS. Their certificates are "
             "always verified."},
    {"redis-tls-ca-file", "", AT(redis_tls_ca_file), "an absolute path", is_optional_path,
     .help = "The certificate authorities to trust, in PEM. Empty means the system's."},
    {"redis-tls-server-name", "", AT(redis_tls_server_name), "a host's name", is_optional_word,
     .help = "The name that Redis's certificate must have. Empty means the host or address that is "
             "connected to."},
    {"redis-tls-cert-file", "", AT(redis_tls_cert_file), "an absolute path", is_optional_path,
     .help = "This host's certificate, if Redis asks for one."},
    {"redis-tls-key-file", "", AT(redis_tls_key_file), "an absolute path", is_optional_path,
     .help = "The key of that certificate, unless it is in the same file."},

    {"gluster-server", "", AT(gluster_server), "a host's name", is_optional_word,
     .section = "Hosts that are not servers of the volume, such as a head node",
     .help = "A server to ask about the volume."},
    {"secret-file", "", AT(secret_file), "an absolute path", is_optional_path,
     .help = "A copy of a server's secret that only root can read. See docs/guide/security.md."},
    {"slurm-directory", "", AT(slurm_directory), "an absolute path", is_optional_path,
     .help = "A directory in a mount of the volume, in which each Slurm job gets its own. See "
             "docs/guide/slurm.md."},
    {"slurm-preload", "", AT(slurm_preload),
     "an absolute path without spaces, colons or quotes, or off", is_library,
     .help =
         "The compute nodes' preload library, for Slurm jobs that ask for the buffer. If empty, "
         "it is where this host has it installed."},

    {"pfs-bytes-per-stripe", "1G", AT(striping.bytes_per_stripe),
     "a size of at least 1M, such as 1G, or off", .parse = sw_parse_size, SW_MIB, INT64_MAX,
     "|0|off|none|never|", .section = "The burst buffer",
     .help = "In a Lustre directory whose default layout is one stripe, a file gets one OST for "
             "each so many bytes. With off, every file has its directory's layout."},
    {"pfs-max-stripes", "32", AT(striping.most), "a number from 1 to 2000", .parse = sw_parse_count,
     1, 2000, .help = "The most OSTs that such a file gets."},
    {"demotion-rate", "unlimited", AT(demotion_bytes_per_second),
     "a rate of at least 1M, such as 200M, or unlimited", .parse = sw_parse_rate, SW_MIB, INT64_MAX,
     "|0|unlimited|none|off|",
     .help = "How fast demotion, erasure coding and partial replicas may read from each brick's "
             "device."},
    {"total-demotion-rate", "unlimited", AT(total_demotion_bytes_per_second),
     "a rate of at least 1M, such as 20G, or unlimited", .parse = sw_parse_rate, SW_MIB, INT64_MAX,
     "|0|unlimited|none|off|",
     .help = "How fast all of a volume's bricks together may demote to the PFS. Those that are "
             "demoting share it equally. Give every server the same value."},
    {"cgroup", "spillway", AT(cgroup), "a relative name such as spillway", is_cgroup,
     .help = "The cgroup that enforces demotion-rate, below the root of the blkio or unified "
             "hierarchy. A change needs a restart of spillwayd."},
    {"demoters", "4", AT(demoters), "a number from 1 to 32", .parse = sw_parse_count, 1,
     SW_MAX_DEMOTERS,
     .help = "Processes that demote, for each brick. Files that are large for the brick still go "
             "one by one."},
    {"quiet-time", "2s", AT(tiering.quiet_ns), "a time of up to a day, such as 2s",
     .parse = sw_parse_duration, 0, SW_DAY_NS,
     .help = "A closed file is demoted once it has been unchanged for this long."},
    {"max-defer-time", "30s", AT(tiering.max_defer_ns), "a time of up to a day, such as 30s",
     .parse = sw_parse_duration, 0, SW_DAY_NS,
     .help = "While jobs use the brick, demotion gives way to them for up to this long. It is also "
             "how long the synced data of an open file waits. See docs/guide/pfs.md."},
    {"demote-above", "50%", AT(tiering.demote_percent), "a whole percentage from 0% to 100%",
     .parse = sw_parse_percent, 0, 100,
     .help = "When this much of a brick is undrained, closed files are demoted at once."},
    {"evict-above", "90%", AT(tiering.evict_percent), "a whole percentage from 1% to 100%",
     .parse = sw_parse_percent, 1, 100,
     .help = "When a brick is this full, its coldest clean files are evicted."},
    {"trim-rate", "256M", AT(trim_bytes_per_second), "a rate of at least 1M, such as 256M, or off",
     .parse = sw_parse_rate, SW_MIB, INT64_MAX, "|0|off|none|never|",
     .help = "How fast freed blocks are discarded on each SSD, or off. Trimming waits up to ten "
             "minutes for the brick to be idle for five seconds."},
    {"fsck-interval", "1d", AT(fsck_interval_ns), "a time from 1s to a year, such as 1d, or never",
     .parse = sw_parse_duration, SW_SECOND_NS, 366 * SW_DAY_NS, "|0|never|off|none|",
     .help = "How often each brick is checked as by `spillway fsck`, so that the status shows lost "
             "files; or never."},
    {"stubs-in-memory", "10000", AT(stubs_in_memory), "a number from 0 to 100000000",
     .parse = sw_parse_count, 0, 100000000,
     .help = "How many of a brick's evicted files spillwayd keeps in memory. Older ones are in a "
             "catalog on the brick."},
    {"period", "1h", AT(period_ns), "a time from 1s to 30d, such as 1h", .parse = sw_parse_duration,
     SW_SECOND_NS, 30 * SW_DAY_NS,
     .help = "The period over which the load is counted and predicted: about the jobs' checkpoint "
             "period."},
    {"demotion-policy", "adaptive", AT(demotion_policy), SW_DEMOTION_POLICY_HELP,
     .choices = SW_DEMOTION_POLICIES,
     .help = "What demotion does while jobs write: adaptive or patterns; or a baseline: static, "
             "maxbw, maxeff or dedicated. See docs/guide/oversubscription.md."},
    {"placement-policy", "risk", AT(placement_policy), SW_PLACEMENT_POLICY_HELP,
     .choices = SW_PLACEMENT_POLICIES,
     .help = "Which files leave the buffer first: risk; or a baseline: failure-rate, lru or fifo."},
    {"node-mtbf", "5y", AT(node_mtbf_ns), "a time of at least 1s, such as 5y",
     .parse = sw_parse_duration, SW_SECOND_NS, INT64_MAX,
     .help = "One node's mean time between failures, for jobs that state none."},
    {"version-gap", "750ms", AT(version_gap_ns), "a time from 10ms to a day, such as 750ms",
     .parse = sw_parse_duration, 10 * SW_MILLISECOND_NS, SW_DAY_NS,
     .help = "A pause in a job's writing that separates two versions, where their names do not."},
    {"user-pinned-limit", "unlimited", AT(pinned_limits), LIMITS, is_limits,
     .help = "How much each user may pin on each brick. Exceptions follow the general limit, by "
             "name or uid: 10G, alice=50G, 0=unlimited"},
    {"user-undrained-limit", "unlimited", AT(undrained_limits), LIMITS, is_limits,
     .help = "How much each user may have undrained on each brick. Further writes go to the PFS. "
             "Exceptions are as in user-pinned-limit."},
    {"project-undrained-limit", "unlimited", AT(project_limits),
     "a size or unlimited, perhaps with exceptions, as in 1T, physics=4T", is_limits,
     .help =
         "The same for each project: the files of one group. Exceptions are by group name or gid."},
    {"fair-shares", "yes", AT(fair_shares), "yes or no", .choices = "|no|yes|",
     .help = "Whether each brick's undrained space and time are shared fairly between users and "
             "projects. See docs/guide/oversubscription.md."},

    {"recovery-address", "", AT(recovery_address), "HOST or HOST:PORT", is_optional_host,
     .section = "Recovery of job input",
     .help = "Where spillway-recoverd listens, as clients can reach it. Empty means this host's "
             "name, port 24020. See docs/guide/recovery.md."},
    {"recovery-helpers", "", AT(recovery_helpers), "a list of HOST or HOST:PORT", is_hosts,
     .help = "Storage servers that run `spillway-recoverd --helper`, as a list of HOST or "
             "HOST:PORT. The default port is 24021."},
    {"recovery-sources", "", AT(recovery_sources), "an absolute path", is_optional_path,
     .help = "The list of allowed sources. Empty means the file `sources` beside the installed "
             "spillway.conf."},
    {"recovery-state", "/var/lib/spillway", AT(recovery_state), "an absolute path", is_path,
     .help = "The directory for the catalog. It must not be on the volume."},
    {"recovery-hook", "", AT(recovery_hook), "an absolute path", is_optional_path,
     .help = "A program that says how much time a job has left, and requeues it."},
    {"recovery-streams", "1", AT(recovery_streams), "a number from 1 to 16",
     .parse = sw_parse_count, 1, 16,
     .help =
         "Stripes of one file that are fetched at a time. Raise it for sources that are far away."},
    {"recovery-retry-time", "20s", AT(recovery_retry_ns), "a time of up to a day, such as 20s",
     .parse = sw_parse_duration, 0, SW_DAY_NS,
     .help = "How long a busy or unreachable source is tried, before the read fails."},
    {"recovery-patience", "2min", AT(recovery_patience_ns), "a time from 1s to a day, such as 2min",
     .parse = sw_parse_duration, SW_SECOND_NS, SW_DAY_NS,
     .help = "How long a read waits for a spillway-recoverd that does not answer."},

    {"recovery-lustre-patched", "no", AT(recovery_lustre_patched), "yes or no",
     .choices = "|no|yes|", .section = "Recovery on Lustre",
     .help = "Whether the MDSs and this node have the patches. See docs/guide/lustre.md."},
    {"recovery-ost-timeout", "never", AT(recovery_ost_timeout_ns),
     "a time from 1s to a day, such as 10min, or never", .parse = sw_parse_duration, SW_SECOND_NS,
     SW_DAY_NS, "|never|off|none|",
     .help = "How long an OST may be silent before it is deactivated for all jobs, or never. Allow "
             "for a failover."},
    {"recovery-lustre-mgs", "", AT(recovery_lustre_mgs), "a command such as ssh mgs1",
     is_optional_command,
     .help = "What to put before an lctl command to run it on the MGS, such as ssh mgs1. Empty "
             "means that this host is the MGS."},

    {"staging-memory", "auto", AT(staging_memory_bytes), "a size from 1M to 16T, or auto",
     .parse = sw_parse_size, SW_MIB, 16 * SW_KIB *SW_GIB, "|auto|",
     .section = "Staging, on compute nodes",
     .help = "The shared memory that arrays may take on this node. auto is a quarter of its "
             "memory. See docs/guide/staging.md."},
    {"staging-piece-size", "16M", AT(staging_piece_bytes), "a size from 4K to 1G",
     .parse = sw_parse_size, SW_PAGE_BYTES, SW_GIB,
     .help = "Arrays go to the volume in files of at most this size."},
    {"staging-servers", "", AT(staging_servers), "a list of HOST or HOST:/BRICK", is_servers,
     .help = "The hosts or bricks that are to get this node's files. Empty means those that answer "
             "soonest."},
    {"staging-address", "", AT(staging_address), "HOST or HOST:PORT", is_optional_host,
     .help = "Where other nodes fetch arrays from this node's memory. Empty means this host's name "
             "and all its IPv4 addresses. Without a port, any free one is taken."},
    {"staging-socket", SW_STAGING_SOCKET, AT(staging_socket), "an absolute path", is_path,
     .help =
         "Where applications connect. If it is changed, they need it in SPILLWAY_STAGING_SOCKET."},
    {NULL},
};

bool
sw_config_set(struct sw_config *config, const char *key, const char *value, GError **error)
{
    const struct sw_key *found = sw_key_file_find(sw_config_keys, key, error);

    return found && sw_key_file_set(found, config, value, error);
}

static bool
accept_setting(const struct sw_key *key, const char *value, void *config, GError **error)
{
    return sw_key_file_set(key, config, value, error);
}

/* Settings that suggest TLS must never end in a connection without it. */
static bool
check_tls(const struct sw_config *config, const char *name, GError **error)
{
    if (!config->redis_tls && (*config->redis_tls_ca_file || *config->redis_tls_cert_file ||
                               *config->redis_tls_key_file || *config->redis_tls_server_name))
        return sw_fail(error, "%s: the redis-tls-* settings need redis-tls = yes", name);
    if (*config->redis_tls_key_file && !*config->redis_tls_cert_file)
        return sw_fail(error, "%s: redis-tls-key-file needs a redis-tls-cert-file", name);
    if (*config->redis_sentinels && *config->redis_cluster)
        return sw_fail(error, "%s: set either redis-sentinels or redis-cluster", name);
    if (config->redis_tls && is_path(config->redis) && !*config->redis_sentinels &&
        !*config->redis_cluster)
        return sw_fail(error, "%s: redis-tls needs redis to be HOST:PORT, not a socket", name);
    return true;
}

bool
sw_config_parse(struct sw_config *config, const char *name, const char *text, size_t length,
                GError **error)
{
    struct sw_config parsed = {0};

    sw_key_file_preset(sw_config_keys, &parsed);
    if (!sw_key_file_parse(sw_config_keys, name, text, length, accept_setting, &parsed, error) ||
        !check_tls(&parsed, name, error))
        return false;
    if (!parsed.recovery_sources[0])
        g_strlcpy(parsed.recovery_sources, SW_CONFIG_DIRECTORY "/sources",
                  sizeof(parsed.recovery_sources));
    *config = parsed;
    return true;
}

const char *
sw_config_path(void)
{
    const char *chosen = g_getenv("SPILLWAY_CONFIG");

    return chosen ? chosen : SW_CONFIG_PATH;
}

bool
sw_config_load(struct sw_config *config, GError **error)
{
    const char *path = sw_config_path();
    size_t length;

    if (!g_getenv("SPILLWAY_CONFIG") && access(path, F_OK) < 0 && errno == ENOENT)
        return sw_config_parse(config, path, "", 0, error);
    g_autofree char *text = sw_text_read(path, SW_CONFIG_MAX_BYTES, &length, error);
    return text && sw_config_parse(config, path, text, length, error);
}
