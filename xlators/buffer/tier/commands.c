/* Carries out spillwayd's requests: see lib/buffer/tier_protocol.h. */
#include "lib/buffer/pfs/fingerprint.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/commit.h"
#include "xlators/buffer/tier/direct.h"
#include "xlators/buffer/tier/import/revalidate.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/pending.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/stripe/pause.h"
#include "xlators/buffer/tier/timeouts.h"
#include "xlators/common/queries.h"

/* A mover's hold on one file, or an empty slot for one. */
struct claim {
    struct tier *tier;
    struct tier_file *file;
    struct tier_clone *clone;    /* claimed instead of a file */
    struct sw_file_info claimed; /* the file, when it was claimed */
};

/* From spillwayd or a mover. */
struct tier_connection {
    struct tier *tier;
    bool polls;
    struct claim claims[SW_MAX_CLAIMS];
};

/* Takes the file lock, and says for statedumps what the calls behind it are waiting for. */
static int
lock_file(struct tier_file *file, const char *purpose)
{
    int rc = file ? sw_file_lock(&file->base) : -ENOMEM;

    if (rc == 0)
        file->base.locked_for = purpose;
    return rc;
}

static void
unclaim(struct claim *claim, int error)
{
    struct tier_file *file = claim->file;

    if (claim->clone)
        tier_clones_unclaim(claim->tier, claim->clone, error);
    claim->clone = NULL;
    if (!file)
        return;
    pthread_mutex_lock(&file->base.lock);
    file->claimed = false;
    file->claimed_id = 0;
    file->revision.is_claimed_with_clones = false;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    claim->file = NULL;
}

static void
end_connection(void *argument)
{
    struct tier_connection *connection = argument;

    for (size_t slot = 0; slot < SW_MAX_CLAIMS; slot++)
        unclaim(&connection->claims[slot], -ECHILD);
    if (!connection->tier)
        return;
    tier_clones_unwatch_points(connection->tier, connection);
    /* spillwayd may be restarting: held writes wait for it until hold-time. */
    if (connection->polls) {
        tier_space_advise(connection->tier, true, 0);
        sw_queries_close(connection->tier->queries);
        connection->tier->capped_count = 0;
        connection->tier->read_cache.floor_bytes = UINT64_MAX;
    }
}

/* Whether a mover can copy the file's last revision while bytes are appended to it. */
static bool
may_grow(const struct sw_record *record)
{
    return record->state == SW_DIRTY || sw_has_overlay(record);
}

/*
 * A striped file reaches the PFS only as it is now. So it never does in the middle of a first write
 * or a rewrite, and a revision that has only been appended to takes the new bytes along.
 */
static enum sw_completion
completion_of(const struct sw_file_info *info, enum sw_completion requested)
{
    if (!sw_has_stripes(&info->layout))
        return requested;
    if (info->revision.complete_ns != 0)
        return SW_COMPLETE_ALWAYS;
    return requested == SW_COMPLETE_ALWAYS ? SW_COMPLETE_IF_SYNCED : requested;
}

static int
claim_file(struct claim *claim, const struct sw_request *request, struct sw_file_info *info)
{
    unclaim(claim, 0);
    tier_file_describe(claim->tier, request->gfid, info);
    if (info->kind != SW_KIND_FILE || info->error < 0)
        return info->kind == SW_KIND_FILE ? info->error : 0;

    struct tier_file *file = sw_file_get(claim->tier->table, request->gfid);
    int rc = file && tier_leases_has_orphan(file) ? -EBUSY : lock_file(file, "claim");
    if (rc < 0) {
        sw_file_put(file);
        return rc;
    }
    tier_file_describe(claim->tier, request->gfid, info);
    tier_revision_complete(file, completion_of(info, request->flag));
    pthread_mutex_lock(&file->base.lock);
    if (file->claimed) {
        rc = -EBUSY;
    } else {
        file->claimed = true;
        file->claimed_id = request->copy_id;
        file->claimed_serial = file->revision.serial;
        file->revision.next_ns = 0;
        file->revision.is_claimed_with_clones = request->may_clone;
        file->copy_failed = false;
        info->revision = file->revision.info;
        if (may_grow(&info->record) && info->revision.changing_ns != 0)
            info->size = file->revision.size;
        if (request->may_pause && sw_has_stripes(&info->layout) && info->has_writers &&
            info->revision.complete_ns != 0)
            __tier_pause_begin(file);
        claim->claimed = *info;
        claim->file = file;
    }
    pthread_mutex_unlock(&file->base.lock);
    sw_file_unlock(&file->base);
    if (rc < 0)
        sw_file_put(file);
    return rc;
}

