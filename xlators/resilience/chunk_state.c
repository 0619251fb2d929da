#include "xlators/resilience/chunk_state.h"

#include "xlators/offload/file_lock.h"
#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/map_store.h"
#include "xlators/resilience/read.h"

#define MAX_CLAIMS 64
#define PIECE_BYTES (512 * SW_KIB) /* Gluster keeps such buffers, and must clear larger ones */

/*
 * The ids of stripes that are being made. A holder that finds a shard of one asks whether it is
 * used; the answer is no, and to keep that true the claim ends there.
 */
struct res_claims {
    pthread_mutex_t lock;
    unsigned next;
    uint64_t ids[MAX_CLAIMS];
};

struct res_claims *
res_claims_create(void)
{
    struct res_claims *claims = calloc(1, sizeof(*claims));

    if (claims)
        pthread_mutex_init(&claims->lock, NULL);
    return claims;
}

static bool
end_claim(struct res_claims *claims, uint64_t id)
{
    bool found = false;

    pthread_mutex_lock(&claims->lock);
    for (size_t i = 0; i < MAX_CLAIMS; i++) {
        if (claims->ids[i] == id) {
            claims->ids[i] = 0;
            found = true;
        }
    }
    pthread_mutex_unlock(&claims->lock);
    return found;
}

enum sw_state
res_tier_state(const struct res_file *file)
{
    struct sw_record record;

    return sw_record_read(sw_brick_handle(file->res->brick, file->base.gfid).path, &record) == 0
               ? record.state
               : SW_STATE_COUNT;
}

int
res_describe(struct res_file *file, fd_t *fd, struct sw_message *message)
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
res_claim(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    struct res_claims *claims = file->res->claims;
    uint64_t id = message->slot.stripe.id;
    int rc = res_describe(file, fd, message);

    if (rc < 0 || !sw_is_resident(res_tier_state(file)))
        return rc < 0 ? rc : -EREMOTE;
    pthread_mutex_lock(&claims->lock);
    claims->ids[claims->next++ % MAX_CLAIMS] = id;
    pthread_mutex_unlock(&claims->lock);
    return 0;
}

static int
hash_piece(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length, uint64_t *hash)
{
    struct iovec bytes;
    struct iatt status;
    struct iobref *iobref = iobref_new();
    if (!iobref)
        return -ENOMEM;

    int rc = res_view_read(file, fd, offset, length, iobref, &bytes, &status);
    if (rc == 0)
        *hash = sw_content_hash(*hash, bytes.iov_base, bytes.iov_len);
    iobref_unref(iobref);
    return rc == 0 && bytes.iov_len != length ? -ECANCELED : rc;
}

static int
compare(struct res_file *file, fd_t *fd, uint64_t chunk, const struct sw_stripe *stripe)
{
    struct sw_slot slot;
    uint64_t hash = 0;
    int rc = res_map_slot(file, chunk, &slot);

    if (rc < 0 || (sw_slot_is_pure(&slot, stripe->length) && slot.stripe.hash == stripe->hash))
        return rc;
    for (uint64_t done = 0; rc == 0 && done < stripe->length; done += PIECE_BYTES)
        rc = hash_piece(file, fd, sw_chunk_start(chunk) + done,
                        sw_min(PIECE_BYTES, stripe->length - done), &hash);
    return rc == 0 && hash != stripe->hash ? -ECANCELED : rc;
}

/* With the gate. `decoding` is read after the map exists, so that whoever counts maps misses none.
 */
static int
install(struct res_file *file, fd_t *fd, const struct res_watch *watch,
        const struct sw_stripe *stripe)
{
    struct iatt status;
    int rc = res_view_stat(file, fd, &status);

    if (rc < 0 || watch->disturbed ||
        sw_chunk_length(status.ia_size, watch->chunk) != stripe->length)
        return rc < 0 ? rc : -ECANCELED;
    pthread_mutex_lock(&file->saving);
    rc = res_reserve_slot(file, watch->chunk);
    /* Whoever evicts the file after this look finds the map, and tidies it. */
    if (rc == 0 && !sw_is_resident(res_tier_state(file)))
        rc = -EREMOTE;
    if (rc == 0 && (file->res->decoding || !end_claim(file->res->claims, stripe->id)))
        rc = -ECANCELED;
    if (rc == 0) {
        pthread_mutex_lock(&file->base.lock);
        rc = __res_map_set(file, watch->chunk, &(struct sw_slot){.stripe = *stripe});
        pthread_mutex_unlock(&file->base.lock);
    }
    pthread_mutex_unlock(&file->saving);
    return rc;
}

