#include "xlators/tier/commands.h"

#include "xlators/common/questions.h"
#include "xlators/tier/changes.h"
#include "xlators/tier/space.h"
#include "xlators/tier/state.h"

/* One of the daemon's connections. */
struct tier_session {
    struct tier *tier;
    struct tier_file *claim;
    uint64_t generation; /* of the claimed file, when it was claimed */
    bool polls;
};

static void
unclaim(struct tier_session *session)
{
    struct tier_file *file = session->claim;

    if (!file)
        return;
    pthread_mutex_lock(&file->base.lock);
    file->claimed = false;
    file->claimed_id = 0;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    session->claim = NULL;
}

static void
end_session(void *argument)
{
    struct tier_session *session = argument;

    unclaim(session);
    /* The daemon may be restarting: held writes wait their time for it. */
    if (session->polls) {
        tier_space_advise(session->tier, true, 0);
        sw_questions_close(session->tier->questions);
        session->tier->capped_count = 0;
    }
}

static int
claim(struct tier_session *session, const struct sw_request *request, struct sw_file_info *info)
{
    unclaim(session);
    tier_describe(session->tier, request->gfid, info);
    if (info->kind != SW_KIND_FILE || info->error < 0)
        return info->kind == SW_KIND_FILE ? info->error : 0;

    struct tier_file *file = sw_file_get(session->tier->table, request->gfid);
    int rc = file ? sw_gate_lock(&file->base) : -ENOMEM;
    if (rc < 0) {
        sw_file_put(file);
        return rc;
    }
    pthread_mutex_lock(&file->base.lock);
    if (file->claimed) {
        rc = -EBUSY;
    } else {
        file->claimed = true;
        file->claimed_id = request->copy_id;
        session->generation = file->generation;
        session->claim = file;
    }
    pthread_mutex_unlock(&file->base.lock);
    tier_describe(session->tier, request->gfid, info);
    sw_gate_unlock(&file->base);
    if (rc < 0)
        sw_file_put(file);
    return rc;
}

static int
check_claim(const struct tier_session *session)
{
    if (!session->claim)
        return -EINVAL;
    pthread_mutex_lock(&session->claim->base.lock);
    bool unchanged = session->claim->generation == session->generation;
    pthread_mutex_unlock(&session->claim->base.lock);
    return unchanged ? 0 : -ECANCELED;
}

/* Takes the claimed file's gate, provided that the file has not changed. */
static int
lock_claim(const struct tier_session *session)
{
    int rc = check_claim(session);

    rc = rc < 0 ? rc : sw_gate_lock(&session->claim->base);
    if (rc == 0 && (rc = check_claim(session)) < 0)
        sw_gate_unlock(&session->claim->base);
    return rc;
}

