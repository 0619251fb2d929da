#include "xlators/resilience/map.h"

#include "xlators/resilience/cleanup.h"

static void
__load(struct res_file *file)
{
    int rc = sw_mark_read(file->res->brick, file->base.gfid, &file->mark);

    file->unlinked = rc == -ENOENT;
    file->error = file->unlinked ? 0 : rc;
    file->trimmed = file->mark.slots == 0 && file->error == 0;
    if (file->error < 0)
        res_log(file->res, ERROR, "cannot read the coding mark of %s: %s",
                sw_gfid_text(file->base.gfid).text, strerror(-rc));
}

void
res_file_load(xlator_t *this, struct sw_file *base)
{
    struct res_file *file = (struct res_file *)base;

    file->res = this->private;
    pthread_mutex_init(&file->saving, NULL);
    INIT_LIST_HEAD(&file->watches);
    __load(file);
}

void
res_file_unload(struct sw_file *base)
{
    struct res_file *file = (struct res_file *)base;

    if (file->unlinked && (file->mark.slots > 0 || file->error < 0))
        res_janitor_bury(file->res, base->gfid);
    __res_map_clear(file);
    pthread_mutex_destroy(&file->saving);
}

void
res_file_created(struct resilience *res, struct sw_gfid gfid)
{
    struct res_file *file = sw_file_find(res->files, gfid);
    if (!file)
        return;

    pthread_mutex_lock(&file->base.lock);
    if (file->unlinked) {
        if (file->mark.slots > 0)
            res_janitor_bury(res, gfid);
        __res_map_clear(file);
        __load(file);
    }
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
}

static int
find_mark(xlator_t *this, struct sw_gfid gfid, struct sw_mark *mark)
{
    struct resilience *res = this->private;
    struct res_file *file = sw_file_find(res->files, gfid);
    if (!file)
        return sw_mark_read(res->brick, gfid, mark);

    pthread_mutex_lock(&file->base.lock);
    *mark = file->mark;
    int rc = file->error;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    return rc;
}

void
res_add_blocks(xlator_t *this, struct iatt *status)
{
    struct sw_mark mark;
    int rc = find_mark(this, sw_gfid_from(status->ia_gfid), &mark);
    uint64_t coded_bytes = rc < 0 && rc != -ENOENT ? status->ia_size : mark.coded_bytes;

    if (coded_bytes > 0)
        status->ia_blocks =
            sw_round_up(sw_min(status->ia_blocks * 512 + coded_bytes, status->ia_size), 512) / 512;
}

bool
res_is_whole(xlator_t *this, struct sw_gfid gfid)
{
    struct sw_mark mark;

    return find_mark(this, gfid, &mark) == 0 && mark.slots == 0;
}

fd_t *
res_file_open(struct res_file *file, inode_t *inode)
{
    if (inode)
        return fd_anonymous(inode);

    /* The server makes its table when the first client connects, as the other bricks soon do. */
    xlator_t *server = file->res->xlator->graph->first;
    inode_table_t *table = FIRST_CHILD(server)->itable;
    inode_t *own = table ? inode_find(table, file->base.gfid.bytes) : NULL;

    if (table && !own && (own = inode_new(table))) {
        gf_uuid_copy(own->gfid, file->base.gfid.bytes);
        own->ia_type = IA_IFREG;
    }
    fd_t *fd = own ? fd_anonymous(own) : NULL;
    if (own)
        inode_unref(own);
    return fd;
}

uint64_t
res_map_extent(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    uint64_t extent = file->error < 0 ? SW_MAX_CODED_CHUNKS : file->mark.slots;
    pthread_mutex_unlock(&file->base.lock);
    return extent;
}

bool
res_map_is_saved(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    bool saved = file->unsaved_count == 0;
    pthread_mutex_unlock(&file->base.lock);
    return saved;
}

static int
__slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot)
{
    if (chunk < file->unsaved_room && file->unsaved[chunk]) {
        *slot = *file->unsaved[chunk];
        return 0;
    }
    int rc = sw_slot_load(file->res->brick, file->base.gfid, &file->mark, chunk, slot);
    return file->error < 0 ? file->error : rc;
}

int
res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot)
{
    pthread_mutex_lock(&file->base.lock);
    int rc = __slot(file, chunk, slot);
    pthread_mutex_unlock(&file->base.lock);
    return rc;
}

/* The page of the chunk that the offset falls in, if it is rounded down. */
static unsigned
page_in(uint64_t chunk, uint64_t offset)
{
    return sw_chunk_length(offset, chunk) / SW_PAGE_BYTES;
}

bool
__res_map_codes(struct res_file *file, uint64_t offset, uint64_t end)
{
    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         chunk < file->mark.slots && sw_chunk_start(chunk) < end; chunk++) {
        struct sw_slot slot;
        unsigned first = page_in(chunk, offset);
        unsigned last;

        if (__slot(file, chunk, &slot) < 0 ||
            sw_slot_next_run(&slot, &first, &last, page_in(chunk, sw_round_up(end, SW_PAGE_BYTES))))
            return true;
    }
    return file->error < 0;
}

/* Only a slot that was read from the disk has a version. */
static void
__abandon(struct res_file *file, uint64_t chunk)
{
    const struct sw_slot *slot = file->unsaved[chunk];
    struct res_orphan *orphan =
        slot->version == 0 && slot->stripe.id != 0 ? malloc(sizeof(*orphan)) : NULL;

    if (orphan) {
        *orphan = (struct res_orphan){file->orphans, chunk, slot->stripe};
        file->orphans = orphan;
    }
}

