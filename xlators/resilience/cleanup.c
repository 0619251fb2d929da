#include "xlators/resilience/cleanup.h"

#include "xlators/common/queries.h"
#include "xlators/resilience/map_store.h"

#define QUIET_NS (3 * SW_SECOND_NS) /* replication itself syncs a second after the last write */
#define MANY_CHUNKS 64 /* a long rewrite keeps its old stripes until their slots are saved */
#define QUESTION_NS (300 * SW_SECOND_NS)

struct move_request {
    struct list_head link;
    struct res_file *file; /* to be saved; otherwise there is a map to remove */
    struct sw_gfid gfid;
};

struct drop {
    struct sw_work work;
    struct resilience *res;
    struct sw_gfid gfid;
    uint32_t chunk;
    struct sw_stripe stripe;
};

struct res_janitor {
    pthread_t thread;
    struct sw_pool *drop_pool; /* apart from the thread, since a holder may hang */
    pthread_mutex_t lock;
    pthread_cond_t woken;
    struct list_head urgent;
    struct list_head reminders;
    _Atomic bool stopping;
};

static bool
add(struct resilience *res, struct move_request model)
{
    struct res_janitor *janitor = res->janitor;
    struct move_request *move_request = janitor ? malloc(sizeof(*move_request)) : NULL;
    if (!move_request)
        return false;

    *move_request = model;
    pthread_mutex_lock(&janitor->lock);
    list_add_tail(&move_request->link, move_request->file ? &janitor->reminders : &janitor->urgent);
    pthread_cond_signal(&janitor->woken);
    pthread_mutex_unlock(&janitor->lock);
    return true;
}

void
res_janitor_remind(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    bool known = file->reminded;
    file->reminded = true;
    pthread_mutex_unlock(&file->base.lock);

    /* If this fails, the reference is never given back: the slots must not be lost. */
    if (!known)
        (void)add(file->res, (struct move_request){.file = sw_file_ref(file)});
}

void
res_janitor_bury(struct resilience *res, struct sw_gfid gfid)
{
    (void)add(res, (struct move_request){.gfid = gfid});
}

static void
drop_stripe(struct sw_work *work)
{
    struct drop *drop = caa_container_of(work, struct drop, work);
    const struct resilience *res = drop->res;

    if (!res->stopping) /* the holders' sweep collects what is left */
        sw_remote_drop(&(struct sw_remote){res->peers, res->id, drop->gfid, drop->chunk,
                                           .slot.stripe = drop->stripe});
    free(drop);
}

void
res_janitor_drop(struct res_file *file, uint64_t chunk, const struct sw_stripe *stripe)
{
    struct res_janitor *janitor = file->res->janitor;
    struct drop *drop = janitor && stripe->id != 0 ? malloc(sizeof(*drop)) : NULL;

    if (drop) {
        *drop = (struct drop){
            .res = file->res, .gfid = file->base.gfid, .chunk = (uint32_t)chunk, .stripe = *stripe};
        sw_pool_submit(janitor->drop_pool, &drop->work, drop_stripe);
    }
}

static void
save(struct res_file *file, int (*how)(struct res_file *, fd_t *))
{
    fd_t *fd = res_map_is_saved(file) ? NULL : res_file_open(file, NULL);
    int rc = how(file, fd);

    if (rc < 0)
        res_log(file->res, WARNING, "cannot save the map of %s: %s",
                sw_gfid_text(file->base.gfid).text, strerror(-rc));
    if (fd)
        fd_unref(fd);
}

/* Returns whether the file can be let go. One without a name lasts as long as it is open. */
static bool
look_after(struct res_file *file, bool stopping)
{
    pthread_mutex_lock(&file->base.lock);
    bool due = !file->unlinked && (stopping || file->unsaved_count >= MANY_CHUNKS ||
                                   sw_now_ns() - file->changed_ns > QUIET_NS);
    pthread_mutex_unlock(&file->base.lock);
    if (due)
        save(file, res_save);

    pthread_mutex_lock(&file->base.lock);
    bool done = file->unsaved_count == 0 || file->unlinked || stopping;
    file->reminded = !done;
    pthread_mutex_unlock(&file->base.lock);
    return done;
}

