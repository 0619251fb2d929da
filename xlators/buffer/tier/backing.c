#include "xlators/buffer/tier/backing.h"

#include "lib/buffer/pfs/visible_file.h"

struct tier_backing {
    struct sw_overlay overlay;
    struct sw_work work; /* links it into the cache, and later into the pool that closes it */
    struct tier_file *file;
    bool writable;
    unsigned users; /* the cache counts as one */
    uint64_t used_ns;
};

struct tier_backings {
    pthread_mutex_t lock;  /* also guards each file's `backing` */
    struct list_head open; /* least recently used first */
};

struct tier_backings *
tier_backings_create(void)
{
    struct tier_backings *backings = malloc(sizeof(*backings));

    if (backings) {
        pthread_mutex_init(&backings->lock, NULL);
        INIT_LIST_HEAD(&backings->open);
    }
    return backings;
}

int
tier_backing_sync(struct sw_overlay *overlay)
{
    struct tier_file *file = caa_container_of(overlay, struct tier_backing, overlay)->file;
    int rc = sw_overlay_sync(overlay);

    if (rc < 0) {
        pthread_mutex_lock(&file->base.lock);
        file->sync_error = rc;
        pthread_mutex_unlock(&file->base.lock);
    }
    return rc;
}

static void
close_backing(struct sw_work *work)
{
    struct tier_backing *backing = caa_container_of(work, struct tier_backing, work);
    struct tier_file *file = backing->file;

    if (backing->writable)
        (void)tier_backing_sync(&backing->overlay);
    sw_overlay_close(&backing->overlay);
    free(backing);
    sw_file_put(file);
}

static void
__put(struct tier_backing *backing)
{
    if (--backing->users == 0)
        sw_pool_submit(backing->file->tier->remote_pool, &backing->work, close_backing);
}

static void
__drop(struct tier_backing *backing)
{
    backing->file->backing = NULL;
    list_del_init(&backing->work.link);
    __put(backing);
}

static struct sw_overlay *
__use(struct tier_backings *backings, struct tier_backing *backing)
{
    backing->users++;
    backing->used_ns = sw_now_ns();
    list_move_tail(&backing->work.link, &backings->open);
    return &backing->overlay;
}

int
tier_backing_acquire(struct tier_file *file, struct sw_overlay **overlay)
{
    struct tier_backings *backings = file->tier->backings;

    pthread_mutex_lock(&backings->lock);
    *overlay = file->backing ? __use(backings, file->backing) : NULL;
    pthread_mutex_unlock(&backings->lock);
    if (*overlay)
        return 0;

    struct sw_record record = tier_file_record(file);
    struct tier_backing *backing = calloc(1, sizeof(*backing));
    if (!backing)
        return -ENOMEM;
    backing->writable = record.state == SW_DIRECT;
    const struct tier *tier = file->tier;
    struct sw_copy copy;
    int rc = backing->writable ? sw_copy_open(&copy, &tier->pfs, file->base.gfid, &record, true)
                               : sw_stub_open(&copy, &tier->pfs, tier->self.brick, file->base.gfid,
                                              &record, false);
    if (record.state == SW_DIRECT && record.session != tier->session)
        copy.doubted = record.unsynced;
    rc = rc < 0 ? rc
                : sw_overlay_open(&backing->overlay, copy, &tier->pfs, file->base.gfid, &record);
    if (rc < 0) {
        free(backing);
        return rc;
    }
    backing->file = sw_file_ref(file);
    backing->users = 1;
    INIT_LIST_HEAD(&backing->work.link);

    pthread_mutex_lock(&backings->lock);
    if (file->backing)
        __put(backing); /* another reader was faster */
    else
        file->backing = backing;
    *overlay = __use(backings, file->backing);
    pthread_mutex_unlock(&backings->lock);
    return 0;
}

void
tier_backing_release(struct sw_overlay *overlay)
{
    if (!overlay)
        return;
    struct tier_backing *backing = caa_container_of(overlay, struct tier_backing, overlay);
    struct tier_backings *backings = backing->file->tier->backings;

    pthread_mutex_lock(&backings->lock);
    __put(backing);
    pthread_mutex_unlock(&backings->lock);
}

void
tier_backing_drop(struct tier_file *file)
{
    pthread_mutex_lock(&file->tier->backings->lock);
    if (file->backing)
        __drop(file->backing);
    pthread_mutex_unlock(&file->tier->backings->lock);
}

void
tier_backings_expire(struct tier *tier, uint64_t before_ns)
{
    struct tier_backing *backing;
    struct tier_backing *next;

    pthread_mutex_lock(&tier->backings->lock);
    list_for_each_entry_safe (backing, next, &tier->backings->open, work.link) {
        if (backing->used_ns >= before_ns)
            break;
        __drop(backing);
    }
    pthread_mutex_unlock(&tier->backings->lock);
}