int
__res_map_set(struct res_file *file, uint64_t chunk, const struct sw_slot *slot)
{
    if (chunk >= file->unsaved_room) {
        struct sw_slot **grown = reallocarray(file->unsaved, file->mark.slots, sizeof(void *));
        if (!grown)
            return -ENOMEM;
        memset(grown + file->unsaved_room, 0,
               (file->mark.slots - file->unsaved_room) * sizeof(void *));
        file->unsaved = grown;
        file->unsaved_room = file->mark.slots;
    }
    if (!file->unsaved[chunk]) {
        if (!(file->unsaved[chunk] = malloc(sizeof(*slot))))
            return -ENOMEM;
        file->unsaved_count++;
    } else if (file->unsaved[chunk]->stripe.id != slot->stripe.id) {
        __abandon(file, chunk);
    }
    *file->unsaved[chunk] = *slot;
    file->changed_ns = sw_now_ns();
    return 0;
}

void
__res_map_forget(struct res_file *file, uint64_t chunk)
{
    file->unsaved_count -= file->unsaved[chunk] != NULL;
    free(file->unsaved[chunk]);
    file->unsaved[chunk] = NULL;
}

struct res_orphan *
res_map_abandon(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    for (uint64_t chunk = 0; chunk < file->unsaved_room; chunk++) {
        if (file->unsaved[chunk])
            __abandon(file, chunk);
    }
    struct res_orphan *orphans = file->orphans;
    file->orphans = NULL;
    pthread_mutex_unlock(&file->base.lock);
    return orphans;
}

void
res_orphans_free(struct res_file *file, struct res_orphan *orphans, bool drop)
{
    for (struct res_orphan *next; orphans; orphans = next) {
        if (drop)
            res_janitor_drop(file, orphans->chunk, &orphans->stripe);
        next = orphans->next;
        free(orphans);
    }
}

void
__res_map_clear(struct res_file *file)
{
    for (uint64_t chunk = 0; chunk < file->unsaved_room; chunk++)
        free(file->unsaved[chunk]);
    free(file->unsaved);
    res_orphans_free(file, file->orphans, false);
    file->orphans = NULL;
    file->unsaved = NULL;
    file->unsaved_room = file->unsaved_count = 0;
    file->mark = (struct sw_mark){0};
    file->error = 0;
    file->trimmed = true;
}

static int
__localize(struct res_file *file, uint64_t chunk, unsigned first, unsigned end)
{
    struct sw_slot slot;
    int rc = __slot(file, chunk, &slot);
    unsigned from = first;
    unsigned to;

    /* A damaged slot no longer matters once all of its chunk is local. */
    if (rc == -EBADMSG && end - first == SW_CHUNK_PAGES)
        return __res_map_set(file, chunk, &slot);
    if (rc < 0 || !sw_slot_next_run(&slot, &from, &to, end))
        return rc;
    sw_slot_localize(&slot, first, end);
    return __res_map_set(file, chunk, &slot);
}

int
res_map_check(struct res_file *file, uint64_t offset, uint64_t end)
{
    pthread_mutex_lock(&file->base.lock);
    int rc = file->error;
    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         rc == 0 && chunk < file->mark.slots && sw_chunk_start(chunk) < end; chunk++) {
        struct sw_slot slot;

        rc = __slot(file, chunk, &slot);
        if (rc == -EBADMSG && offset <= sw_chunk_start(chunk) && end >= sw_chunk_start(chunk + 1))
            rc = 0;
    }
    pthread_mutex_unlock(&file->base.lock);
    return rc;
}

int
res_map_localize(struct res_file *file, uint64_t offset, uint64_t end)
{
    offset = sw_round_up(offset, SW_PAGE_BYTES);

    pthread_mutex_lock(&file->base.lock);
    int rc = file->error;
    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         rc == 0 && chunk < file->mark.slots && sw_chunk_start(chunk) < end; chunk++)
        rc = __localize(file, chunk, page_in(chunk, offset), page_in(chunk, end));
    bool changed = file->unsaved_count > 0 && !file->reminded;
    pthread_mutex_unlock(&file->base.lock);
    if (changed)
        res_janitor_remind(file);
    return rc;
}

void
res_watch_begin(struct res_file *file, struct res_watch *watch, uint64_t chunk)
{
    *watch = (struct res_watch){.chunk = chunk};
    pthread_mutex_lock(&file->base.lock);
    list_add(&watch->link, &file->watches);
    pthread_mutex_unlock(&file->base.lock);
}

void
res_watch_end(struct res_file *file, struct res_watch *watch)
{
    pthread_mutex_lock(&file->base.lock);
    list_del(&watch->link);
    pthread_mutex_unlock(&file->base.lock);
}

void
res_disturb(struct res_file *file, uint64_t offset, uint64_t end)
{
    struct res_watch *watch;

    pthread_mutex_lock(&file->base.lock);
    list_for_each_entry (watch, &file->watches, link) {
        if (offset < sw_chunk_start(watch->chunk + 1) && end > sw_chunk_start(watch->chunk))
            watch->disturbed = true;
    }
    pthread_mutex_unlock(&file->base.lock);
}