static int
change_state(const struct tier_session *session, const struct sw_request *request)
{
    struct tier_file *file = session->claim;
    int rc = lock_claim(session);
    if (rc < 0)
        return rc;

    if (request->op == SW_OP_COMMIT)
        rc = tier_state_commit(file, request->copy_id, request->sum);
    else if (request->op == SW_OP_ADOPT)
        rc = tier_state_adopt(file, request->copy_id, request->bytes);
    else if (request->op == SW_OP_EVICT)
        rc = tier_state_evict(file);
    else
        rc = tier_file_record(file).state == SW_CLEAN ? tier_state_dirty(file) : -EINVAL;
    sw_gate_unlock(&file->base);
    return rc;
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
        sw_gate_unlock(&session->claim->base);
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
show(struct tier *tier, struct sw_gfid gfid)
{
    struct stat status;

    return journal(tier,
                   sw_brick_kind(tier->self.brick, gfid, &status) == SW_KIND_DIRECTORY
                       ? SW_ENTRY_DIRECTORY
                       : SW_ENTRY_FILE,
                   gfid, 0);
}

static int
release(struct tier *tier, struct sw_gfid gfid, bool released)
{
    struct stat status;
    /* Its name on the PFS is about to be its only one, and a purge may have taken that. */
    int kind = released ? show(tier, gfid) : 0;

    kind = kind < 0 ? kind : sw_brick_kind(tier->self.brick, gfid, &status);
    if (kind == SW_KIND_DIRECTORY || kind == SW_KIND_SYMLINK)
        return sw_record_write(sw_brick_handle(tier->self.brick, gfid).path,
                               &(struct sw_record){.released = released});
    if (kind != SW_KIND_FILE)
        return kind < 0 ? kind : 0;

    struct tier_file *file = sw_file_get(tier->table, gfid);
    int rc = file ? sw_gate_lock(&file->base) : -ENOMEM;
    if (rc == 0) {
        rc = file->error < 0 ? file->error : tier_state_release(file, released);
        sw_gate_unlock(&file->base);
    }
    sw_file_put(file);
    return rc;
}

/* In doubt, yes: a leaked copy can be collected later, and a lost one cannot. */
static bool
uses(struct tier *tier, struct sw_gfid gfid, uint64_t id)
{
    struct stat status;

    if (id == SW_SYMLINK_COPY_ID)
        return sw_brick_kind(tier->self.brick, gfid, &status) != SW_KIND_GONE;

    struct tier_file *file = sw_file_get(tier->table, gfid);
    if (!file)
        return true;
    pthread_mutex_lock(&file->base.lock);
    bool used = id == file->claimed_id || id == file->spilling_id;
    if (!file->unlinked || file->opens > 0)
        used = used || file->error < 0 || id == file->record.copy_id || id == file->record.spill_id;
    pthread_mutex_unlock(&file->base.lock);
    sw_file_put(file);
    return used;
}

static int
locate_directory(struct tier *tier, struct sw_gfid gfid, struct sw_place *place)
{
    tier_names_own(tier);
    int rc = sw_brick_directory_place(tier->self.brick, gfid, place);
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
        reply->poll.question_count = sw_questions_collect(tier->questions, reply->poll.questions);
        tier_changes_collect(tier, &reply->poll);
        return 0;
    case SW_OP_DESCRIBE:
        tier_describe(tier, request->gfid, &reply->file);
        return 0;
    case SW_OP_PLACE:
        return locate_directory(tier, request->gfid, &reply->place);
    case SW_OP_USES:
        reply->use.used = uses(tier, request->gfid, request->copy_id);
        reply->use.journal_end = tier_journal_end(tier);
        return 0;
    case SW_OP_CLAIM:
        return claim(session, request, &reply->file);
    case SW_OP_CHECK:
        return check_claim(session);
    case SW_OP_UNCLAIM:
        unclaim(session);
        return 0;
    case SW_OP_COMMIT:
    case SW_OP_ADOPT:
    case SW_OP_EVICT:
    case SW_OP_DISOWN:
        return change_state(session, request);
    case SW_OP_RECALL:
        return recall(session);
    case SW_OP_RELEASE:
        return release(tier, request->gfid, request->flag);
    case SW_OP_SHOW:
        return show(tier, request->gfid);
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
        sw_question_answer(tier->questions, request->bytes, (const char *)(request + 1), extra);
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
    bool known = length >= sizeof(*request) && request->version == SW_CONTROL_VERSION &&
                 request->op < SW_OP_COUNT;

    ((struct tier_session *)session)->tier = this->private;
    reply->version = SW_CONTROL_VERSION;
    reply->error = known ? carry_out(session, request, length - sizeof(*request), reply) : -EPROTO;
    return sw_reply_size(known ? request->op : SW_OP_HELLO, reply);
}

const struct sw_protocol tier_protocol = {
    .socket = SW_CONTROL_SOCKET,
    .session_size = sizeof(struct tier_session),
    .request_size = sizeof(struct sw_request) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_reply),
    .answer = answer,
    .end = end_session,
};