static void
perform(struct resilience *res, struct move_request *move_request, bool stopping)
{
    if (move_request->file && !look_after(move_request->file, stopping)) {
        (void)add(res, *move_request);
    } else if (move_request->file) {
        sw_file_put(move_request->file);
    } else {
        struct res_file *file = sw_file_get(res->files, move_request->gfid);
        if (file)
            save(file, res_save_and_count);
        sw_file_put(file);
    }
    free(move_request);
}

static void
tick(struct resilience *res, uint64_t elapsed_ns)
{
    uint64_t rate = atomic_exchange(&res->requests, 0) * SW_SECOND_NS / elapsed_ns;

    res->requests_per_second = (res->requests_per_second + rate) / 2;
    sw_queries_expire(res->queries, sw_sub_sat(sw_now_ns(), QUESTION_NS));
}

static void *
work(void *argument)
{
    struct resilience *res = argument;
    struct res_janitor *janitor = res->janitor;
    uint64_t ticked_ns = sw_now_ns();

    THIS = res->xlator;
    for (bool stopping = false; !stopping;) {
        struct list_head chores;
        struct move_request *move_request;
        struct move_request *next;

        INIT_LIST_HEAD(&chores);
        pthread_mutex_lock(&janitor->lock);
        while (!janitor->stopping && list_empty(&janitor->urgent) &&
               sw_cond_wait_until(&janitor->woken, &janitor->lock, ticked_ns + SW_SECOND_NS))
            continue;
        stopping = janitor->stopping;
        uint64_t elapsed_ns = sw_now_ns() - ticked_ns;
        list_splice_init(&janitor->urgent, &chores);
        if (stopping || elapsed_ns >= SW_SECOND_NS)
            list_splice_init(&janitor->reminders, &chores);
        pthread_mutex_unlock(&janitor->lock);

        if (elapsed_ns >= SW_SECOND_NS) {
            ticked_ns += elapsed_ns;
            tick(res, elapsed_ns);
        }
        list_for_each_entry_safe (move_request, next, &chores, link)
            perform(res, move_request, stopping);
    }
    return NULL;
}

int
res_janitor_start(struct resilience *res)
{
    struct res_janitor *janitor = calloc(1, sizeof(*janitor));
    if (!janitor)
        return -ENOMEM;

    pthread_mutex_init(&janitor->lock, NULL);
    sw_cond_init(&janitor->woken);
    INIT_LIST_HEAD(&janitor->urgent);
    INIT_LIST_HEAD(&janitor->reminders);
    res->janitor = janitor;
    janitor->drop_pool = sw_pool_create(res->xlator, "swdrop", 1);
    if (janitor->drop_pool && gf_thread_create(&janitor->thread, NULL, work, res, "swjanitor") == 0)
        return 0;
    res->janitor = NULL;
    sw_pool_destroy(janitor->drop_pool);
    free(janitor);
    return -EAGAIN;
}

void
res_janitor_stop(struct resilience *res)
{
    struct res_janitor *janitor = res->janitor;
    struct move_request *move_request;
    struct move_request *next;

    if (!janitor)
        return;
    pthread_mutex_lock(&janitor->lock);
    janitor->stopping = true;
    pthread_cond_signal(&janitor->woken);
    pthread_mutex_unlock(&janitor->lock);
    pthread_join(janitor->thread, NULL);
    res->janitor = NULL;
    sw_pool_destroy(janitor->drop_pool);
    list_splice(&janitor->reminders, &janitor->urgent);
    list_for_each_entry_safe (move_request, next, &janitor->urgent, link)
        free(move_request);
    free(janitor);
}
