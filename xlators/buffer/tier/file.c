#include "xlators/buffer/tier/file.h"

#include "lib/buffer/job.h"
#include "lib/resilience/chunk_map.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/read_cache.h"
#include "xlators/buffer/tier/state.h"
#include "xlators/buffer/tier/stripe/removal.h"

enum {
    FD_READER = 1,
    FD_WRITER
};

static void
__load(struct tier_file *file)
{
    struct stat status;
    int rc = __tier_state_load(file);

    rc = rc < 0 ? rc : __tier_striping_load(file);
    file->revision = (struct tier_revision){.serial = file->revision.serial + 1};
    if (rc == 0 && !sw_is_drained(file->record.state) &&
        lstat(sw_brick_handle(file->tier->self.brick, file->base.gfid).path, &status) == 0)
        file->revision.info = tier_revision_at_rest(&status);
    file->unlinked = rc == -ENOENT && !file->stays_loaded;
    file->error = rc;
    if (rc < 0 && rc != -ENOENT)
        tier_log(file->tier, ERROR, BAD_RECORD, "cannot read the tier record of %s: %s",
                 sw_gfid_text(file->base.gfid).text, sw_pfs_strerror(rc));
}

void
tier_file_load(xlator_t *this, struct sw_file *base)
{
    struct tier_file *file = (struct tier_file *)base;

    file->tier = this->private;
    file->pinned_fd = -1;
    INIT_LIST_HEAD(&file->leases);
    pthread_mutex_init(&file->gather_lock, NULL);
    pthread_mutex_init(&file->attributes_lock, NULL);
    pthread_mutex_init(&file->revision_lock, NULL);
    __load(file);
}

void
tier_file_unload(struct sw_file *base)
{
    struct tier_file *file = (struct tier_file *)base;

    GF_FREE(file->cached);
    sw_close(&file->pinned_fd);
    pthread_mutex_destroy(&file->attributes_lock);
    pthread_mutex_destroy(&file->gather_lock);
    pthread_mutex_destroy(&file->revision_lock);
}

void
tier_file_created(struct tier_file *file, bool is_empty)
{
    pthread_mutex_lock(&file->base.lock);
    bool is_recreated = file->unlinked;
    if (is_recreated) {
        file->generation++;
        file->is_dropped = false;
        sw_close(&file->pinned_fd);
        __load(file);
    }
    /* A new file has no revision until it is closed. */
    if (is_empty && file->record.state == SW_DIRTY && file->record.copy_id == 0 && !file->claimed) {
        file->revision.info.complete_ns = 0;
        __tier_revision_note_change(file, 0);
    }
    pthread_mutex_unlock(&file->base.lock);
    if (is_recreated)
        tier_backing_drop(file);
    tier_changes_announce(file);
}

int
tier_file_error(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    if (file->error == -ENOENT)
        __load(file);
    return file->error;
}

void
tier_file_keep_loaded(struct tier_file *file)
{
    if (!atomic_exchange(&file->stays_loaded, true))
        sw_file_ref(file);
}

void
tier_file_reserve_copy(struct tier_file *file, uint64_t copy_id)
{
    SW_LOCK_SCOPE(&file->base.lock);
    file->reserved_id = copy_id;
}

struct sw_record
tier_file_record(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->record;
}

int
tier_file_record_of(struct tier *tier, struct sw_gfid gfid, struct sw_record *record)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);
    if (!file)
        return tier_state_read(tier, gfid, record);

    int rc = tier_file_error(file);
    *record = tier_file_record(file);
    sw_file_put(file);
    return rc;
}

int
tier_file_open(struct tier_file *file)
{
    const int flags = O_RDWR | O_NOATIME | O_CLOEXEC;
    struct sw_handle handle = sw_brick_handle(file->tier->self.brick, file->base.gfid);
    int fd = sw_check(open(handle.path, flags | O_NOFOLLOW));
    if (fd != -ENOENT)
        return fd;

    /* Reopened, not duplicated: callers lock the file and change its flags. */
    SW_LOCK_SCOPE(&file->base.lock);
    if (file->pinned_fd >= 0)
        (void)sw_format(handle.path, sizeof(handle.path), "/proc/self/fd/%d", file->pinned_fd);
    else
        (void)sw_format(handle.path, sizeof(handle.path), "%s/" GF_UNLINK_PATH "/%s",
                        file->tier->self.brick, sw_gfid_text(file->base.gfid).text);
    fd = sw_check(open(handle.path, flags));
    return fd;
}

