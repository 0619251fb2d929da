#include "xlators/resilience/map_store.h"

#include "xlators/resilience/cleanup.h"

#define SLOTS_PER_PAGE (SW_PAGE_BYTES / sizeof(struct sw_slot))

struct change {
    uint64_t chunk;
    struct sw_slot slot;
    struct sw_parity_group replaced;
};

static int
open_map(const struct res_file *file, int flags)
{
    return sw_check(openat(file->res->maps_fd, sw_gfid_text(file->base.gfid).text,
                           O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
}

static struct sw_map_header
header_of(struct res_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->header;
}

/* A file that is open but unlinked keeps its header in memory only. */
static int
set_header(struct res_file *file, struct sw_map_header header)
{
    int rc = sw_map_header_write(file->res->brick, file->base.gfid, header);

    if (rc < 0 && rc != -ENOENT)
        return rc;
    if (header.slots == 0)
        sw_offload_note_resident();
    SW_LOCK_SCOPE(&file->base.lock);
    if (header.slots == 0)
        __res_map_clear(file);
    file->header = header;
    return 0;
}

/* Makes earlier removals of files and headers durable, by a later commit of the disk's journal. */
static int
sync_removals(const struct resilience *res)
{
    int rc = sw_check(futimens(res->maps_fd, NULL));

    return rc < 0 ? rc : sw_check(fsync(res->maps_fd));
}

int
res_map_reserve_slot(struct res_file *file, uint64_t chunk)
{
    struct sw_map_header header = header_of(file);
    uint64_t slots =
        sw_min(sw_round_up(chunk + 1 + chunk / 4, SLOTS_PER_PAGE), SW_MAX_CODED_CHUNKS);

    if (file->error < 0 || chunk < header.slots)
        return file->error;
    SW_AUTO_FD fd = open_map(file, header.slots == 0 ? O_CREAT | O_TRUNC : 0);
    int rc = fd < 0 ? fd : 0;

    for (; rc == 0 && header.slots < slots; header.slots++)
        rc = sw_slot_write(fd, file->base.gfid, header.slots, (struct sw_slot){0});
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    rc = rc < 0 ? rc : sw_check(fsync(file->res->maps_fd));
    return rc < 0 ? rc : set_header(file, header);
}

int
res_map_rebuild_header(struct res_file *file, uint64_t size)
{
    struct stat status;

    pthread_mutex_lock(&file->save_lock);
    int rc = file->error;
    if (rc == -EBADMSG) {
        SW_AUTO_FD fd = open_map(file, O_CREAT);
        rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
        uint64_t slots = rc < 0 ? 0
                                : sw_max((uint64_t)status.st_size / sizeof(struct sw_slot),
                                         size / SW_CODING_CHUNK_BYTES + 1);

        rc = rc < 0 ? rc
                    : set_header(file,
                                 (struct sw_map_header){.slots = sw_min(slots, SW_MAX_CODED_CHUNKS),
                                                        .coded_bytes = size});
        pthread_mutex_lock(&file->base.lock);
        file->error = rc < 0 ? file->error : 0;
        pthread_mutex_unlock(&file->base.lock);
    }
    pthread_mutex_unlock(&file->save_lock);
    return rc;
}

/* Removes a map file that no header refers to, and drops the groups that it names. */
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
            res_cleanup_drop_group(file, chunk, &slot.group);
    }
    return sw_check(unlinkat(file->res->maps_fd, sw_gfid_text(file->base.gfid).text, 0));
}

static int
discard(struct res_file *file)
{
    struct res_orphan *orphans = res_map_take_orphans(file);
    int rc = set_header(file, (struct sw_map_header){0});

    res_file_event(file, SW_EVENT_FILE, 0);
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
                                                                         : slot.group.length;
    }
    return bytes;
}

