#include "xlators/resilience/map.h"

#include "xlators/offload/file_lock.h"
#include "xlators/resilience/cleanup.h"

static void
__load(struct res_file *file)
{
    int rc = sw_map_header_read(file->res->brick, file->base.gfid, &file->header);

    file->unlinked = rc == -ENOENT;
    file->error = file->unlinked ? 0 : rc;
    file->trimmed = file->header.slots == 0 && file->error == 0;
    if (file->error < 0)
        sw_log(file->res->xlator, ERROR, RES_MSG_BAD_MAP_HEADER,
               "cannot read the chunk map's header of %s: %s", sw_gfid_text(file->base.gfid).text,
               strerror(-rc));
}

void
res_file_load(xlator_t *this, struct sw_file *base)
{
    struct res_file *file = (struct res_file *)base;

    file->res = this->private;
    pthread_mutex_init(&file->save_lock, NULL);
    INIT_LIST_HEAD(&file->watches);
    __load(file);
}

void
res_file_unload(struct sw_file *base)
{
    struct res_file *file = (struct res_file *)base;

    if (file->unlinked && (file->header.slots > 0 || file->error < 0))
        res_cleanup_remove_map(file->res, base->gfid);
    __res_map_clear(file);
    pthread_mutex_destroy(&file->save_lock);
}

void
res_file_created(struct resilience *res, struct sw_gfid gfid)
{
    struct res_file *file = sw_file_find(res->files, gfid);
    if (!file)
        return;

    pthread_mutex_lock(&file->base.lock);
    if (file->unlinked) {
        if (file->header.slots > 0)
            res_cleanup_remove_map(res, gfid);
        __res_map_clear(file);
        __load(file);
    }
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
}

static int
find_header(xlator_t *this, struct sw_gfid gfid, struct sw_map_header *header)
{
    struct resilience *res = this->private;
    struct res_file *file = sw_file_find(res->files, gfid);
    if (!file)
        return sw_map_header_read(res->brick, gfid, header);

    pthread_mutex_lock(&file->base.lock);
    *header = file->header;
    int rc = file->error;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    return rc;
}

void
res_add_blocks(xlator_t *this, struct iatt *status)
{
    struct sw_map_header header;
    int rc = find_header(this, sw_gfid_from(status->ia_gfid), &header);
    uint64_t coded_bytes = rc < 0 && rc != -ENOENT ? status->ia_size : header.coded_bytes;

    if (coded_bytes > 0)
        status->ia_blocks =
            sw_round_up(sw_min(status->ia_blocks * 512 + coded_bytes, status->ia_size), 512) / 512;
}

bool
res_is_whole(xlator_t *this, struct sw_gfid gfid)
{
    struct sw_map_header header;

    return find_header(this, gfid, &header) == 0 && header.slots == 0;
}

int
res_file_lock(struct res_file *file, const char *purpose)
{
    int rc = sw_file_lock(&file->base);

    if (rc == 0)
        file->base.locked_for = purpose;
    return rc;
}

fd_t *
res_file_open(struct res_file *file, inode_t *inode)
{
    if (inode)
        return fd_anonymous(inode);

    /* The server has no inode table until its first client, such as another brick, connects. */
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
    SW_LOCK_SCOPE(&file->base.lock);
    return file->error < 0 ? SW_MAX_CODED_CHUNKS : file->header.slots;
}

bool
res_map_is_saved(struct res_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->unsaved_count == 0;
}

int
__res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot)
{
    if (chunk < file->unsaved_capacity && file->unsaved[chunk]) {
        *slot = *file->unsaved[chunk];
        return 0;
    }
    int rc = sw_slot_load(file->res->brick, file->base.gfid, &file->header, chunk, slot);
    return file->error < 0 ? file->error : rc;
}

int
res_map_slot(struct res_file *file, uint64_t chunk, struct sw_slot *slot)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return __res_map_slot(file, chunk, slot);
}

bool
__res_map_has_coded(struct res_file *file, uint64_t offset, uint64_t end)
{
    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         chunk < file->header.slots && sw_chunk_start(chunk) < end; chunk++) {
        struct sw_slot slot;
        unsigned first = sw_chunk_page(offset, chunk);
        unsigned last;

        if (__res_map_slot(file, chunk, &slot) < 0 ||
            sw_slot_next_run(&slot, &first, &last,
                             sw_chunk_page(sw_round_up(end, SW_PAGE_BYTES), chunk)))
            return true;
    }
    return file->error < 0;
}

