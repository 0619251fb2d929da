#include "xlators/common/translator.h"

#include "lib/common/io.h"
#include "xlators/common/volume_snapshots.h"

#define MAX_OPTIONS 32

struct instance {
    struct sw_brick_identity brick;
    uint64_t state[];
};

static struct volume_options gluster_options[MAX_OPTIONS + 1];

const char *
sw_translator_option(dict_t *options, const char *key)
{
    return sw_option_value(sw_translator.options, options, key);
}

/* glusterd names a translator VOLUME-NAME. */
static int
identify(xlator_t *this, struct sw_brick_identity *brick)
{
    int length = (int)sw_sub_sat(strlen(this->name), strlen(sw_translator.name) + 1);
    const char *path = sw_posix_option(this, "directory");
    int rc = path[0] == '/' ? sw_format(brick->path, sizeof(brick->path), "%s", path) : -ENODEV;

    rc = rc < 0 ? rc : sw_format(brick->volume, sizeof(brick->volume), "%.*s", length, this->name);
    if (rc == 0 && sw_translator.placement >= SW_ON_BRICK_WITH_STATE) {
        rc = sw_check_brick_origin(this);
        rc = rc < 0 ? rc : sw_brick_id(path, &brick->id);
    }
    if (rc == 0 && sw_translator.placement == SW_ON_BRICK_WITH_HOLES) {
        sw_refuse_snapshots(this);
        rc = sw_brick_require(path, sw_translator.name, true);
    }
    return rc;
}

static void
fini_translator(xlator_t *this)
{
    if (!this->private)
        return;
    struct instance *instance = caa_container_of(this->private, struct instance, state[0]);

    sw_translator.stop(this);
    this->private = NULL;
    GF_FREE(instance);
}

static int
init_translator(xlator_t *this)
{
    if (sw_check_gluster_build(this) < 0)
        return -1;
    struct instance *instance =
        sw_allocate(this, sw_mt_state, sizeof(*instance) + sw_translator.state_bytes);
    if (!instance)
        return -1;

    const struct sw_brick_identity *brick =
        sw_translator.placement == SW_IN_CLIENT ? NULL : &instance->brick;
    int rc = brick ? identify(this, &instance->brick) : 0;
    if (rc < 0) {
        GF_FREE(instance);
    } else {
        this->private = instance->state;
        sw_options_store(this, sw_translator.options, this->options, true);
        rc = sw_translator.start(this, brick);
        if (rc >= 0 && brick && sw_translator.registry)
            rc = sw_brick_register(brick->path, brick->id, sw_translator.registry);
    }
    if (rc >= 0)
        return 0;
    sw_log(this, CRITICAL, SW_LOG_START_FAILED, "cannot start%s: %s",
           brick ? " in the brick's " SW_BRICK_STATE " or in " SW_RUN_DIRECTORY : "",
           strerror(-rc));
    fini_translator(this);
    return -1;
}

static int
reconfigure_translator(xlator_t *this, dict_t *options)
{
    sw_options_store(this, sw_translator.options, options, false);
    if (sw_translator.reconfigured)
        sw_translator.reconfigured(this, options);
    return 0;
}

static int
dump_translator(xlator_t *this)
{
    if (this->private) {
        gf_proc_dump_add_section("xlator.user.%s.priv", sw_translator.name);
        sw_translator.dump(this);
    }
    return 0;
}

static int
init_accounting(xlator_t *this)
{
    return xlator_mem_acct_init(this, sw_mt_end);
}

static struct xlator_dumpops dumpops = {.priv = dump_translator};

xlator_api_t xlator_api = {
    .init = init_translator,
    .fini = fini_translator,
    .reconfigure = reconfigure_translator,
    .mem_acct_init = init_accounting,
    .op_version = {1},
    .dumpops = &dumpops,
    .options = gluster_options,
    .category = GF_EXPERIMENTAL,
};

/*
 * Gluster reads xlator_api as soon as the module is loaded. Every option is a string to it, since a
 * value that it found invalid would keep the brick from starting.
 */
__attribute__((constructor)) static void
describe(void)
{
    const struct sw_option *option = sw_translator.options;

    xlator_api.identifier = (char *)sw_translator.name;
    xlator_api.fops = sw_translator.fops;
    xlator_api.cbks = sw_translator.cbks;
    xlator_api.notify = sw_translator.notify;
    for (size_t i = 0; option && option[i].key && i < MAX_OPTIONS; i++)
        gluster_options[i] = (struct volume_options){
            .key = {(char *)option[i].key},
            .type = GF_OPTION_TYPE_STR,
            .default_value = (char *)option[i].default_text,
            .description = (char *)option[i].description,
        };
}
