#include "xlators/buffer/tier/backing.h"

#include "lib/buffer/pfs/visible_file.h"
#include "xlators/buffer/tier/read_ahead.h"
#include "xlators/buffer/tier/read_cache.h"

struct tier_backing {
    struct sw_overlay overlay;
    struct sw_work work; /* links it into the cache, and later into the pool that closes it */
    struct tier_file *file;
    bool writable;
    unsigned users; /* the cache counts as one */
    uint64_t used_ns;
    struct tier_read_ahead read_ahead; /* guarded by the file's mutex */
};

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

void
tier_backing_read_ahead(struct sw_overlay *overlay, uint64_t offset, uint64_t length)
{
    struct tier_backing *backing = caa_container_of(overlay, struct tier_backing, overlay);
    struct tier_file *file = backing->file;

    pthread_mutex_lock(&file->base.lock);
    struct sw_span span = tier_read_ahead_note(&backing->read_ahead, offset, length);
    pthread_mutex_unlock(&file->base.lock);

    for (; span.from < span.to; span.from += SW_TRANSFER_BYTES) {
        uint64_t end = sw_min(span.from + SW_TRANSFER_BYTES, span.to);

        pthread_mutex_lock(&file->base.lock);
        bool is_cached = __tier_read_cache_has(file, span.from, end - span.from);
        pthread_mutex_unlock(&file->base.lock);
        if (!is_cached)
            sw_copy_read_ahead(&overlay->copy, span.from, end);
        if (span.from < overlay->inherited.to && end > overlay->inherited.from)
            sw_copy_read_ahead(&overlay->base, span.from, end);
    }
}

static void
close_backing(struct sw_work *work)
{
    struct tier_backing *backing = caa_container_of(work, struct tier_backing, work);
    struct tier_file *file = backing->file;

    if (backing->writable)
        (void)tier_backing_sync(&backing->overlay);
    sw_overlay_close(&backing->overlay);
    GF_FREE(backing);
    sw_file_put(file);
}

static void
__put(struct tier_backing *backing)
{
    if (--backing->users == 0)
        sw_pool_submit(backing->file->tier->pfs_pool, &backing->work, close_backing);
}

static void
__drop(struct tier_backing *backing)
{
    backing->file->backing = NULL;
    list_del_init(&backing->work.link);
    __put(backing);
}

static struct sw_overlay *
__use(struct tier_backing *backing)
{
    backing->users++;
    backing->used_ns = sw_now_ns();
    list_move_tail(&backing->work.link, &backing->file->tier->backings);
    return &backing->overlay;
}

int
tier_backing_acquire(struct tier_file *file, struct sw_overlay **overlay)
{
    struct tier *tier = file->tier;

    pthread_mutex_lock(&tier->backings_lock);
    *overlay = file->backing ? __use(file->backing) : NULL;
    pthread_mutex_unlock(&tier->backings_lock);
    if (*overlay)
        return 0;

    struct sw_record record = tier_file_record(file);
    struct tier_backing *backing = sw_allocate(tier->xlator, sw_mt_file, sizeof(*backing));
    if (!backing)
        return -ENOMEM;
    backing->writable = record.state == SW_DIRECT;
    struct sw_copy copy;
    int rc = backing->writable ? sw_copy_open(&copy, &tier->pfs, file->base.gfid, &record, true)
                               : sw_stub_open(&copy, &tier->pfs, tier->self.brick, file->base.gfid,
                                              &record, false);
    if (record.state == SW_DIRECT && record.session != tier->session)
        copy.unverified = record.unsynced;
    rc = rc < 0 ? rc
                : sw_overlay_open(&backing->overlay, copy, &tier->pfs, file->base.gfid, &record);
    if (rc < 0) {
        GF_FREE(backing);
        return rc;
    }
    backing->file = sw_file_ref(file);
    backing->users = 1;
    INIT_LIST_HEAD(&backing->work.link);

    SW_LOCK_SCOPE(&tier->backings_lock);
    if (file->backing)
        __put(backing); /* another reader was faster */
    else
        file->backing = backing;
    *overlay = __use(file->backing);
    return 0;
}

void
tier_backing_release(struct sw_overlay *overlay)
{
    if (!overlay)
        return;
    struct tier_backing *backing = caa_container_of(overlay, struct tier_backing, overlay);

    SW_LOCK_SCOPE(&backing->file->tier->backings_lock);
    __put(backing);
}

void
tier_backing_drop(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->tier->backings_lock);
    if (file->backing)
        __drop(file->backing);
}

void
tier_backing_expire(struct tier *tier, uint64_t before_ns)
{
    struct tier_backing *backing;
    struct tier_backing *next;

    SW_LOCK_SCOPE(&tier->backings_lock);
    list_for_each_entry_safe (backing, next, &tier->backings, work.link) {
        if (backing->used_ns >= before_ns)
            break;
        /* Only this descriptor keeps the version that was opened, if others replace the file. */
        if (before_ns == UINT64_MAX || !backing->overlay.copy.stamp || backing->file->opens == 0)
            __drop(backing);
    }
}