int64_t
tier_file_size(struct tier_file *file)
{
    struct stat status;
    SW_AUTO_FD fd = tier_file_open(file);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    return rc < 0 ? rc : status.st_size;
}

void
tier_file_pin(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    file->opens++;
    if (file->pinned_fd < 0)
        file->pinned_fd =
            open(sw_brick_handle(file->tier->self.brick, file->base.gfid).path, O_PATH | O_CLOEXEC);
}

/* Returns whether the file is now neither named nor open. */
static bool
drop_open(struct tier_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    int pinned_fd = --file->opens == 0 ? sw_steal(&file->pinned_fd) : -1;
    bool is_orphan = file->opens == 0 && file->unlinked;
    pthread_mutex_unlock(&file->base.lock);
    sw_close(&pinned_fd);
    return is_orphan;
}

void
tier_file_unpin(struct tier_file *file)
{
    if (drop_open(file)) {
        tier_backing_drop(file);
        tier_removal_announce(file);
    }
}

int
tier_file_begin_open(struct tier_file *file, int flags)
{
    (void)tier_file_error(file);
    pthread_mutex_lock(&file->base.lock);
    bool is_gone = file->error == -ENOENT || (file->unlinked && file->opens == 0) ||
                   (file->is_dropped && (flags & O_ACCMODE) != O_RDONLY);
    file->opens += !is_gone;
    pthread_mutex_unlock(&file->base.lock);
    if (!is_gone && (flags & O_ACCMODE) != O_RDONLY)
        tier_revision_note_open(file);
    return is_gone ? -ESTALE : 0;
}

void
tier_file_end_open(struct tier_file *file)
{
    if (!drop_open(file))
        return;

    struct sw_record record = tier_file_record(file);
    tier_backing_drop(file);
    tier_removal_announce(file);
    tier_journal_lock_shared(file->tier);
    (void)tier_journal_garbage(file->tier, file->base.gfid, record.copy_id);
    (void)tier_journal_garbage(file->tier, file->base.gfid, record.spill_id);
    tier_journal_unlock(file->tier);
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
    sw_file_ref(file);
    pthread_mutex_lock(&file->base.lock);
    file->opens++;
    if (writer && file->writers++ == 0) {
        file->opened_ns = sw_unix_ns();
        file->has_written = false;
        file->diverted = is_capped(file->tier, uid);
    }
    __tier_leases_note_observer(file);
    pthread_mutex_unlock(&file->base.lock);
    tier_changes_announce(file);
}

int
tier_file_release(xlator_t *this, fd_t *fd)
{
    uint64_t value = SW_FD_CONTEXT(fd_ctx_del, fd, this);

    if (!value || !this->private)
        return 0;
    struct tier_file *file = (void *)(uintptr_t)(value & ~(uint64_t)(FD_READER | FD_WRITER));

    pthread_mutex_lock(&file->base.lock);
    if ((value & FD_WRITER) && --file->writers == 0)
        file->diverted = false;
    pthread_mutex_unlock(&file->base.lock);
    if (value & FD_WRITER)
        tier_revision_note_release(file);
    tier_file_end_open(file);
    if (value & FD_WRITER)
        tier_changes_announce(file);
    sw_file_put(file);
    return 0;
}

