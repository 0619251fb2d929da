/* The translator's options, start and end. resilience.h explains the rest. */
#include "lib/common/units.h"
#include "lib/resilience/failure_domains.h"
#include "lib/resilience/manifest.h"
#include "xlators/common/queries.h"
#include "xlators/common/translator.h"
#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/fops.h"
#include "xlators/resilience/messages.h"
#include "xlators/resilience/migration.h"
#include "xlators/resilience/read_ahead.h"
#include "xlators/resilience/request.h"

#define COMMAND_THREADS 16
#define REQUEST_THREADS 64
#define STORE_THREADS 32
#define SAVE_THREADS 32
#define MIGRATION_THREADS 16
#define FIELD(member) SW_FIELD(struct resilience, member)

static int
parse_code(const char *text, uint64_t *value)
{
    struct sw_code code = {0};
    int rc = sw_code_parse(text, &code);

    *value = (uint64_t)code.n << 8 | code.k;
    return rc;
}

static int
parse_repair(const char *text, uint64_t *eager)
{
    *eager = strcasecmp(text, "eager") == 0;
    return *eager || strcasecmp(text, "lazy") == 0 ? 0 : -EINVAL;
}

static const struct sw_option options[] = {
    {"code", "never", "The code of files that have no class, such as 6,4.", parse_code,
     FIELD(code)},
    {"bound", "0", "The least storage efficiency, in percent, for which hot data is coded too.",
     sw_parse_percent, FIELD(bound_percent), "0", "99"},
    {"cold-after", "30s", "A chunk that is not expected to be written for this long is coded.",
     sw_parse_duration, FIELD(cold_after_ns), "1s", "3650d"},
    {"domains", "host", "What fails together: " SW_DOMAINS_EXPECTED "."},
    {"repair", "lazy", "How soon the shards of a failed brick are made again: lazy or eager.",
     parse_repair, FIELD(eager)},
    {"mtbf", "24h", "The mean time between failures of any server. Lazy repair takes a quarter.",
     sw_parse_duration, FIELD(mtbf_ns), "1s", "3650d"},
    {"decode", "off", "Set by `spillway disable`: all that is coded goes back to the replicas.",
     sw_parse_switch, FIELD(decoding)},
    {NULL},
};

static void
store_domains(xlator_t *this, dict_t *dict)
{
    struct resilience *res = this->private;
    const char *domains = sw_translator_option(dict, "domains");

    SW_LOCK_SCOPE(&res->domains_lock);
    if (sw_domains_are_valid(domains) && strlen(domains) < sizeof(res->domains))
        (void)sw_format(res->domains, sizeof(res->domains), "%s", domains);
    else
        sw_log(this, ERROR, SW_LOG_BAD_OPTION,
               "ignoring option domains: it must be " SW_DOMAINS_EXPECTED);
}

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct resilience *res = this->private;

    res->xlator = this;
    res->brick = brick->path;
    res->volume = brick->volume;
    res->id = (uint32_t)brick->id;
    pthread_mutex_init(&res->domains_lock, NULL);
    pthread_mutex_init(&res->manifests_lock, NULL);
    pthread_mutex_init(&res->leases.lock, NULL);
    pthread_mutex_init(&res->events.lock, NULL);
    store_domains(this, this->options);
    res->maps_fd = sw_brick_open_directory(res->brick, SW_BRICK_MAPS);
    res->shards_fd = sw_brick_open_directory(res->brick, SW_BRICK_SHARDS);
    res->manifests_fd = sw_brick_open_directory(res->brick, SW_BRICK_MANIFESTS);
    if (res->maps_fd < 0 || res->shards_fd < 0 || res->manifests_fd < 0)
        return res->maps_fd < 0     ? res->maps_fd
               : res->shards_fd < 0 ? res->shards_fd
                                    : res->manifests_fd;

    res->files = sw_files_create(this);
    res->queries = sw_queries_create(SW_PROTECT_PREFIX);
    res->command_pool = sw_pool_create_growing(this, "swcommand", COMMAND_THREADS);
    res->request_pool = sw_pool_create_growing(this, "swrequest", REQUEST_THREADS);
    res->store_pool = sw_pool_create_growing(this, "swstore", STORE_THREADS);
    res->save_pool = sw_pool_create_growing(this, "swsave", SAVE_THREADS);
    res->migration_pool = sw_pool_create_growing(this, "swmigrate", MIGRATION_THREADS);
    res->read_ahead = res_read_ahead_create(this);
    res->peers = sw_peers_start(
        &(struct sw_peers_setup){this, res->volume, res->id, res_messages_handle, res});
    if (!res->files || !res->queries || !res->command_pool || !res->request_pool ||
        !res->store_pool || !res->save_pool || !res->migration_pool || !res->read_ahead ||
        !res->peers)
        return -ENOMEM;
    int rc = res_cleanup_start(res);
    return rc < 0 ? rc : sw_endpoint_start(this, res->brick, &res_protocol, &res->endpoint);
}

