#include "xlators/tier/file.h"

#include "lib/format/job.h"
#include "xlators/tier/backing.h"
#include "xlators/tier/changes.h"

#define BUCKETS 16384 /* as many as the inodes that a brick keeps by default */

enum {
    FD_READER = 1,
    FD_WRITER
};

struct tier_table {
    pthread_mutex_t lock;
    struct list_head buckets[BUCKETS];
};

struct tier_table *
tier_table_create(void)
{
    struct tier_table *table = malloc(sizeof(*table));

    if (table) {
        pthread_mutex_init(&table->lock, NULL);
        for (size_t i = 0; i < BUCKETS; i++)
            INIT_LIST_HEAD(&table->buckets[i]);
    }
    return table;
}

static void
destroy(struct tier_file *file)
{
    sw_close(&file->pinned_fd);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

void
tier_table_destroy(struct tier_table *table)
{
    struct tier_file *file;
    struct tier_file *next;

    for (size_t i = 0; table && i < BUCKETS; i++) {
        list_for_each_entry_safe (file, next, &table->buckets[i], bucket)
            destroy(file);
    }
    free(table);
}

static int
read_record(struct tier *tier, struct sw_gfid gfid, struct sw_record *record)
{
    int rc = sw_record_read(sw_brick_handle(tier->self.brick, gfid).path, record);

    /* Nobody watched the file while Spillway was disabled. */
    if (record->state == SW_CLEAN && record->epoch != tier->self.epoch)
        record->state = SW_DIRTY;
    return rc;
}

static void
__load(struct tier_file *file)
{
    int rc = read_record(file->tier, file->gfid, &file->record);

    file->unlinked = rc == -ENOENT;
    file->error = rc;
    if (rc < 0 && rc != -ENOENT)
        tier_log(file->tier, ERROR, "cannot read the tier record of %s: %s",
                 sw_gfid_text(file->gfid).text, sw_pfs_strerror(rc));
}

static struct tier_file *
__find(struct tier_table *table, struct sw_gfid gfid)
{
    struct tier_file *file;

    list_for_each_entry (file, &table->buckets[sw_gfid_hash(gfid) % BUCKETS], bucket) {
        if (sw_gfid_equal(file->gfid, gfid)) {
            file->references++;
            return file;
        }
    }
    return NULL;
}

struct tier_file *
tier_file_find(struct tier *tier, struct sw_gfid gfid)
{
    pthread_mutex_lock(&tier->table->lock);
    struct tier_file *file = __find(tier->table, gfid);
    pthread_mutex_unlock(&tier->table->lock);
    return file;
}

struct tier_file *
tier_file_get(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_table *table = tier->table;

    pthread_mutex_lock(&table->lock);
    struct tier_file *file = __find(table, gfid);
    if (file || !(file = malloc(sizeof(*file)))) {
        pthread_mutex_unlock(&table->lock);
        return file;
    }
    *file = (struct tier_file){.tier = tier, .gfid = gfid, .references = 1, .pinned_fd = -1};
    pthread_mutex_init(&file->lock, NULL);
    INIT_LIST_HEAD(&file->queue);
    list_add(&file->bucket, &table->buckets[sw_gfid_hash(gfid) % BUCKETS]);

    /* Others can find the file from here on, but wait on its lock for the record. */
    pthread_mutex_lock(&file->lock);
    pthread_mutex_unlock(&table->lock);
    __load(file);
    pthread_mutex_unlock(&file->lock);
    return file;
}

struct tier_file *
tier_file_ref(struct tier_file *file)
{
    pthread_mutex_lock(&file->tier->table->lock);
    file->references++;
    pthread_mutex_unlock(&file->tier->table->lock);
    return file;
}

void
tier_file_put(struct tier_file *file)
{
    if (!file)
        return;
    pthread_mutex_lock(&file->tier->table->lock);
    bool last = --file->references == 0;
    if (last)
        list_del(&file->bucket);
    pthread_mutex_unlock(&file->tier->table->lock);
    if (last)
        destroy(file);
}

struct tier_file *
tier_file_of(struct tier *tier, inode_t *inode, const unsigned char *gfid)
{
    uint64_t value = 0;

    if (inode_ctx_get0(inode, tier->xlator, &value) == 0)
        return (struct tier_file *)(uintptr_t)value;

    struct tier_file *file = tier_file_get(tier, sw_gfid_from(gfid));
    if (!file)
        return NULL;
    LOCK(&inode->lock);
    bool stored = false;
    if (__inode_ctx_get0(inode, tier->xlator, &value) != 0) {
        value = (uintptr_t)file;
        stored = __inode_ctx_set0(inode, tier->xlator, &value) == 0;
        value = stored ? value : 0;
    }
    UNLOCK(&inode->lock);
    if (!stored)
        tier_file_put(file);
    return (struct tier_file *)(uintptr_t)value;
}

int
tier_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_del(inode, this, &value) == 0 && this->private)
        tier_file_put((struct tier_file *)(uintptr_t)value);
    return 0;
}

void
tier_file_created(struct tier_file *file)
{
    pthread_mutex_lock(&file->lock);
    bool reborn = file->unlinked;
    if (reborn) {
        file->generation++;
        sw_close(&file->pinned_fd);
        __load(file);
    }
    pthread_mutex_unlock(&file->lock);
    if (reborn)
        tier_backing_drop(file);
    tier_announce(file);
}

struct sw_record
tier_file_record(struct tier_file *file)
{
    pthread_mutex_lock(&file->lock);
    struct sw_record record = file->record;
    pthread_mutex_unlock(&file->lock);
    return record;
}

