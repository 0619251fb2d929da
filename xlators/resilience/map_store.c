#include "xlators/resilience/map_store.h"

#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/events.h"

#define SLOTS_PER_PAGE (SW_PAGE_BYTES / sizeof(struct sw_slot))

struct change {
    uint64_t chunk;
    struct sw_slot slot;
    struct sw_stripe replaced;
};

static int
open_map(const struct res_file *file, int flags)
{
    return sw_check(openat(file->res->maps_fd, sw_gfid_text(file->base.gfid).text,
                           O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
}

static struct sw_mark
mark_of(struct res_file *file)
{
    pthread_mutex_lock(&file->base.lock);
    struct sw_mark mark = file->mark;
    pthread_mutex_unlock(&file->base.lock);
    return mark;
}

/* An open file that has no name left keeps its mark in memory. */
static int
set_mark(struct res_file *file, struct sw_mark mark)
{
    int rc = sw_mark_write(file->res->brick, file->base.gfid, mark);

    if (rc < 0 && rc != -ENOENT)
        return rc;
    if (mark.slots == 0)
        sw_offload_note_resident();
    pthread_mutex_lock(&file->base.lock);
    if (mark.slots == 0)
        __res_map_clear(file);
    file->mark = mark;
    pthread_mutex_unlock(&file->base.lock);
    return 0;
}

/* The journal is written in order, so this makes earlier removals of names and marks durable too.
 */
static int
sync_removals(const struct resilience *res)
{
    int rc = sw_check(futimens(res->maps_fd, NULL));

    return rc < 0 ? rc : sw_check(fsync(res->maps_fd));
}

int
res_reserve_slot(struct res_file *file, uint64_t chunk)
{
    struct sw_mark mark = mark_of(file);
    uint64_t slots =
        sw_min(sw_round_up(chunk + 1 + chunk / 4, SLOTS_PER_PAGE), SW_MAX_CODED_CHUNKS);

    if (file->error < 0 || chunk < mark.slots)
        return file->error;
    SW_AUTO_FD fd = open_map(file, mark.slots == 0 ? O_CREAT | O_TRUNC : 0);
    int rc = fd < 0 ? fd : 0;

    for (; rc == 0 && mark.slots < slots; mark.slots++)
        rc = sw_slot_write(fd, file->base.gfid, mark.slots, (struct sw_slot){0});
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    rc = rc < 0 ? rc : sw_check(fsync(file->res->maps_fd));
    return rc < 0 ? rc : set_mark(file, mark);
}

int
res_rebuild_mark(struct res_file *file, uint64_t size)
{
    struct stat status;

    pthread_mutex_lock(&file->saving);
    int rc = file->error;
    if (rc == -EBADMSG) {
        SW_AUTO_FD fd = open_map(file, O_CREAT);
        rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
        uint64_t slots = rc < 0 ? 0
                                : sw_max((uint64_t)status.st_size / sizeof(struct sw_slot),
                                         size / SW_CODING_CHUNK_BYTES + 1);

        rc = rc < 0 ? rc
                    : set_mark(file, (struct sw_mark){.slots = sw_min(slots, SW_MAX_CODED_CHUNKS),
                                                      .coded_bytes = size});
        pthread_mutex_lock(&file->base.lock);
        file->error = rc < 0 ? file->error : 0;
        pthread_mutex_unlock(&file->base.lock);
    }
    pthread_mutex_unlock(&file->saving);
    return rc;
}

/* For a map that no mark refers to. */
static int
remove_map(struct res_file *file)
{
    struct stat status;
    SW_AUTO_FD fd = open_map(file, 0);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    rc = rc < 0 ? rc : sync_removals(file->res);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    for (uint64_t chunk = 0; chunk < (uint64_t)status.st_size / sizeof(struct sw_slot); chunk++) {
        struct sw_slot slot;

        if (sw_slot_read(fd, file->base.gfid, chunk, &slot) == 0)
            res_janitor_drop(file, chunk, &slot.stripe);
    }
    return sw_check(unlinkat(file->res->maps_fd, sw_gfid_text(file->base.gfid).text, 0));
}

static int
discard(struct res_file *file)
{
    struct res_orphan *orphans = res_map_abandon(file);
    int rc = set_mark(file, (struct sw_mark){0});

    res_event(file->res, SW_EVENT_FILE, file->base.gfid, 0);
    rc = rc < 0 ? rc : remove_map(file);
    res_orphans_free(file, orphans, rc == 0);
    return rc;
}

/* A slot that cannot be read counts as full. */
static uint64_t
count_coded_bytes(const struct res_file *file, int map_fd, uint64_t slots)
{
    uint64_t bytes = 0;

    for (uint64_t chunk = 0; chunk < slots; chunk++) {
        struct sw_slot slot;

        bytes += sw_slot_read(map_fd, file->base.gfid, chunk, &slot) < 0 ? SW_CODING_CHUNK_BYTES
                                                                         : slot.stripe.length;
    }
    return bytes;
}

static struct change *
take_changes(struct res_file *file, size_t *count, struct res_orphan **orphans)
{
    pthread_mutex_lock(&file->base.lock);
    struct change *changes = calloc(file->unsaved_count + 1, sizeof(*changes));

    *orphans = file->orphans;
    file->orphans = NULL;
    *count = 0;
    for (uint64_t chunk = 0; changes && *count < file->unsaved_count; chunk++) {
        if (file->unsaved[chunk])
            changes[(*count)++] = (struct change){chunk, *file->unsaved[chunk]};
    }
    pthread_mutex_unlock(&file->base.lock);
    return changes;
}

static int
write_changes(struct res_file *file, int map_fd, struct change *changes, size_t count,
              struct sw_mark *mark)
{
    int rc = 0;

    for (struct change *change = changes; rc == 0 && change < changes + count; change++) {
        struct sw_slot old;

        (void)sw_slot_read(map_fd, file->base.gfid, change->chunk, &old);
        if (old.stripe.id != change->slot.stripe.id)
            change->replaced = old.stripe;
        mark->coded_bytes =
            sw_sub_sat(mark->coded_bytes + change->slot.stripe.length, old.stripe.length);
        rc = sw_slot_write(map_fd, file->base.gfid, change->chunk, change->slot);
    }
    return rc < 0 ? rc : sw_check(fdatasync(map_fd));
}

static void
retire(struct res_file *file, const struct change *change)
{
    pthread_mutex_lock(&file->base.lock);
    if (change->chunk < file->unsaved_room && file->unsaved[change->chunk] &&
        memcmp(file->unsaved[change->chunk], &change->slot, sizeof(change->slot)) == 0)
        __res_map_forget(file, change->chunk);
    pthread_mutex_unlock(&file->base.lock);
    res_janitor_drop(file, change->chunk, &change->replaced);
    res_event(file->res, SW_EVENT_CHUNK, file->base.gfid, change->chunk);
}

static int
apply(struct res_file *file, fd_t *fd, struct change *changes, size_t count, bool recount)
{
    struct sw_mark mark = mark_of(file);
    uint64_t coded_before = mark.coded_bytes;
    /* In a map that had gone, the slots that are not written here still read as damaged. */
    SW_AUTO_FD map_fd = open_map(file, O_CREAT);
    int rc = map_fd < 0 ? map_fd : 0;

    if (rc == 0 && count > 0) {
        rc = fd ? syncop_fsync(FIRST_CHILD(file->res->xlator), fd, 0, NULL, NULL, NULL, NULL)
                : -ENOTCONN;
        rc = rc < 0 ? rc : write_changes(file, map_fd, changes, count, &mark);
    }
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < count; i++)
        retire(file, &changes[i]);
    if (recount || mark.coded_bytes == 0)
        mark.coded_bytes = count_coded_bytes(file, map_fd, mark.slots);
    if (mark.coded_bytes == 0)
        return discard(file);
    return mark.coded_bytes == coded_before ? 0 : set_mark(file, mark);
}

static int
save(struct res_file *file, fd_t *fd, bool recount)
{
    struct res_orphan *orphans;
    size_t count;

    pthread_mutex_lock(&file->saving);
    struct change *changes = take_changes(file, &count, &orphans);
    int rc = changes ? file->error : -ENOMEM;

    if (rc == 0 && recount && mark_of(file).slots == 0)
        rc = remove_map(file);
    else if (rc == 0 && (recount || count > 0))
        rc = apply(file, fd, changes, count, recount);
    pthread_mutex_unlock(&file->saving);
    res_orphans_free(file, orphans, rc == 0);
    free(changes);
    return rc;
}

int
res_save(struct res_file *file, fd_t *fd)
{
    return save(file, fd, false);
}

int
res_save_and_count(struct res_file *file, fd_t *fd)
{
    return save(file, fd, true);
}

int
res_trim(struct res_file *file, fd_t *fd, uint64_t size)
{
    int rc = 0;

    if (size == 0 && res_map_extent(file) > 0) {
        pthread_mutex_lock(&file->saving);
        rc = discard(file);
        pthread_mutex_unlock(&file->saving);
    } else {
        rc = res_map_localize(file, size, UINT64_MAX);
        rc = rc < 0 ? rc : res_save(file, fd);
    }
    pthread_mutex_lock(&file->base.lock);
    file->trimmed = rc == 0;
    pthread_mutex_unlock(&file->base.lock);
    return rc;
}

bool
res_disk_has(struct res_file *file, uint64_t chunk, uint64_t stripe_id)
{
    struct sw_mark mark = mark_of(file);
    struct sw_slot slot;

    return sw_slot_load(file->res->brick, file->base.gfid, &mark, chunk, &slot) == 0 &&
           slot.stripe.id == stripe_id;
}

bool
res_disk_may_use(struct res_file *file, uint64_t chunk, uint64_t stripe_id)
{
    struct sw_slot slot;

    if (chunk >= res_map_extent(file))
        return sync_removals(file->res) < 0;
    SW_AUTO_FD fd = open_map(file, 0);
    return file->error < 0 || fd < 0 || sw_slot_read(fd, file->base.gfid, chunk, &slot) < 0 ||
           slot.stripe.id == stripe_id || fdatasync(fd) < 0;
}