static void
stop(xlator_t *this)
{
    struct resilience *res = this->private;

    res->stopping = true;
    sw_peers_stop(res->peers);
    sw_pool_destroy(res->migration_pool);
    sw_endpoint_stop(&res->endpoint);
    sw_pool_destroy(res->command_pool);
    while (sw_pool_wait_idle(res->request_pool) || sw_pool_wait_idle(res->save_pool))
        continue;
    res_cleanup_stop(res);
    res_read_ahead_destroy(res->read_ahead);
    sw_pool_destroy(res->request_pool);
    sw_pool_destroy(res->save_pool);
    sw_pool_destroy(res->store_pool);
    this->private = NULL;
    sw_files_destroy(res->files);
    sw_close(&res->maps_fd);
    sw_close(&res->shards_fd);
    sw_close(&res->manifests_fd);
    free(res->peers);
    free(res->queries);
}

static void
dump(xlator_t *this)
{
    const struct resilience *res = this->private;

    gf_proc_dump_write("id", "%08" PRIx32, res->id);
    gf_proc_dump_write("requests_per_second", "%" PRIu64, res->requests_per_second);
    gf_proc_dump_write("degraded_reads", "%" PRIu64, res->degraded_reads);
    gf_proc_dump_write("failed_reads", "%" PRIu64, res->failed_reads);
    sw_files_dump(res->files, "resilience");
    sw_queries_dump(res->queries);
}

static bool
answer(call_frame_t *frame, const inode_t *inode, const char *name)
{
    return res_migration_hold(frame, inode, name) ||
           sw_query_ask(((struct resilience *)frame->this->private)->queries, frame, inode, name);
}

static const char *
brick_of(const xlator_t *this)
{
    return ((const struct resilience *)this->private)->brick;
}

const struct sw_offload_ops sw_offload_ops = {
    .xattr = SW_MAP_HEADER_XATTR,
    .brick = brick_of,
    .file_size = sizeof(struct res_file),
    .load = res_file_load,
    .unload = res_file_unload,
    .submit = res_request_submit,
    .add_blocks = res_add_blocks,
    .is_whole = res_is_whole,
    .answer = answer,
};

#define FOP_ENTRY(fop) .fop = res_##fop,

static struct xlator_fops fops = {.lookup = sw_fop_lookup,
                                  .readdirp = sw_fop_readdirp,
                                  .truncate = sw_fop_truncate,
                                  .fstat = sw_fop_fstat,
                                  SW_OFFLOAD_FOPS RES_EACH_FOP(FOP_ENTRY)};
static struct xlator_cbks cbks = {.forget = sw_file_forget};

const struct sw_translator sw_translator = {
    .name = "resilience",
    .placement = SW_ON_BRICK_WITH_HOLES,
    .registry = SW_RUN_ENCODERS,
    .options = options,
    .fops = &fops,
    .cbks = &cbks,
    .state_bytes = sizeof(struct resilience),
    .start = start,
    .stop = stop,
    .reconfigured = store_domains,
    .dump = dump,
};
