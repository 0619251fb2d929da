#include "xlators/resilience/cleanup.h"

#include "xlators/common/queries.h"
#include "xlators/common/timer.h"
#include "xlators/resilience/map_store.h"
#include "xlators/resilience/read_ahead.h"

#define QUIET_NS (3 * SW_SECOND_NS) /* replication itself syncs a second after the last write */
#define MANY_CHUNKS 64 /* a long rewrite keeps its old groups until their slots are saved */
#define QUERY_TIMEOUT_NS (300 * SW_SECOND_NS)

struct res_cleanup {
    struct sw_timer *timer;
    uint64_t ticked_ns;
    struct sw_pool *remove_pool;
    struct sw_pool *drop_pool; /* a hung holder must not delay the work on maps */
    pthread_mutex_t lock;
    struct list_head unsaved; /* under the lock: of struct res_file, each with a reference */
};

/* A map to remove, or a group to drop. */
struct garbage {
    struct sw_work work;
    struct resilience *res;
    struct sw_shard_io io;
};

static void
discard_later(struct sw_pool *pool, void (*run)(struct sw_work *), const struct garbage *model)
{
    struct garbage *garbage = sw_allocate(model->res->xlator, sw_mt_call, sizeof(*garbage));

    if (garbage) {
        *garbage = *model;
        sw_pool_submit(pool, &garbage->work, run);
    }
}

static void
drop_group(struct sw_work *work)
{
    struct garbage *garbage = caa_container_of(work, struct garbage, work);

    if (!garbage->res->stopping)
        sw_shard_io_drop(&garbage->io);
    GF_FREE(garbage);
}

void
res_cleanup_drop_group(struct res_file *file, uint64_t chunk, const struct sw_parity_group *group)
{
    struct resilience *res = file->res;

    if (res->cleanup && group->id != 0)
        discard_later(res->cleanup->drop_pool, drop_group,
                      &(struct garbage){.res = res,
                                        {res->peers, res->id, file->base.gfid, (uint32_t)chunk,
                                         .slot.group = *group}});
}

static void
save(struct res_file *file, bool recount)
{
    fd_t *fd = res_map_is_saved(file) ? NULL : res_file_open(file, NULL);
    int rc = res_map_save(file, fd, recount);

    if (rc < 0)
        sw_log(file->res->xlator, WARNING, RES_MSG_SAVE_FAILED, "cannot save the map of %s: %s",
               sw_gfid_text(file->base.gfid).text, strerror(-rc));
    if (fd)
        fd_unref(fd);
}

static void
remove_map(struct sw_work *work)
{
    struct garbage *garbage = caa_container_of(work, struct garbage, work);
    struct res_file *file = sw_file_get(garbage->res->files, garbage->io.gfid);

    if (file)
        save(file, true);
    sw_file_put(file);
    GF_FREE(garbage);
}

void
res_cleanup_remove_map(struct resilience *res, struct sw_gfid gfid)
{
    if (res->cleanup)
        discard_later(res->cleanup->remove_pool, remove_map,
                      &(struct garbage){.res = res, .io.gfid = gfid});
}

static void
enqueue(struct res_cleanup *cleanup, struct res_file *file)
{
    SW_LOCK_SCOPE(&cleanup->lock);
    list_add_tail(&file->cleanup_link, &cleanup->unsaved);
}

void
res_cleanup_save_later(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    bool was_scheduled = file->save_scheduled;
    file->save_scheduled = true;
    pthread_mutex_unlock(&file->base.lock);

    if (!was_scheduled && file->res->cleanup)
        enqueue(file->res->cleanup, sw_file_ref(file));
}

/* Returns whether the file needs no later save. An unlinked one never does: a crash deletes it. */
static bool
save_if_due(struct res_file *file, bool stopping)
{
    pthread_mutex_lock(&file->base.lock);
    bool due = !file->unlinked && (stopping || file->unsaved_count >= MANY_CHUNKS ||
                                   sw_now_ns() - file->changed_ns > QUIET_NS);
    pthread_mutex_unlock(&file->base.lock);
    if (due)
        save(file, false);

    SW_LOCK_SCOPE(&file->base.lock);
    bool done = file->unsaved_count == 0 || file->unlinked || stopping;
    file->save_scheduled = !done;
    return done;
}

static void
save_maps(struct res_cleanup *cleanup, bool stopping)
{
    struct list_head files;
    struct res_file *file;
    struct res_file *next;

    INIT_LIST_HEAD(&files);
    pthread_mutex_lock(&cleanup->lock);
    list_splice_init(&cleanup->unsaved, &files);
    pthread_mutex_unlock(&cleanup->lock);
    list_for_each_entry_safe (file, next, &files, cleanup_link) {
        if (save_if_due(file, stopping))
            sw_file_put(file);
        else
            enqueue(cleanup, file);
    }
}

static void
tick(void *context)
{
    struct resilience *res = context;
    uint64_t now_ns = sw_now_ns();
    uint64_t rate =
        atomic_exchange(&res->requests, 0) * SW_SECOND_NS / (now_ns - res->cleanup->ticked_ns);

    res->requests_per_second = (res->requests_per_second + rate) / 2;
    res->cleanup->ticked_ns = now_ns;
    sw_queries_expire(res->queries, sw_sub_sat(now_ns, QUERY_TIMEOUT_NS));
    res_read_ahead_expire(res->read_ahead);
    save_maps(res->cleanup, false);
    sw_timer_arm(res->cleanup->timer, now_ns + SW_SECOND_NS);
}

int
res_cleanup_start(struct resilience *res)
{
    struct res_cleanup *cleanup = res->cleanup =
        sw_allocate(res->xlator, sw_mt_state, sizeof(*cleanup));
    if (!cleanup)
        return -ENOMEM;

    pthread_mutex_init(&cleanup->lock, NULL);
    INIT_LIST_HEAD(&cleanup->unsaved);
    cleanup->ticked_ns = sw_now_ns();
    cleanup->remove_pool = sw_pool_create(res->xlator, "swremove", 1);
    cleanup->drop_pool = sw_pool_create(res->xlator, "swdrop", 1);
    cleanup->timer = sw_timer_create(res->xlator, "swcleanup", tick, res);
    if (!cleanup->remove_pool || !cleanup->drop_pool || !cleanup->timer)
        return -ENOMEM;
    sw_timer_arm(cleanup->timer, cleanup->ticked_ns + SW_SECOND_NS);
    return 0;
}

void
res_cleanup_stop(struct resilience *res)
{
    struct res_cleanup *cleanup = res->cleanup;

    if (!cleanup)
        return;
    sw_timer_destroy(cleanup->timer);
    save_maps(cleanup, true);
    sw_pool_destroy(cleanup->remove_pool);
    sw_pool_destroy(cleanup->drop_pool);
    res->cleanup = NULL;
    GF_FREE(cleanup);
}