enum claim_state {
    CLAIM_UNCHANGED,
    CLAIM_GROWN, /* the file has only been appended to since the claimed revision */
    CLAIM_VOID,
};

static enum claim_state
state_of_claim(const struct claim *claim)
{
    const struct sw_file_info *claimed = &claim->claimed;
    struct tier_file *file = claim->file;

    pthread_mutex_lock(&file->base.lock);
    bool unchanged = file->generation == claimed->generation;
    bool was_changing = claimed->revision.changing_ns != 0;
    bool is_whole =
        !sw_has_stripes(&claimed->layout) && !claimed->is_stripe && may_grow(&claimed->record) &&
        may_grow(&file->record) && claimed->record.spill_id == file->record.spill_id &&
        claimed->revision.complete_ns != 0 && file->revision.serial == file->claimed_serial;
    pthread_mutex_unlock(&file->base.lock);
    return unchanged && !(was_changing && may_grow(&claimed->record)) ? CLAIM_UNCHANGED
           : is_whole                                                 ? CLAIM_GROWN
                                                                      : CLAIM_VOID;
}

static int
check_claim(const struct claim *claim)
{
    if (claim->clone)
        return tier_clones_check(claim->tier, claim->clone);
    if (!claim->file)
        return -EINVAL;
    return state_of_claim(claim) == CLAIM_VOID ? -ECANCELED : 0;
}

/* Takes the file lock of the claimed file, provided that the claim still holds. */
static int
lock_claim(const struct claim *claim, const char *purpose)
{
    int rc = claim->file ? check_claim(claim) : -EINVAL;

    rc = rc < 0 ? rc : lock_file(claim->file, purpose);
    if (rc == 0 && (rc = check_claim(claim)) < 0)
        sw_file_unlock(&claim->file->base);
    return rc;
}

static int
change_state(const struct claim *claim, const struct sw_request *request)
{
    struct tier_file *file = claim->file;

    if (claim->clone && request->op == SW_OP_COMMIT)
        return tier_clones_commit(claim->tier, claim->clone, request->copy_id);
    int rc = lock_claim(claim, request->op == SW_OP_EVICT ? "eviction" : "commit");
    if (rc < 0)
        return rc;

    if (state_of_claim(claim) == CLAIM_GROWN)
        rc = request->op == SW_OP_COMMIT
                 ? tier_commit_prefix(file, request->copy_id, claim->claimed.size)
                 : -ECANCELED;
    else if (request->op == SW_OP_COMMIT && request->flag)
        rc = -ECANCELED;
    else if (request->op == SW_OP_COMMIT && tier_striping_has_stripes(file))
        rc = tier_commit_assembly(file, request->copy_id, request->bytes);
    else if (request->op == SW_OP_COMMIT)
        rc = tier_commit_file(file, request->copy_id, request->sum);
    else if (request->op == SW_OP_EVICT)
        rc = tier_cache_evict(file);
    else
        rc = tier_cache_disown(file);
    sw_file_unlock(&file->base);
    if (rc == 0)
        tier_pause_end(file);
    return rc;
}

