#include "xlators/resilience/chunk_ops.h"

#include "xlators/offload/file_lock.h"
#include "xlators/resilience/io.h"
#include "xlators/resilience/map_store.h"

#define HASH_BYTES (512 * SW_KIB) /* Gluster keeps such buffers, and must clear larger ones */

enum sw_state
res_file_tier_state(const struct res_file *file)
{
    struct sw_record record;

    return sw_record_read(sw_brick_handle(file->res->brick, file->base.gfid).path, &record) == 0
               ? record.state
               : SW_STATE_COUNT;
}

int
res_op_describe(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    struct stat status;

    if (sw_brick_kind(file->res->brick, file->base.gfid, &status) != SW_KIND_FILE)
        return -ENOENT;
    message->size = (uint64_t)status.st_size;
    message->index =
        message->flag ? (uint8_t)sw_brick_unhealed(file->res->brick, file->base.gfid) : 0;
    return res_map_slot(file, message->chunk, &message->slot);
}

int
res_op_claim(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    uint64_t id = message->slot.group.id;
    int rc = res_op_describe(file, fd, message);

    if (rc < 0 || !sw_is_resident(res_file_tier_state(file)))
        return rc < 0 ? rc : -EREMOTE;
    res_leases_claim(&file->res->leases, id);
    return 0;
}

/* -ECANCELED unless the group has the chunk's present bytes. */
static int
compare(struct res_file *file, fd_t *fd, uint64_t chunk, const struct sw_parity_group *group)
{
    struct sw_slot slot;
    uint64_t hash = 0;
    int rc = res_map_slot(file, chunk, &slot);

    if (rc < 0 || (sw_slot_is_fully_coded(&slot, group->length) && slot.group.hash == group->hash))
        return rc;
    for (uint64_t done = 0; rc == 0 && done < group->length; done += HASH_BYTES) {
        uint64_t length = sw_min(HASH_BYTES, group->length - done);
        RES_AUTO_BUFFER buffer = {0};
        struct iatt status;

        rc = res_io_read(file, fd, sw_chunk_start(chunk) + done, length, &buffer, &status);
        if (rc < 0 || buffer.bytes.iov_len != length)
            return rc < 0 ? rc : -ECANCELED;
        hash = sw_content_hash(hash, buffer.bytes.iov_base, length);
    }
    return rc == 0 && hash != group->hash ? -ECANCELED : rc;
}

/*
 * The last step of a commit, under the exclusive file lock. `decoding` is read after the map has
 * been created, so that `spillway disable` either sees the map or has stopped the commit.
 */
static int
install(struct res_file *file, fd_t *fd, const struct res_watch *watch,
        const struct sw_parity_group *group)
{
    struct iatt status;
    int rc = res_io_stat(file, fd, &status);

    if (rc < 0 || watch->written || sw_chunk_length(status.ia_size, watch->chunk) != group->length)
        return rc < 0 ? rc : -ECANCELED;
    SW_LOCK_SCOPE(&file->save_lock);
    rc = res_map_reserve_slot(file, watch->chunk);
    /* An eviction after this check finds the map, and has it removed. */
    if (rc == 0 && !sw_is_resident(res_file_tier_state(file)))
        rc = -EREMOTE;
    if (rc == 0 && (file->res->decoding || !res_leases_end_claim(&file->res->leases, group->id)))
        rc = -ECANCELED;
    rc = rc < 0 ? rc
                : res_chunk_apply(file, watch->chunk,
                                  (struct res_transition){RES_COMMIT, .group = group});
    return rc;
}

/* Hashing and making space for the slot come first, so that clients' I/O waits for no device. */
int
res_op_commit(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    const struct sw_parity_group *group = &message->slot.group;
    struct res_watch watch;

    if (!sw_parity_group_is_valid(group))
        return -EINVAL;
    res_watch_begin(file, &watch, message->chunk);
    int rc = compare(file, fd, message->chunk, group);
    if (rc == 0) {
        pthread_mutex_lock(&file->save_lock);
        rc = res_map_reserve_slot(file, message->chunk);
        pthread_mutex_unlock(&file->save_lock);
    }
    rc = rc < 0 ? rc : res_file_lock(file, "commit of a parity group");
    if (rc == 0) {
        rc = install(file, fd, &watch, group);
        sw_file_unlock(&file->base);
    }
    res_watch_end(file, &watch);
    if (rc < 0)
        (void)res_leases_end_claim(&file->res->leases, group->id);
    if (rc < 0 && !sw_is_resident(res_file_tier_state(file)))
        (void)res_op_clean_map(file, fd, message);
    return rc;
}

