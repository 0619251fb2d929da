/* The translator's options, start and end. */
#include "xlators/buffer/stripe/fops.h"
#include "xlators/common/options.h"
#include "xlators/common/translator.h"

#define MAX_TASKS 1024

static int
parse_stripe_size(const char *text, uint64_t *bytes)
{
    return gf_string2bytesize_uint64(text, bytes) == 0 && sw_is_stripe_size(*bytes) ? 0 : -EINVAL;
}

/* glusterd sets it from features.shard-block-size. */
static const struct sw_option options[] = {
    {"shard-block-size", "64MB", "The stripe size of new files.", parse_stripe_size,
     SW_FIELD(struct striper, stripe_bytes)},
    {NULL},
};

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct striper *striper = this->private;

    striper->xlator = this;
    pthread_mutex_init(&striper->tasks_lock, NULL);
    pthread_cond_init(&striper->task_ended, NULL);
    INIT_LIST_HEAD(&striper->tasks);
    pthread_mutex_init(&striper->directory_lock, NULL);
    striper->pool = sw_pool_create_growing(this, "swstripe", MAX_TASKS);
    striper->background_pool = sw_pool_create_growing(this, "swconfirm", MAX_TASKS);
    return striper->pool && striper->background_pool ? 0 : -ENOMEM;
}

static void
stop(xlator_t *this)
{
    struct striper *striper = this->private;

    sw_pool_destroy(striper->pool);
    sw_pool_destroy(striper->background_pool);
}

static void
dump(xlator_t *this)
{
    struct striper *striper = this->private;

    gf_proc_dump_write("stripe_bytes", "%" PRIu64, striper->stripe_bytes);
    task_dump_all(striper);
}

#define FOP_ENTRY(fop) .fop = stripe_##fop,

static struct xlator_fops fops = {
    .put = sw_fop_put, .copy_file_range = sw_fop_copy_file_range, STRIPE_EACH_FOP(FOP_ENTRY)};

static struct xlator_cbks cbks = {.forget = file_forget, .release = file_release};

const struct sw_translator sw_translator = {
    .name = "stripe",
    .placement = SW_IN_CLIENT,
    .options = options,
    .fops = &fops,
    .cbks = &cbks,
    .state_bytes = sizeof(struct striper),
    .start = start,
    .stop = stop,
    .dump = dump,
};