/* Overwriting the claimed revision cancels only the commit, so that a retry has less to move. */
static int
expose_step(const struct claim *claim, const struct sw_request *request)
{
    struct tier_file *file = claim->file;
    struct sw_record record = tier_file_record(file);

    pthread_mutex_lock(&file->base.lock);
    bool is_whole = file->revision.serial == file->claimed_serial;
    pthread_mutex_unlock(&file->base.lock);
    return is_whole || record.local_bytes > 0 || sw_has_overlay(&record)
               ? tier_commit_expose_step(file)
               : -ECANCELED;
}

/* Another replica's copy can replace a damaged base: the base's checksums verify what is read. */
static int
open_replica_copy(struct tier_file *file, const struct sw_request *request)
{
    struct sw_pfs replica = file->tier->pfs;
    SW_AUTO_FD pfs_fd = sw_pfs_open(&replica);

    replica.brick_id = request->brick_id;
    return pfs_fd < 0
               ? pfs_fd
               : sw_pfs_open_name(
                     pfs_fd, sw_pfs_copy_path(&replica, file->base.gfid, request->copy_id, "").text,
                     O_RDONLY);
}

static int
fill_step(const struct claim *claim, const struct sw_request *request)
{
    struct tier_file *file = claim->file;
    struct sw_record record = tier_file_record(file);
    struct sw_overlay *backing;

    if (!sw_has_overlay(&record))
        return 0;
    int rc = tier_backing_acquire(file, &backing);
    if (rc < 0)
        return rc;

    struct sw_copy source = backing->base;
    rc = tier_direct_fill(file, backing, &source);
    if (rc == -EBADMSG && request->brick_id != 0 && source.checked) {
        SW_AUTO_FD fd = source.data_fd = open_replica_copy(file, request);
        rc = fd < 0 ? rc : tier_direct_fill(file, backing, &source);
    } else if (rc == -EBADMSG && (request->flag || source.stamp) &&
               (source.stamp || sw_fingerprint_was_edited(&file->tier->pfs, file->base.gfid,
                                                          record.copy_id, source.data_fd) > 0)) {
        source.checked = false;
        source.stamp = 0;
        rc = tier_direct_fill(file, backing, &source);
    }
    tier_backing_release(backing);
    return rc < 0 ? rc : 1;
}

/* Takes steps while they return 1. The file lock is released between them, so that I/O goes on. */
static int
work_on_direct_file(const struct claim *claim, const struct sw_request *request,
                    int (*step)(const struct claim *, const struct sw_request *))
{
    int rc = claim->file && sw_pfs_obey_quotas() == 0 ? 1 : -EINVAL;

    while (rc > 0 && (rc = lock_file(claim->file, "demotion")) == 0) {
        struct sw_record record = tier_file_record(claim->file);
        bool is_same = record.state == SW_DIRECT &&
                       sw_backing_id(&record) == sw_backing_id(&claim->claimed.record);

        rc = is_same ? step(claim, request) : -ECANCELED;
        sw_file_unlock(&claim->file->base);
    }
    return rc;
}

static int
reserve_copy(const struct claim *claim, uint64_t copy_id)
{
    if (!claim->file)
        return -EINVAL;
    SW_LOCK_SCOPE(&claim->file->base.lock);
    claim->file->claimed_id = copy_id;
    return 0;
}

static int
answer_request(const struct claim *claim, int error)
{
    if (!claim->file)
        return -EINVAL;
    SW_LOCK_SCOPE(&claim->file->base.lock);
    if (claim->file->striping.wanted_assembly == claim->claimed.wanted_assembly) {
        claim->file->striping.wanted_assembly = 0;
        claim->file->striping.request_error = error;
    }
    return 0;
}

static int
complete_synced(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);

    if (file)
        tier_revision_complete_synced(file);
    sw_file_put(file);
    return 0;
}

/* The file lock is released between steps, so that the file's readers go on. */
static int
recall(const struct claim *claim)
{
    struct tier_recall progress = {0};
    int rc;

    do {
        rc = lock_claim(claim, TIER_WAITS_FOR_RECALL);
        if (rc < 0)
            return rc;
        rc = tier_cache_recall(claim->file, &progress);
        sw_file_unlock(&claim->file->base);
    } while (rc == 0 && tier_file_record(claim->file).state == SW_STUB);
    return rc;
}