/* A stub has data blocks if it has been read, or if the brick died before punching it. */
static bool
has_data(const struct tier *tier, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = open(sw_brick_handle(tier->self.brick, gfid).path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && lseek(fd, 0, SEEK_DATA) >= 0;
}

void
tier_file_count_blocks(const struct sw_record *record, struct iatt *status)
{
    if (sw_is_imported(record) && status->ia_nlink > 0)
        status->ia_nlink = sw_max(status->ia_nlink, record->link_count);
    if (sw_is_resident(record->state))
        return;
    /* A direct file's count is lost with a restart. Report 1: tar takes 0 for one large hole. */
    uint64_t local =
        record->state == SW_DIRECT ? sw_max(status->ia_blocks, record->blocks == 0) : 0;
    /* Gluster itself reports no more blocks than the size needs. */
    status->ia_blocks = sw_min(local + record->blocks, sw_round_up(status->ia_size, 512) / 512);
}

uint64_t
tier_file_coded_bytes(const struct tier *tier, struct sw_gfid gfid, const struct stat *status)
{
    uint64_t missing = sw_sub_sat((uint64_t)status->st_size, (uint64_t)status->st_blocks * 512);
    struct sw_map_header mark;

    return missing > 0 && sw_map_header_read(tier->self.brick, gfid, &mark) == 0
               ? sw_min(mark.coded_bytes, missing)
               : 0;
}

/* Like sw_brick_kind, but never sees the passing mtime that filling or punching leaves. */
static int
stat_at_rest(struct tier *tier, struct sw_gfid gfid, struct stat *status)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);

    if (file)
        pthread_mutex_lock(&file->attributes_lock);
    int kind = sw_brick_kind(tier->self.brick, gfid, status);
    if (file)
        pthread_mutex_unlock(&file->attributes_lock);
    sw_file_put(file);
    return kind;
}

static bool
is_open(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);
    bool has_opens = file && file->opens > 0;

    sw_file_put(file);
    return has_opens;
}

void
tier_file_describe(struct tier *tier, struct sw_gfid gfid, struct sw_file_info *info)
{
    struct stat status;
    int kind = stat_at_rest(tier, gfid, &status);

    *info = (struct sw_file_info){.gfid = gfid,
                                  .kind = kind < 0 ? SW_KIND_FILE : (enum sw_kind)kind,
                                  .error = kind < 0 ? kind : 0};
    if (kind == SW_KIND_GONE)
        info->is_still_open = is_open(tier, gfid);
    if (kind != SW_KIND_FILE)
        return;

    info->error = tier_file_record_of(tier, gfid, &info->record);
    if (info->error == 0 && tier_state_is_half_emptied(&info->record, &status)) {
        sw_file_put(sw_file_get(tier->table, gfid)); /* loading finishes the transition */
        info->error = tier_file_record_of(tier, gfid, &info->record);
    }
    if (info->error == -ENOENT)
        info->kind = SW_KIND_GONE;
    info->size = (uint64_t)status.st_size;
    info->owner = status.st_uid;
    info->group = status.st_gid;
    info->pinned = sw_is_pinned(sw_brick_handle(tier->self.brick, gfid).path, gfid);
    info->modified_ns = sw_timespec_ns(status.st_mtim);
    tier_striping_describe(tier, info);
    info->sums_trusted = info->record.state != SW_DIRECT || info->record.session == tier->session;
    if (info->record.state != SW_STUB || (status.st_blocks > 0 && has_data(tier, gfid)))
        info->ssd_bytes = (uint64_t)status.st_blocks * 512;
    if (info->record.state != SW_STUB)
        info->coded_bytes = tier_file_coded_bytes(tier, gfid, &status);
    info->ssd_bytes += info->coded_bytes;

    struct tier_file *file = sw_file_find(tier->table, gfid);
    if (!file && !sw_is_drained(info->record.state))
        info->revision = tier_revision_at_rest(&status);
    if (file) {
        pthread_mutex_lock(&file->base.lock);
        info->revision = file->revision.info;
        info->cached_bytes = __tier_read_cache_bytes(file);
        info->copy_failed = file->copy_failed;
        info->generation = file->generation;
        info->began_ns = file->began_ns;
        info->has_writers = file->writers > 0;
        info->mid_write = file->writers > 0 && file->written_since_close;
        pthread_mutex_unlock(&file->base.lock);
        sw_file_put(file);
    }
}
