#include "xlators/offload/held_call.h"
#include "xlators/offload/offload_ops.h"

#define BUCKETS 16384 /* as many as the inodes that a brick keeps by default */

struct sw_files {
    xlator_t *xlator;
    pthread_mutex_t lock;
    struct list_head buckets[BUCKETS];
};

struct sw_files *
sw_files_create(xlator_t *this)
{
    struct sw_files *table = sw_allocate(this, sw_mt_state, sizeof(*table));

    if (table) {
        table->xlator = this;
        pthread_mutex_init(&table->lock, NULL);
        for (size_t i = 0; i < BUCKETS; i++)
            INIT_LIST_HEAD(&table->buckets[i]);
    }
    return table;
}

static void
destroy(struct sw_file *file)
{
    sw_offload_ops.unload(file);
    pthread_mutex_destroy(&file->lock);
    GF_FREE(file);
}

void
sw_files_destroy(struct sw_files *table)
{
    struct sw_file *file;
    struct sw_file *next;

    for (size_t i = 0; table && i < BUCKETS; i++) {
        list_for_each_entry_safe (file, next, &table->buckets[i], bucket)
            destroy(file);
    }
    GF_FREE(table);
}

static struct sw_file *
__find(struct sw_files *table, struct sw_gfid gfid)
{
    struct sw_file *file;

    list_for_each_entry (file, &table->buckets[sw_gfid_hash(gfid) % BUCKETS], bucket) {
        if (sw_gfid_equal(file->gfid, gfid)) {
            file->references++;
            return file;
        }
    }
    return NULL;
}

/* Whoever loads a file holds its mutex. */
static struct sw_file *
await_load(struct sw_file *file)
{
    if (file && !file->is_loaded) {
        pthread_mutex_lock(&file->lock);
        pthread_mutex_unlock(&file->lock);
    }
    return file;
}

void *
sw_file_find(struct sw_files *table, struct sw_gfid gfid)
{
    pthread_mutex_lock(&table->lock);
    struct sw_file *file = __find(table, gfid);
    pthread_mutex_unlock(&table->lock);
    return await_load(file);
}

void *
sw_file_get(struct sw_files *table, struct sw_gfid gfid)
{
    pthread_mutex_lock(&table->lock);
    struct sw_file *file = __find(table, gfid);
    if (file || !(file = sw_allocate(table->xlator, sw_mt_file, sw_offload_ops.file_size))) {
        pthread_mutex_unlock(&table->lock);
        return await_load(file);
    }
    *file = (struct sw_file){.table = table, .gfid = gfid, .references = 1};
    pthread_mutex_init(&file->lock, NULL);
    INIT_LIST_HEAD(&file->calls);
    INIT_LIST_HEAD(&file->queue);
    list_add(&file->bucket, &table->buckets[sw_gfid_hash(gfid) % BUCKETS]);

    pthread_mutex_lock(&file->lock);
    pthread_mutex_unlock(&table->lock);
    sw_offload_ops.load(table->xlator, file);
    file->is_loaded = true;
    pthread_mutex_unlock(&file->lock);
    return file;
}

void *
sw_file_ref(void *any)
{
    struct sw_file *file = any;

    SW_LOCK_SCOPE(&file->table->lock);
    file->references++;
    return file;
}

void
sw_file_put(void *any)
{
    struct sw_file *file = any;

    if (!file)
        return;
    pthread_mutex_lock(&file->table->lock);
    bool last = --file->references == 0;
    if (last)
        list_del(&file->bucket);
    pthread_mutex_unlock(&file->table->lock);
    if (last)
        destroy(file);
}

void *
sw_file_of(struct sw_files *table, inode_t *inode, const unsigned char *gfid)
{
    uint64_t value = 0;

    if (inode_ctx_get0(inode, table->xlator, &value) == 0)
        return (void *)(uintptr_t)value;

    struct sw_file *file = sw_file_get(table, sw_gfid_from(gfid));
    if (!file)
        return NULL;
    LOCK(&inode->lock);
    bool stored = false;
    if (__inode_ctx_get0(inode, table->xlator, &value) != 0) {
        value = (uintptr_t)file;
        stored = __inode_ctx_set0(inode, table->xlator, &value) == 0;
        value = stored ? value : 0;
    }
    UNLOCK(&inode->lock);
    if (!stored)
        sw_file_put(file);
    return (void *)(uintptr_t)value;
}

int
sw_file_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_del(inode, this, &value) == 0 && this->private)
        sw_file_put((void *)(uintptr_t)value);
    return 0;
}

static void
dump_calls(struct sw_file *file)
{
    const struct sw_held_call *call;
    struct timespec deadline = {.tv_sec = time(NULL) + 2};

    /* The mutex is held while a file is loaded, and a hung device must not hang the statedump. */
    if (pthread_mutex_timedlock(&file->lock, &deadline) != 0)
        return;
    list_for_each_entry (call, &file->calls, link) {
        const char *reason = call->waits_for;
        const char *holder = strcmp(reason, SW_WAITS_FOR_LOCK) == 0 ? file->locked_for : NULL;
        char text[64];

        (void)sw_format(text, sizeof(text), "%s%s%s", reason, holder ? ", held for " : "",
                        holder ? holder : "");
        sw_dump_held_call(call->stub, call->since_ns, text);
    }
    pthread_mutex_unlock(&file->lock);
}

void
sw_files_dump(struct sw_files *table, const char *translator)
{
    struct sw_file *file;

    gf_proc_dump_add_section("xlator.user.%s.held_calls", translator);
    for (size_t i = 0; i < BUCKETS; i++) {
        pthread_mutex_lock(&table->lock);
        list_for_each_entry (file, &table->buckets[i], bucket)
            dump_calls(file);
        pthread_mutex_unlock(&table->lock);
    }
}