/* In doubt a copy counts as used: a leaked copy can be collected later, and a lost one cannot. */
static struct sw_use
use_of(struct tier *tier, struct sw_gfid gfid, uint64_t id)
{
    struct sw_use use = {.for_now = tier_clones_use(tier, gfid, id)};
    struct tier_file *file = id == SW_SYMLINK_COPY_ID ? NULL : sw_file_get(tier->table, gfid);
    struct stat status;

    if (file) {
        pthread_mutex_lock(&file->base.lock);
        bool is_recorded =
            file->error < 0 || id == file->record.copy_id || id == file->record.spill_id;
        use.used = is_recorded && !file->unlinked;
        use.for_now = use.for_now || id == file->claimed_id || id == file->reserved_id ||
                      (is_recorded && file->unlinked && file->opens > 0);
        pthread_mutex_unlock(&file->base.lock);
    } else {
        use.used = id != SW_SYMLINK_COPY_ID ||
                   sw_brick_kind(tier->self.brick, gfid, &status) != SW_KIND_GONE;
    }
    sw_file_put(file);
    use.used = use.used || use.for_now;
    use.journal_end = tier_journal_end(tier);
    return use;
}

static int
locate_directory(struct tier *tier, struct sw_gfid gfid, struct sw_dentry *dentry)
{
    tier_journal_lock_exclusive(tier);
    int rc = sw_brick_directory_dentry(tier->self.brick, gfid, dentry);
    tier_journal_unlock(tier);
    return rc;
}

static int
divert(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);

    if (file) {
        pthread_mutex_lock(&file->base.lock);
        file->diverted = file->writers > 0;
        pthread_mutex_unlock(&file->base.lock);
        tier_space_wake(tier); /* it may have a write that waits for space */
    }
    sw_file_put(file);
    return 0;
}

static int
cap(struct tier *tier, const uint32_t *owners, size_t count)
{
    count = sw_min(count, SW_MAX_CAPPED_OWNERS);
    for (size_t i = 0; i < count; i++)
        tier->capped[i] = owners[i];
    tier->capped_count = (unsigned)count;
    return 0;
}

static void
poll_brick(struct tier *tier, struct sw_poll *poll)
{
    poll->stats =
        (struct sw_brick_stats){.requests = tier->counters.requests,
                                .written_bytes = tier->counters.written_bytes,
                                .direct_bytes = tier->counters.direct_bytes,
                                .read_errors = tier->counters.read_errors,
                                .removed_striped_files = tier->counters.removed_striped_files,
                                .pfs_wait_ns = tier_timeouts_longest_ns(tier),
                                .brick_count = tier->brick_count};
    tier_space_describe(tier, poll);
    poll->stats.cached_bytes = tier->read_cache.bytes;
    poll->stats.cached_files = tier->read_cache.files;
    /* Queries come first, so that every change from before one is in this poll or a later one. */
    poll->query_count = sw_queries_collect(tier->queries, poll->queries);
    poll->stats.journal_end = tier_journal_settle(tier);
    tier_changes_collect(tier, poll);
    tier_clones_collect(tier, poll);
}

/* `extra` bytes follow the request. */
static int
dispatch_request(struct tier_connection *connection, const struct sw_request *request, size_t extra,
                 struct sw_reply *reply)
{
    struct claim *claim = &connection->claims[request->slot];
    struct tier *tier = claim->tier = connection->tier;

