/* The translator's options, start and end. resilience.h explains the rest. */
#include "lib/common/units.h"
#include "lib/resilience/failure_domains.h"
#include "xlators/common/options.h"
#include "xlators/common/queries.h"
#include "xlators/common/volume_snapshots.h"
#include "xlators/resilience/chunk_state.h"
#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/fops.h"
#include "xlators/resilience/membership.h"
#include "xlators/resilience/messages.h"
#include "xlators/resilience/migration.h"
#include "xlators/resilience/request.h"

#define COMMAND_THREADS 16
#define REQUEST_THREADS 64
#define STORE_THREADS 32
#define SAVE_THREADS 32
#define MIGRATION_THREADS 16

/* glusterd passes these through unchecked, and reconfigure keeps the old value of a bad one. */
static struct volume_options options[] = {
    {.key = {"code"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "never",
     .description = "The code of files that have no class, such as 6,4."},
    {.key = {"bound"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "0",
     .description = "The least storage efficiency, in percent, for which hot data is coded too."},
    {.key = {"cold-after"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "30s",
     .description = "A chunk that is not expected to be written for this long is coded."},
    {.key = {"domains"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "host",
     .description = "What fails together: " SW_DOMAINS_EXPECTED "."},
    {.key = {"repair"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "lazy",
     .description = "lazy or eager."},
    {.key = {"mtbf"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "24h",
     .description = "Of the volume's servers together. Lazy repair ends within a quarter of it."},
    {.key = {"decode"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "off",
     .description = "Set by `spillway disable`: all that is coded goes back to the replicas."},
    {.key = {NULL}},
};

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

static void
configure(xlator_t *this, dict_t *dict, bool starting)
{
    struct resilience *res = this->private;
    struct sw_coding_settings *now = &res->settings;
    _Atomic uint64_t code = (uint64_t)now->code.n << 8 | now->code.k;
    _Atomic uint64_t bound = now->bound_percent;
    _Atomic uint64_t cold_after = now->cold_after_ns;
    _Atomic uint64_t eager = now->eager;
    _Atomic uint64_t mtbf = now->mtbf_ns;
    _Atomic uint64_t decoding = now->decoding;
    const struct sw_setting settings[] = {
        {"code", parse_code, 0, UINT16_MAX, &code},
        {"bound", sw_parse_percent, 0, 99, &bound},
        {"cold-after", sw_parse_duration, SW_SECOND_NS, SW_LONGEST_SETTING_NS, &cold_after},
        {"repair", parse_repair, 0, 1, &eager},
        {"mtbf", sw_parse_duration, SW_SECOND_NS, SW_LONGEST_SETTING_NS, &mtbf},
        {"decode", sw_parse_switch, 0, 1, &decoding},
    };
    const char *domains = sw_option_text(options, dict, "domains");

    sw_options_apply(this, options, dict, settings, SW_COUNT(settings), starting);
    res->decoding = decoding;
    pthread_mutex_lock(&res->settings_lock);
    now->code = (struct sw_code){(uint8_t)(code >> 8), (uint8_t)code};
    now->bound_percent = bound;
    now->cold_after_ns = cold_after;
    now->eager = eager;
    now->mtbf_ns = mtbf;
    now->decoding = decoding;
    if (sw_domains_are_valid(domains) && strlen(domains) < sizeof(now->domains))
        (void)sw_format(now->domains, sizeof(now->domains), "%s", domains);
    else
        res_log(res, ERROR, "ignoring option domains: it must be " SW_DOMAINS_EXPECTED);
    pthread_mutex_unlock(&res->settings_lock);
}

static int
reconfigure_resilience(xlator_t *this, dict_t *dict)
{
    configure(this, dict, false);
    return 0;
}

static int
start(struct resilience *res)
{
    xlator_t *this = res->xlator;
    uint64_t id = 0;
    int rc = sw_format(res->volume, sizeof(res->volume), "%.*s",
                       (int)sw_sub_sat(strlen(this->name), strlen("-resilience")), this->name);

    res->brick = strdup(sw_posix_option(this, "directory"));
    rc = rc < 0 || !res->brick || res->brick[0] != '/' ? -EINVAL : sw_brick_id(res->brick, &id);
    rc = rc < 0 ? rc : sw_brick_require(res->brick, "resilience", true);
    rc = rc < 0 ? rc : (res->maps_fd = sw_brick_open_directory(res->brick, SW_BRICK_MAPS));
    rc = rc < 0 ? rc : (res->shards_fd = sw_brick_open_directory(res->brick, SW_BRICK_SHARDS));
    if (rc < 0)
        return rc;

    res->id = sw_holder_id(id);
    res->files = sw_files_create(this);
    res->queries = sw_queries_create(SW_PROTECT_PREFIX);
    res->events = res_events_create();
    res->claims = res_claims_create();
    res->company = res_company_create();
    res->command_pool = sw_pool_create_growing(this, "swcommand", COMMAND_THREADS);
    res->request_pool = sw_pool_create_growing(this, "swrequest", REQUEST_THREADS);
    res->store_pool = sw_pool_create_growing(this, "swstore", STORE_THREADS);
    res->save_pool = sw_pool_create_growing(this, "swsave", SAVE_THREADS);
    res->migration_pool = sw_pool_create_growing(this, "swmigrate", MIGRATION_THREADS);
    res->peers =
        sw_peers_start(&(struct sw_peers_setup){this, res->volume, res->id, res_handle, res});
    if (!res->files || !res->queries || !res->events || !res->claims || !res->company ||
        !res->command_pool || !res->request_pool || !res->store_pool || !res->save_pool ||
        !res->migration_pool || !res->peers)
        return -ENOMEM;
    rc = res_janitor_start(res);
    rc = rc < 0 ? rc : sw_endpoint_start(this, res->brick, &res_protocol, &res->endpoint);
    return rc < 0 ? rc : sw_brick_register(res->brick, id, SW_RUN_CODERS);
}

static void
fini_resilience(xlator_t *this)
{
    struct resilience *res = this->private;

    if (!res)
        return;
    res->stopping = true;
    sw_peers_stop(res->peers);
    sw_pool_destroy(res->migration_pool);
    sw_endpoint_stop(&res->endpoint);
    sw_pool_destroy(res->command_pool);
    while (sw_pool_settle(res->request_pool) || sw_pool_settle(res->save_pool))
        continue;
    res_janitor_stop(res);
    sw_pool_destroy(res->request_pool);
    sw_pool_destroy(res->save_pool);
    sw_pool_destroy(res->store_pool);
    this->private = NULL;
    sw_files_destroy(res->files);
    sw_close(&res->maps_fd);
    sw_close(&res->shards_fd);
    free(res->peers);
    free(res->queries);
    free(res->events);
    free(res->claims);
    free(res->company);
    free(res->brick);
    free(res);
}

static int
init_resilience(xlator_t *this)
{
    if (sw_check_gluster_build(this) < 0 || sw_check_brick_origin(this) < 0)
        return -1;
    sw_refuse_snapshots(this);
    struct resilience *res = calloc(1, sizeof(*res));
    if (!res)
        return -1;

    res->xlator = this;
    res->maps_fd = res->shards_fd = -1;
    pthread_mutex_init(&res->settings_lock, NULL);
    this->private = res;
    configure(this, this->options, true);
    int rc = start(res);
    if (rc < 0) {
        res_log(res, CRITICAL,
                "cannot start in the brick's " SW_BRICK_HOME " or in " SW_RUN_DIRECTORY ": %s",
                strerror(-rc));
        fini_resilience(this);
    }
    return rc < 0 ? -1 : 0;
}

static int
dump_state(xlator_t *this)
{
    const struct resilience *res = this->private;

    if (!res)
        return 0;
    gf_proc_dump_add_section("xlator.user.resilience.priv");
    gf_proc_dump_write("id", "%08" PRIx32, res->id);
    gf_proc_dump_write("requests_per_second", "%" PRIu64, res->requests_per_second);
    gf_proc_dump_write("degraded_reads", "%" PRIu64, res->degraded_reads);
    gf_proc_dump_write("failed_reads", "%" PRIu64, res->failed_reads);
    return 0;
}

static bool
answer(call_frame_t *frame, const inode_t *inode, const char *name)
{
    return res_migration_hold(frame, inode, name) ||
           sw_query_ask(((struct resilience *)frame->this->private)->queries, frame, inode, name);
}

const struct sw_offload_ops sw_offload_ops = {
    .xattr = SW_MARK_XATTR,
    .file_size = sizeof(struct res_file),
    .load = res_file_load,
    .unload = res_file_unload,
    .submit = res_submit,
    .add_blocks = res_add_blocks,
    .is_whole = res_is_whole,
    .answer = answer,
};

#define FOP_ENTRY(fop) .fop = res_##fop,

static struct xlator_fops fops = {SW_OFFLOAD_FOPS RES_EACH_FOP(FOP_ENTRY)};
static struct xlator_cbks cbks = {.forget = sw_file_forget};
static struct xlator_dumpops dumpops = {.priv = dump_state};

xlator_api_t xlator_api = {
    .init = init_resilience,
    .fini = fini_resilience,
    .reconfigure = reconfigure_resilience,
    .mem_acct_init = sw_init_accounting,
    .op_version = {1},
    .fops = &fops,
    .cbks = &cbks,
    .dumpops = &dumpops,
    .options = options,
    .identifier = "resilience",
    .category = GF_EXPERIMENTAL,
};