int
tier_record_of(struct tier *tier, struct sw_gfid gfid, struct sw_record *record)
{
    struct tier_file *file = tier_file_find(tier, gfid);
    if (!file)
        return read_record(tier, gfid, record);

    pthread_mutex_lock(&file->lock);
    *record = file->record;
    int rc = file->error;
    pthread_mutex_unlock(&file->lock);
    tier_file_put(file);
    return rc;
}

int
tier_file_open(struct tier_file *file)
{
    const int flags = O_RDWR | O_NOATIME | O_CLOEXEC;
    struct sw_handle handle = sw_brick_handle(file->tier->self.brick, file->gfid);
    int fd = sw_check(open(handle.path, flags | O_NOFOLLOW));
    if (fd != -ENOENT)
        return fd;

    /* Reopened, not duplicated: callers lock the file and change its flags. */
    pthread_mutex_lock(&file->lock);
    if (file->pinned_fd >= 0)
        (void)sw_format(handle.path, sizeof(handle.path), "/proc/self/fd/%d", file->pinned_fd);
    else
        (void)sw_format(handle.path, sizeof(handle.path), "%s/" GF_UNLINK_PATH "/%s",
                        file->tier->self.brick, sw_gfid_text(file->gfid).text);
    fd = sw_check(open(handle.path, flags));
    pthread_mutex_unlock(&file->lock);
    return fd;
}

void
tier_file_pin(struct tier_file *file)
{
    pthread_mutex_lock(&file->lock);
    if (file->opens > 0 && file->pinned_fd < 0)
        file->pinned_fd =
            open(sw_brick_handle(file->tier->self.brick, file->gfid).path, O_PATH | O_CLOEXEC);
    pthread_mutex_unlock(&file->lock);
}

static bool
is_capped(struct tier *tier, uid_t uid)
{
    for (unsigned i = tier->capped_count; i-- > 0;) {
        if (tier->capped[i] == uid)
            return true;
    }
    return false;
}

void
tier_file_opened(struct tier_file *file, fd_t *fd, int flags, uid_t uid)
{
    bool writer = (flags & O_ACCMODE) != O_RDONLY;

    /* The descriptor carries the reference, and its kind in the pointer's low bits. */
    if (fd_ctx_set(fd, file->tier->xlator, (uintptr_t)file | (writer ? FD_WRITER : FD_READER)) != 0)
        return;
    tier_file_ref(file);
    pthread_mutex_lock(&file->lock);
    file->opens++;
    if (writer && file->writers++ == 0) {
        file->opened_ns = sw_unix_ns();
        file->diverted = is_capped(file->tier, uid);
    }
    pthread_mutex_unlock(&file->lock);
    tier_announce(file);
}

int
tier_release(xlator_t *this, fd_t *fd)
{
    uint64_t value = 0;

    if (fd_ctx_del(fd, this, &value) != 0 || !this->private)
        return 0;
    struct tier_file *file = (void *)(uintptr_t)(value & ~(uint64_t)(FD_READER | FD_WRITER));

    pthread_mutex_lock(&file->lock);
    if ((value & FD_WRITER) && --file->writers == 0)
        file->diverted = false;
    if (--file->opens == 0)
        sw_close(&file->pinned_fd);
    bool orphan = file->opens == 0 && file->unlinked;
    struct sw_record record = file->record;
    pthread_mutex_unlock(&file->lock);

    if (orphan) {
        tier_backing_drop(file);
        tier_names_share(file->tier);
        (void)tier_journal_garbage(file->tier, file->gfid, &record);
        tier_names_unlock(file->tier);
    }
    if (value & FD_WRITER)
        tier_announce(file);
    tier_file_put(file);
    return 0;
}

/* A stub has data blocks only if the brick died between recording it and punching it. */
static bool
has_data(const struct tier *tier, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = open(sw_brick_handle(tier->self.brick, gfid).path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && lseek(fd, 0, SEEK_DATA) >= 0;
}

void
tier_describe(struct tier *tier, struct sw_gfid gfid, struct sw_file_info *info)
{
    struct stat status;
    int kind = sw_brick_kind(tier->self.brick, gfid, &status);

    *info = (struct sw_file_info){.gfid = gfid,
                                  .kind = kind < 0 ? SW_KIND_FILE : (enum sw_kind)kind,
                                  .error = kind < 0 ? kind : 0};
    if (kind != SW_KIND_FILE)
        return;

    info->error = tier_record_of(tier, gfid, &info->record);
    if (info->error == -ENOENT)
        info->kind = SW_KIND_GONE;
    info->size = (uint64_t)status.st_size;
    info->owner = status.st_uid;
    info->pinned = sw_is_pinned(sw_brick_handle(tier->self.brick, gfid).path, gfid);
    info->modified_ns = sw_timespec_ns(status.st_mtim);
    info->sums_trusted = info->record.state != SW_DIRECT || info->record.session == tier->session;
    if (info->record.state != SW_STUB || (status.st_blocks > 0 && has_data(tier, gfid)))
        info->ssd_bytes = (uint64_t)status.st_blocks * 512;

    struct tier_file *file = tier_file_find(tier, gfid);
    if (file) {
        pthread_mutex_lock(&file->lock);
        info->generation = file->generation;
        info->began_ns = file->began_ns;
        info->has_writers = file->writers > 0;
        info->mid_write = file->writers > 0 && file->written_since_close;
        pthread_mutex_unlock(&file->lock);
        tier_file_put(file);
    }
}