    switch ((enum sw_op)request->op) {
    case SW_OP_HELLO:
        reply->hello = tier->self;
        return 0;
    case SW_OP_POLL:
        connection->polls = true;
        tier_space_advise(tier, request->flag, request->bytes);
        tier->read_cache.floor_bytes = request->cache_floor_bytes;
        tier->brick_count = request->brick_count ?: tier->brick_count;
        tier->pfs_bytes_per_stripe = request->striping.bytes_per_stripe;
        tier->pfs_max_stripes = request->striping.most;
        poll_brick(tier, &reply->poll);
        return 0;
    case SW_OP_DESCRIBE:
        tier_file_describe(tier, request->gfid, &reply->file);
        return 0;
    case SW_OP_DENTRY:
        return locate_directory(tier, request->gfid, &reply->dentry);
    case SW_OP_USES:
        reply->use = use_of(tier, request->gfid, request->copy_id);
        return 0;
    case SW_OP_JOURNAL:
        reply->use.journal_end = tier_journal_settle(tier);
        return 0;
    case SW_OP_CLAIM:
        return claim_file(claim, request, &reply->file);
    case SW_OP_CLAIM_CLONE:
        unclaim(claim, 0);
        claim->clone = tier_clones_claim(tier, request, &reply->file);
        return claim->clone ? 0 : -ENOENT;
    case SW_OP_CHECK:
        return check_claim(claim);
    case SW_OP_UNCLAIM:
        for (size_t i = 0; request->slot + i < SW_MAX_CLAIMS; i++)
            unclaim(&connection->claims[request->slot + i], request->error);
        return 0;
    case SW_OP_EXPOSE:
        return work_on_direct_file(claim, request, expose_step);
    case SW_OP_FILL:
        return work_on_direct_file(claim, request, fill_step);
    case SW_OP_COMPLETE:
        return complete_synced(tier, request->gfid);
    case SW_OP_RESERVE:
        return reserve_copy(claim, request->copy_id);
    case SW_OP_ANSWER_REQUEST:
        return answer_request(claim, request->error);
    case SW_OP_POINT:
        return tier_clones_watch_point(tier, connection, request, &reply->point);
    case SW_OP_COMMIT:
    case SW_OP_EVICT:
    case SW_OP_DISOWN:
        return change_state(claim, request);
    case SW_OP_RECALL:
        return recall(claim);
    case SW_OP_REVALIDATE:
        return tier_revalidate_now(tier, request->gfid);
    case SW_OP_PENDING:
        reply->use.used = tier_pending_has(tier->pending, request->gfid);
        return 0;
    case SW_OP_SHOW:
        return tier_journal_ask_replayer(tier, SW_JOURNAL_SHOW, request->gfid, 0);
    case SW_OP_COLLECT:
        return tier_journal_ask_replayer(tier, SW_JOURNAL_GARBAGE, request->gfid, request->copy_id);
    case SW_OP_FREEZE:
        tier->frozen = request->flag;
        return request->flag && tier->offloading > 0 ? -EAGAIN : 0;
    case SW_OP_DIVERT:
        return divert(tier, request->gfid);
    case SW_OP_CAP:
        return cap(tier, (const uint32_t *)(request + 1), extra / sizeof(uint32_t));
    case SW_OP_ANSWER:
        sw_query_answer(tier->queries, request->bytes, (const char *)(request + 1), extra);
        return 0;
    default:
        return -EPROTO;
    }
}

static size_t
answer(xlator_t *this, void *session, const void *message, size_t length, void *buffer)
{
    const struct sw_request *request = message;
    struct sw_reply *reply = buffer;
    bool known = length >= sizeof(*request) && request->version == SW_TIER_PROTOCOL_VERSION &&
                 request->op < SW_OP_COUNT && request->slot < SW_MAX_CLAIMS;
    struct tier_connection *connection = session;

    connection->tier = this->private;
    reply->version = SW_TIER_PROTOCOL_VERSION;
    reply->error =
        known ? dispatch_request(connection, request, length - sizeof(*request), reply) : -EPROTO;
    return sw_reply_size(known ? request->op : SW_OP_HELLO, reply);
}

const struct sw_protocol tier_protocol = {
    .socket = SW_TIER_SOCKET,
    .session_size = sizeof(struct tier_connection),
    .request_size = sizeof(struct sw_request) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_reply),
    .answer = answer,
    .end = end_connection,
};