/* Clients' I/O waits only for the last step, which touches no device. */
int
res_commit(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    const struct sw_stripe *stripe = &message->slot.stripe;
    struct res_watch watch;

    if (!sw_stripe_is_valid(stripe))
        return -EINVAL;
    res_watch_begin(file, &watch, message->chunk);
    int rc = compare(file, fd, message->chunk, stripe);
    if (rc == 0) {
        pthread_mutex_lock(&file->saving);
        rc = res_reserve_slot(file, message->chunk);
        pthread_mutex_unlock(&file->saving);
    }
    rc = rc < 0 ? rc : sw_file_lock(&file->base);
    if (rc == 0) {
        rc = install(file, fd, &watch, stripe);
        sw_file_unlock(&file->base);
    }
    res_watch_end(file, &watch);
    if (rc == 0)
        res_janitor_remind(file);
    else
        (void)end_claim(file->res->claims, stripe->id);
    if (rc < 0 && !sw_is_resident(res_tier_state(file)))
        (void)res_tidy(file, fd, message);
    return rc;
}

int
res_move_blocks(struct res_file *file, fd_t *fd, uint64_t chunk, res_block_step *step,
                void *context)
{
    struct sw_handle handle = sw_brick_handle(file->res->brick, file->base.gfid);
    struct stat status;
    int rc = sw_file_lock(&file->base);
    if (rc < 0)
        return rc;

    rc = sw_check(lstat(handle.path, &status));
    if (rc == 0) {
        rc = step(file, fd, chunk, (uint64_t)status.st_size, context);
        (void)utimensat(AT_FDCWD, handle.path, (struct timespec[]){status.st_atim, status.st_mtim},
                        AT_SYMLINK_NOFOLLOW);
    }
    sw_file_unlock(&file->base);
    res_event(file->res, SW_EVENT_CHUNK, file->base.gfid, chunk);
    return rc;
}

static int
punch(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *unused)
{
    struct sw_slot slot;
    dict_t *xdata = dict_new();
    if (!xdata)
        return -ENOMEM;

    /* Its stripe may be newer than the one that has just been saved. */
    pthread_mutex_lock(&file->saving);
    int rc = res_map_slot(file, chunk, &slot);
    if (rc == 0 && slot.stripe.id != 0 && !res_disk_has(file, chunk, slot.stripe.id))
        rc = -ECANCELED;
    pthread_mutex_unlock(&file->saving);

    if (rc == 0 && (dict_set_int8(xdata, SW_VACATE_KEY, 1) != 0 ||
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

int
res_vacate(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    int rc = res_save(file, fd);

    return rc < 0 ? rc : res_move_blocks(file, fd, message->chunk, punch, NULL);
}

static int
bring_back(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size, void *unused)
{
    return res_view_fill(file, fd, sw_chunk_start(chunk), sw_chunk_start(chunk + 1), size);
}

int
res_thaw(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    if (res_tier_state(file) == SW_STUB)
        return res_tidy(file, fd, message);
    return res_move_blocks(file, fd, message->chunk, bring_back, NULL);
}

int
res_uses(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    uint64_t id = message->slot.stripe.id;
    struct sw_slot slot;

    pthread_mutex_lock(&file->saving);
    (void)end_claim(file->res->claims, id);
    message->flag = res_map_slot(file, message->chunk, &slot) < 0 || slot.stripe.id == id ||
                    res_disk_may_use(file, message->chunk, id);
    pthread_mutex_unlock(&file->saving);
    return 0;
}

/* A stub's copy on the PFS has all its bytes, and nothing can write to it while we have the gate.
 */
int
res_tidy(struct res_file *file, fd_t *fd, struct sw_message *message)
{
    res_event(file->res, SW_EVENT_FILE, file->base.gfid, 0);
    if (res_map_extent(file) == 0 || res_tier_state(file) != SW_STUB)
        return res_save_and_count(file, fd);

    int rc = sw_file_lock(&file->base);
    if (rc == 0) {
        rc = res_tier_state(file) == SW_STUB ? res_trim(file, fd, 0) : 0;
        sw_file_unlock(&file->base);
    }
    return rc;
}