int
res_op_change_blocks(struct res_file *file, fd_t *fd, uint64_t chunk, const char *purpose,
                     res_block_step *step, void *context)
{
    struct sw_handle handle = sw_brick_handle(file->res->brick, file->base.gfid);
    struct stat status;
    int rc = res_file_lock(file, purpose);
    if (rc < 0)
        return rc;

    rc = sw_check(lstat(handle.path, &status));
    if (rc == 0) {
        rc = step(file, fd, chunk, (uint64_t)status.st_size, context);
        (void)utimensat(AT_FDCWD, handle.path, (struct timespec[]){status.st_atim, status.st_mtim},
                        AT_SYMLINK_NOFOLLOW);
    }
    sw_file_unlock(&file->base);
    res_file_event(file, SW_EVENT_CHUNK, chunk);
    return rc;
}

static int
punch(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *unused)
{
    struct sw_slot slot;
    dict_t *xdata = dict_new();
    if (!xdata)
        return -ENOMEM;

    int rc = res_chunk_apply(file, chunk, (struct res_transition){RES_FREE_BLOCKS, .fd = fd});
    rc = rc < 0 ? rc : res_map_slot(file, chunk, &slot);
    if (rc == 0 && (dict_set_int8(xdata, SW_CONTENT_KEPT_KEY, 1) != 0 ||
                    dict_set_int8(xdata, GLUSTERFS_INTERNAL_FOP_KEY, 1) != 0))
        rc = -ENOMEM;
    for (unsigned first = 0, end; rc == 0 && sw_slot_next_run(&slot, &first, &end, SW_CHUNK_PAGES);
         first = end)
        rc = syncop_discard(FIRST_CHILD(file->res->xlator), fd,
                            (off_t)(sw_chunk_start(chunk) + first * SW_PAGE_BYTES),
                            (end - first) * SW_PAGE_BYTES, xdata, NULL);
    dict_unref(xdata);
    return rc;
}

/* Saves before it takes the file lock, so that clients' I/O seldom waits for the sync. */
int
res_op_free_blocks(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    int rc = res_map_save(file, fd, false);

    return rc < 0 ? rc
                  : res_op_change_blocks(file, fd, message->chunk, "freeing blocks", punch, NULL);
}

static int
decode_chunk(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *unused)
{
    return res_io_fill(file, fd, sw_chunk_start(chunk), sw_chunk_start(chunk + 1), size);
}

int
res_op_decode(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    if (res_file_tier_state(file) == SW_STUB)
        return res_op_clean_map(file, fd, message);
    return res_op_change_blocks(file, fd, message->chunk, "decoding", decode_chunk, NULL);
}

int
res_op_is_used(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    uint64_t id = message->slot.group.id;
    struct sw_slot slot;

    SW_LOCK_SCOPE(&file->save_lock);
    (void)res_leases_end_claim(&file->res->leases, id);
    message->flag = res_map_slot(file, message->chunk, &slot) < 0 || slot.group.id == id ||
                    res_map_disk_may_use(file, message->chunk, id);
    return 0;
}

/* A stub needs no map: its copy on the PFS has all its bytes. */
int
res_op_clean_map(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    res_file_event(file, SW_EVENT_FILE, 0);
    if (res_map_extent(file) == 0 || res_file_tier_state(file) != SW_STUB)
        return res_map_save(file, fd, true);

    int rc = res_file_lock(file, "removing the chunk map");
    if (rc == 0) {
        rc = res_file_tier_state(file) == SW_STUB ? res_chunk_trim(file, fd, 0) : 0;
        sw_file_unlock(&file->base);
    }
    return rc;
}