/* Queues the unsaved slot's group to be dropped, unless the saved slot names it too. */
static void
__add_orphan(struct res_file *file, uint64_t chunk)
{
    const struct sw_slot *slot = file->unsaved[chunk];
    struct res_orphan *orphan = res_slot_has_unsaved_group(slot)
                                    ? sw_allocate(file->res->xlator, sw_mt_file, sizeof(*orphan))
                                    : NULL;

    if (orphan) {
        *orphan = (struct res_orphan){file->orphans, chunk, slot->group};
        file->orphans = orphan;
    }
}

int
__res_map_set(struct res_file *file, uint64_t chunk, const struct sw_slot *slot)
{
    if (chunk >= file->unsaved_capacity) {
        struct sw_slot **grown =
            sw_allocate(file->res->xlator, sw_mt_file, file->header.slots * sizeof(void *));
        if (!grown)
            return -ENOMEM;
        if (file->unsaved)
            memcpy(grown, file->unsaved, file->unsaved_capacity * sizeof(void *));
        GF_FREE(file->unsaved);
        file->unsaved = grown;
        file->unsaved_capacity = file->header.slots;
    }
    if (!file->unsaved[chunk]) {
        if (!(file->unsaved[chunk] = sw_allocate(file->res->xlator, sw_mt_file, sizeof(*slot))))
            return -ENOMEM;
        file->unsaved_count++;
    } else if (file->unsaved[chunk]->group.id != slot->group.id) {
        __add_orphan(file, chunk);
    }
    *file->unsaved[chunk] = *slot;
    file->changed_ns = sw_now_ns();
    return 0;
}

void
res_map_note_saved(struct res_file *file, uint64_t chunk, const struct sw_slot *saved)
{
    SW_LOCK_SCOPE(&file->base.lock);
    struct sw_slot *slot = chunk < file->unsaved_capacity ? file->unsaved[chunk] : NULL;

    if (slot && memcmp(slot, saved, sizeof(*slot)) == 0) {
        GF_FREE(slot);
        file->unsaved[chunk] = NULL;
        file->unsaved_count--;
    } else if (slot && slot->group.id == saved->group.id) {
        slot->version = SW_MAP_VERSION; /* it was written to during the save */
    }
}

struct res_orphan *
res_map_take_orphans(struct res_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    for (uint64_t chunk = 0; chunk < file->unsaved_capacity; chunk++) {
        if (file->unsaved[chunk])
            __add_orphan(file, chunk);
    }
    struct res_orphan *orphans = file->orphans;
    file->orphans = NULL;
    return orphans;
}

void
res_orphans_free(struct res_file *file, struct res_orphan *orphans, bool drop)
{
    for (struct res_orphan *next; orphans; orphans = next) {
        if (drop)
            res_cleanup_drop_group(file, orphans->chunk, &orphans->group);
        next = orphans->next;
        GF_FREE(orphans);
    }
}

void
__res_map_clear(struct res_file *file)
{
    for (uint64_t chunk = 0; chunk < file->unsaved_capacity; chunk++)
        GF_FREE(file->unsaved[chunk]);
    GF_FREE(file->unsaved);
    res_orphans_free(file, file->orphans, false);
    file->orphans = NULL;
    file->unsaved = NULL;
    file->unsaved_capacity = file->unsaved_count = 0;
    file->header = (struct sw_map_header){0};
    file->error = 0;
    file->trimmed = true;
}

void
res_watch_begin(struct res_file *file, struct res_watch *watch, uint64_t chunk)
{
    *watch = (struct res_watch){.chunk = chunk};
    SW_LOCK_SCOPE(&file->base.lock);
    list_add(&watch->link, &file->watches);
}

void
res_watch_end(struct res_file *file, struct res_watch *watch)
{
    SW_LOCK_SCOPE(&file->base.lock);
    list_del(&watch->link);
}

void
res_watch_note_write(struct res_file *file, uint64_t offset, uint64_t end)
{
    struct res_watch *watch;

    SW_LOCK_SCOPE(&file->base.lock);
    list_for_each_entry (watch, &file->watches, link) {
        if (offset < sw_chunk_start(watch->chunk + 1) && end > sw_chunk_start(watch->chunk))
            watch->written = true;
    }
}