static struct change *
take_changes(struct res_file *file, size_t *count, struct res_orphan **orphans)
{
    SW_LOCK_SCOPE(&file->base.lock);
    struct change *changes =
        sw_allocate(file->res->xlator, sw_mt_call, (file->unsaved_count + 1) * sizeof(*changes));

    *orphans = file->orphans;
    file->orphans = NULL;
    *count = 0;
    for (uint64_t chunk = 0; changes && *count < file->unsaved_count; chunk++) {
        if (file->unsaved[chunk])
            changes[(*count)++] = (struct change){chunk, *file->unsaved[chunk]};
    }
    return changes;
}

static int
write_changes(struct res_file *file, int map_fd, struct change *changes, size_t count,
              struct sw_map_header *header)
{
    int rc = 0;

    for (struct change *change = changes; rc == 0 && change < changes + count; change++) {
        struct sw_slot old;

        (void)sw_slot_read(map_fd, file->base.gfid, change->chunk, &old);
        if (old.group.id != change->slot.group.id)
            change->replaced = old.group;
        header->coded_bytes =
            sw_sub_sat(header->coded_bytes + change->slot.group.length, old.group.length);
        rc = sw_slot_write(map_fd, file->base.gfid, change->chunk, change->slot);
    }
    return rc < 0 ? rc : sw_check(fdatasync(map_fd));
}

static int
save_changes(struct res_file *file, fd_t *fd, struct change *changes, size_t count, bool recount)
{
    struct sw_map_header header = header_of(file);
    uint64_t coded_before = header.coded_bytes;
    /* If the map file was lost, the slots that are not written here still read as damaged. */
    SW_AUTO_FD map_fd = open_map(file, O_CREAT);
    int rc = map_fd < 0 ? map_fd : 0;

    if (rc == 0 && count > 0) {
        rc = fd ? syncop_fsync(FIRST_CHILD(file->res->xlator), fd, 0, NULL, NULL, NULL, NULL)
                : -ENOTCONN;
        rc = rc < 0 ? rc : write_changes(file, map_fd, changes, count, &header);
    }
    if (rc < 0)
        return rc;
    for (const struct change *change = changes; change < changes + count; change++) {
        res_map_note_saved(file, change->chunk, &change->slot);
        res_cleanup_drop_group(file, change->chunk, &change->replaced);
        res_file_event(file, SW_EVENT_CHUNK, change->chunk);
    }
    if (recount || header.coded_bytes == 0)
        header.coded_bytes = count_coded_bytes(file, map_fd, header.slots);
    if (header.coded_bytes == 0)
        return discard(file);
    return header.coded_bytes == coded_before ? 0 : set_header(file, header);
}

int
res_map_save(struct res_file *file, fd_t *fd, bool recount)
{
    struct res_orphan *orphans;
    size_t count;

    pthread_mutex_lock(&file->save_lock);
    struct change *changes = take_changes(file, &count, &orphans);
    int rc = changes ? file->error : -ENOMEM;

    if (rc == 0 && recount && header_of(file).slots == 0)
        rc = remove_map(file);
    else if (rc == 0 && (recount || count > 0))
        rc = save_changes(file, fd, changes, count, recount);
    pthread_mutex_unlock(&file->save_lock);
    res_orphans_free(file, orphans, rc == 0);
    GF_FREE(changes);
    return rc;
}

int
res_map_remove(struct res_file *file)
{
    SW_LOCK_SCOPE(&file->save_lock);
    return discard(file);
}

bool
res_map_disk_may_use(struct res_file *file, uint64_t chunk, uint64_t group_id)
{
    struct sw_slot slot;

    if (chunk >= res_map_extent(file))
        return sync_removals(file->res) < 0;
    SW_AUTO_FD fd = open_map(file, 0);
    return file->error < 0 || fd < 0 || sw_slot_read(fd, file->base.gfid, chunk, &slot) < 0 ||
           slot.group.id == group_id || fdatasync(fd) < 0;
}
