#include "xlators/buffer/tier/commands.h"

#include "lib/buffer/pfs/fingerprint.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/state.h"
#include "xlators/common/queries.h"

/* One of the daemon's connections. */
struct tier_session {
    struct tier *tier;
    struct tier_file *claim;
    struct tier_snapshot *snapshot; /* claimed instead of a file */
    struct sw_file_info claimed;    /* the file, when it was claimed */
    bool polls;
};

static void
unclaim(struct tier_session *session, int error)
{
    struct tier_file *file = session->claim;

    if (session->snapshot)
        tier_snapshot_unclaim(session->tier, session->snapshot, error);
    session->snapshot = NULL;
    if (!file)
        return;
    pthread_mutex_lock(&file->base.lock);
    file->claimed = false;
    file->claimed_id = 0;
    file->revision.is_claimed_with_snapshots = false;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    session->claim = NULL;
}

static void
end_session(void *argument)
{
    struct tier_session *session = argument;

    if (!session->tier)
        return;
    unclaim(session, -ECHILD);
    tier_snapshots_unwatch_all(session->tier, session);
    /* The daemon may be restarting: held writes wait their time for it. */
    if (session->polls) {
        tier_space_advise(session->tier, true, 0);
        sw_queries_close(session->tier->queries);
        session->tier->capped_count = 0;
    }
}

/* Whether a worker can copy the file's last revision while bytes are appended to it. */
static bool
may_grow(const struct sw_record *record)
{
    return record->state == SW_DIRTY || sw_has_overlay(record);
}

static int
claim(struct tier_session *session, const struct sw_request *request, struct sw_file_info *info)
{
    unclaim(session, 0);
    tier_describe(session->tier, request->gfid, info);
    if (info->kind != SW_KIND_FILE || info->error < 0)
        return info->kind == SW_KIND_FILE ? info->error : 0;

    struct tier_file *file = sw_file_get(session->tier->table, request->gfid);
    int rc = file ? sw_file_lock(&file->base) : -ENOMEM;
    if (rc < 0) {
        sw_file_put(file);
        return rc;
    }
    tier_describe(session->tier, request->gfid, info);
    tier_revision_complete(file, request->flag);
    pthread_mutex_lock(&file->base.lock);
    if (file->claimed) {
        rc = -EBUSY;
    } else {
        file->claimed = true;
        file->claimed_id = request->copy_id;
        file->claimed_serial = file->revision.serial;
        file->revision.next_ns = 0;
        file->revision.is_claimed_with_snapshots = request->snapshots;
        file->copy_failed = false;
        info->revision = file->revision.info;
        if (may_grow(&info->record) && info->revision.changing_ns != 0)
            info->size = file->revision.size;
        session->claimed = *info;
        session->claim = file;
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
state_of_claim(const struct tier_session *session)
{
    const struct sw_file_info *claimed = &session->claimed;
    struct tier_file *file = session->claim;

    pthread_mutex_lock(&file->base.lock);
    bool unchanged = file->generation == claimed->generation;
    bool was_changing = claimed->revision.changing_ns != 0;
    bool is_whole = may_grow(&claimed->record) && may_grow(&file->record) &&
                    claimed->record.spill_id == file->record.spill_id &&
                    claimed->revision.complete_ns != 0 &&
                    file->revision.serial == file->claimed_serial;
    pthread_mutex_unlock(&file->base.lock);
    return unchanged && !(was_changing && may_grow(&claimed->record)) ? CLAIM_UNCHANGED
           : is_whole                                                 ? CLAIM_GROWN
                                                                      : CLAIM_VOID;
}

static int
check_claim(const struct tier_session *session)
{
    if (session->snapshot)
        return tier_snapshot_check(session->tier, session->snapshot);
    if (!session->claim)
        return -EINVAL;
    return state_of_claim(session) == CLAIM_VOID ? -ECANCELED : 0;
}

/* Takes the claimed file's gate, provided that the claim holds. */
static int
lock_claim(const struct tier_session *session)
{
    int rc = session->claim ? check_claim(session) : -EINVAL;

    rc = rc < 0 ? rc : sw_file_lock(&session->claim->base);
    if (rc == 0 && (rc = check_claim(session)) < 0)
        sw_file_unlock(&session->claim->base);
    return rc;
}

static int
change_state(const struct tier_session *session, const struct sw_request *request)
{
    struct tier_file *file = session->claim;

    if (session->snapshot && request->op == SW_OP_COMMIT)
        return tier_snapshot_commit(session->tier, session->snapshot, request->copy_id);
    int rc = lock_claim(session);
    if (rc < 0)
        return rc;

    if (state_of_claim(session) == CLAIM_GROWN)
        rc = request->op == SW_OP_COMMIT
                 ? tier_state_commit_prefix(file, request->copy_id, session->claimed.size)
                 : -ECANCELED;
    else if (request->op == SW_OP_COMMIT)
        rc = tier_state_commit(file, request->copy_id, request->sum);
    else if (request->op == SW_OP_FOLLOW)
        rc = tier_state_follow(file, request->copy_id, request->bytes);
    else if (request->op == SW_OP_ADOPT)
        rc = tier_state_adopt(file, request->copy_id, request->bytes);
    else if (request->op == SW_OP_EVICT)
        rc = tier_state_evict(file);
    else
        rc = tier_file_record(file).state == SW_CLEAN ? tier_state_disown(file) : -EINVAL;
    sw_file_unlock(&file->base);
    return rc;
}

/* The file's own bytes keep moving while it is overwritten, so that a later attempt is short. */
static int
expose_step(const struct tier_session *session, const struct sw_request *request)
{
    struct tier_file *file = session->claim;
    struct sw_record record = tier_file_record(file);

    pthread_mutex_lock(&file->base.lock);
    bool is_whole = file->revision.serial == file->claimed_serial;
    pthread_mutex_unlock(&file->base.lock);
    return is_whole || record.local_bytes > 0 || sw_has_overlay(&record)
               ? tier_state_expose_step(file)
               : -ECANCELED;
}

/* The base's checksums tell whether another replica's copy has the same bytes. */
static int
open_stand_in(struct tier_file *file, const struct sw_request *request)
{
    struct sw_pfs replica = file->tier->pfs;
    SW_AUTO_FD home_fd = sw_pfs_open(&replica);

    replica.brick_id = request->brick_id;
    return home_fd < 0 ? home_fd
                       : sw_check(openat(
                             home_fd,
                             sw_pfs_copy_path(&replica, file->base.gfid, request->copy_id, "").text,
                             O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
}

static int
fill_step(const struct tier_session *session, const struct sw_request *request)
{
    struct tier_file *file = session->claim;
    struct sw_record record = tier_file_record(file);
    struct sw_overlay *backing;

    if (!sw_has_overlay(&record))
        return 0;
    int rc = tier_backing_acquire(file, &backing);
    if (rc < 0)
        return rc;

    struct sw_copy source = backing->base;
    rc = tier_state_fill(file, backing, &source);
    if (rc == -EBADMSG && request->brick_id != 0) {
        SW_AUTO_FD fd = source.data_fd = open_stand_in(file, request);
        rc = fd < 0 ? rc : tier_state_fill(file, backing, &source);
    } else if (rc == -EBADMSG && request->flag &&
               sw_copy_was_edited(&file->tier->pfs, file->base.gfid, record.copy_id,
                                  source.data_fd) > 0) {
        source.checked = false;
        rc = tier_state_fill(file, backing, &source);
    }
    tier_backing_release(backing);
    return rc < 0 ? rc : 1;
}

/* Takes steps while they return 1. The gate opens between them, so that the file's users go on. */
static int
work_on_direct_file(const struct tier_session *session, const struct sw_request *request,
                    int (*step)(const struct tier_session *, const struct sw_request *))
{
    int rc = session->claim && sw_pfs_obey_quotas() == 0 ? 1 : -EINVAL;

    while (rc > 0 && (rc = sw_file_lock(&session->claim->base)) == 0) {
        struct sw_record record = tier_file_record(session->claim);
        bool is_same = record.state == SW_DIRECT &&
                       sw_backing_id(&record) == sw_backing_id(&session->claimed.record);

        rc = is_same ? step(session, request) : -ECANCELED;
        sw_file_unlock(&session->claim->base);
    }
    return rc;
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

/* The gate opens between steps, so that the file's readers go on. */
static int
recall(const struct tier_session *session)
{
    uint64_t offset = 0;
    int rc;

    do {
        rc = lock_claim(session);
        if (rc < 0)
            return rc;
        rc = tier_state_recall(session->claim, &offset);
        sw_file_unlock(&session->claim->base);
    } while (rc == 0 && tier_file_record(session->claim).state == SW_STUB);
    return rc;
}

static int
journal(struct tier *tier, enum sw_entry_kind kind, struct sw_gfid gfid, uint64_t copy_id)
{
    tier_names_share(tier);
    int rc = tier_journal(tier, &(struct sw_entry){.kind = kind, .gfid = gfid, .copy_id = copy_id});
    tier_names_unlock(tier);
    return rc;
}

static int
release(struct tier *tier, struct sw_gfid gfid, bool released)
{
    struct stat status;
    /* Its name on the PFS is about to be its only one, and a purge may have taken that. */
    int kind = released ? journal(tier, SW_ENTRY_SHOW, gfid, 0) : 0;

    kind = kind < 0 ? kind : sw_brick_kind(tier->self.brick, gfid, &status);
    if (kind == SW_KIND_DIRECTORY || kind == SW_KIND_SYMLINK)
        return sw_record_write(sw_brick_handle(tier->self.brick, gfid).path,
                               &(struct sw_record){.released = released});
    if (kind != SW_KIND_FILE)
        return kind < 0 ? kind : 0;

    struct tier_file *file = sw_file_get(tier->table, gfid);
    int rc = file ? sw_file_lock(&file->base) : -ENOMEM;
    if (rc == 0) {
        rc = file->error < 0 ? file->error : tier_state_release(file, released);
        sw_file_unlock(&file->base);
    }
    sw_file_put(file);
    return rc;
}

/* In doubt, yes: a leaked copy can be collected later, and a lost one cannot. */
static struct sw_use
use_of(struct tier *tier, struct sw_gfid gfid, uint64_t id)
{
    struct sw_use use = {.for_now = tier_snapshots_use(tier, gfid, id)};
    struct tier_file *file = id == SW_SYMLINK_COPY_ID ? NULL : sw_file_get(tier->table, gfid);
    struct stat status;

    if (file) {
        pthread_mutex_lock(&file->base.lock);
        bool is_recorded =
            file->error < 0 || id == file->record.copy_id || id == file->record.spill_id;
        use.used = is_recorded && !file->unlinked;
        use.for_now = use.for_now || id == file->claimed_id || id == file->spilling_id ||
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
locate_directory(struct tier *tier, struct sw_gfid gfid, struct sw_dentry *place)
{
    tier_names_own(tier);
    int rc = sw_brick_directory_dentry(tier->self.brick, gfid, place);
    tier_names_unlock(tier);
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
        tier_space_freed(tier); /* it may have a write that waits for room */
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

/* `extra` bytes follow the request. */
static int
carry_out(struct tier_session *session, const struct sw_request *request, size_t extra,
          struct sw_reply *reply)
{
    struct tier *tier = session->tier;

    switch ((enum sw_op)request->op) {
    case SW_OP_HELLO:
        reply->hello = tier->self;
        return 0;
    case SW_OP_POLL:
        session->polls = true;
        tier_space_advise(tier, request->flag, request->bytes);
        tier_space_stats(tier, &reply->poll.stats);
        reply->poll.query_count = sw_queries_collect(tier->queries, reply->poll.queries);
        tier_changes_collect(tier, &reply->poll);
        tier_snapshots_collect(tier, &reply->poll);
        return 0;
    case SW_OP_DESCRIBE:
        tier_describe(tier, request->gfid, &reply->file);
        return 0;
    case SW_OP_DENTRY:
        return locate_directory(tier, request->gfid, &reply->place);
    case SW_OP_USES:
        reply->use = use_of(tier, request->gfid, request->copy_id);
        return 0;
    case SW_OP_JOURNAL:
        reply->use.journal_end = tier_journal_settle(tier);
        return 0;
    case SW_OP_CLAIM:
        return claim(session, request, &reply->file);
    case SW_OP_CLAIM_SNAPSHOT:
        unclaim(session, 0);
        session->snapshot = tier_snapshot_claim(tier, request, &reply->file);
        return session->snapshot ? 0 : -ENOENT;
    case SW_OP_CHECK:
        return check_claim(session);
    case SW_OP_UNCLAIM:
        unclaim(session, request->error);
        return 0;
    case SW_OP_EXPOSE:
        return work_on_direct_file(session, request, expose_step);
    case SW_OP_FILL:
        return work_on_direct_file(session, request, fill_step);
    case SW_OP_COMPLETE:
        return complete_synced(tier, request->gfid);
    case SW_OP_POINT:
        return tier_snapshots_watch(tier, session, request, &reply->point);
    case SW_OP_COMMIT:
    case SW_OP_FOLLOW:
    case SW_OP_ADOPT:
    case SW_OP_EVICT:
    case SW_OP_DISOWN:
        return change_state(session, request);
    case SW_OP_RECALL:
        return recall(session);
    case SW_OP_RELEASE:
        return release(tier, request->gfid, request->flag);
    case SW_OP_SHOW:
        return journal(tier, SW_ENTRY_SHOW, request->gfid, 0);
    case SW_OP_COLLECT:
        return journal(tier, SW_ENTRY_GARBAGE, request->gfid, request->copy_id);
    case SW_OP_FREEZE:
        tier->frozen = request->flag;
        return request->flag && tier->leaving > 0 ? -EAGAIN : 0;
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
                 request->op < SW_OP_COUNT;

    ((struct tier_session *)session)->tier = this->private;
    reply->version = SW_TIER_PROTOCOL_VERSION;
    reply->error = known ? carry_out(session, request, length - sizeof(*request), reply) : -EPROTO;
    return sw_reply_size(known ? request->op : SW_OP_HELLO, reply);
}

const struct sw_protocol tier_protocol = {
    .socket = SW_TIER_SOCKET,
    .session_size = sizeof(struct tier_session),
    .request_size = sizeof(struct sw_request) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_reply),
    .answer = answer,
    .end = end_session,
};
