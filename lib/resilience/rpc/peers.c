#include "lib/resilience/rpc/peers.h"

#include "lib/common/lock.h"
#include "lib/resilience/rpc/pending_call.h"
#include "lib/resilience/rpc/volfile.h"

#define ROUND_NS SW_SECOND_NS
#define FAST_ROUND_NS (50 * SW_MILLISECOND_NS)
#define READ_DEADLINE_NS (10 * SW_SECOND_NS)
#define WORK_DEADLINE_NS (60 * SW_SECOND_NS) /* for calls that sync, or make further calls */
#define RECHECK_NS (250 * SW_MILLISECOND_NS)

struct sw_peers {
    struct sw_peers_setup setup;
    pthread_t heartbeat_thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct sw_connections connections;
    /* By member: a call that is past its deadline. The brick counts as down until it ends. */
    struct sw_pending_call *overdue[SW_MAX_BRICKS];
    unsigned overdue_count;
    uint64_t connected_ns;
    uint64_t rounds_begun;
    uint64_t rounds_ended;
    uint64_t rounds_wanted;
    bool stopping;
};

/* The client's index among the members, or -1 if the connections have been replaced since. */
static int
__member_of(const struct sw_peers *peers, const xlator_t *client)
{
    int i = (int)peers->connections.membership.count - 1;

    while (i >= 0 && peers->connections.clients[i] != client)
        i--;
    return i;
}

static bool
is_hung(struct sw_peers *peers, const xlator_t *client)
{
    SW_LOCK_SCOPE(&peers->lock);
    int i = __member_of(peers, client);
    return i >= 0 && peers->overdue[i];
}

/* Marks the brick as down until the call ends. Takes over the caller's reference to the call. */
static void
note_overdue(struct sw_peers *peers, const xlator_t *client, struct sw_pending_call *pending)
{
    pthread_mutex_lock(&peers->lock);
    int i = __member_of(peers, client);
    if (i >= 0 && !peers->overdue[i] && !peers->stopping) {
        struct sw_member *member = &peers->connections.membership.members[i];

        gf_log("spillway", GF_LOG_WARNING,
               "%s:%s has not answered in time, and counts as down until it does", member->host,
               member->path);
        member->up = false;
        peers->overdue[i] = pending;
        peers->overdue_count++;
        pending = NULL;
    }
    pthread_mutex_unlock(&peers->lock);
    sw_pending_call_release(pending);
}

/* Forgets the overdue calls that have ended, or all of them. */
static void
__forget_overdue(struct sw_peers *peers, bool all)
{
    for (size_t i = 0; i < SW_MAX_BRICKS; i++) {
        if (peers->overdue[i] && (all || sw_pending_call_await(peers->overdue[i], 0))) {
            sw_pending_call_release(peers->overdue[i]);
            peers->overdue[i] = NULL;
            peers->overdue_count--;
        }
    }
}

/*
 * Waits until the deadline, or until another call has found the brick hung. Only a call that the
 * brick serves by itself marks it as hung: in any other it may be waiting for a shard's holder.
 */
static void
await_reply(struct sw_peers *peers, const xlator_t *client, struct sw_pending_call *pending,
            enum sw_message_op op, uint64_t start_ns)
{
    bool only_reads = op == SW_MSG_HEARTBEAT || op == SW_MSG_LEASE || op == SW_MSG_GET;
    uint64_t deadline_ns = start_ns + (only_reads ? READ_DEADLINE_NS : WORK_DEADLINE_NS);

    while (!sw_pending_call_await(pending, sw_min(deadline_ns, sw_now_ns() + RECHECK_NS)) &&
           sw_now_ns() < deadline_ns && !is_hung(peers, client))
        continue;
    if (!sw_pending_call_detach(pending) && op <= SW_MSG_DROP)
        note_overdue(peers, client, pending);
    else
        sw_pending_call_release(pending);
}

static bool
is_local(const struct sw_peers *peers, const struct sw_call *call)
{
    return peers->setup.local && call->to == peers->setup.own_id;
}

/* A call that has no client is local, or fails. */
static void
call_through(struct sw_peers *peers, xlator_t *const *clients, struct sw_call *calls, size_t count)
{
    struct sw_pending_call *pending[SW_MAX_BRICKS];
    enum sw_message_op ops[SW_MAX_BRICKS]; /* a reply may overwrite its message at any moment */
    xlator_t *caller = THIS;
    uint64_t start_ns = sw_now_ns();

    THIS = peers->setup.xlator;
    for (size_t i = 0; i < count; i++) {
        calls[i].message.version = SW_MESSAGE_VERSION;
        calls[i].message.error = -ENOTCONN;
        ops[i] = calls[i].message.op;
        pending[i] = clients[i] ? sw_pending_call_start(THIS, clients[i], &calls[i]) : NULL;
        if (clients[i] && !pending[i])
            calls[i].message.error = -ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        if (is_local(peers, &calls[i]))
            peers->setup.local(peers->setup.context, &calls[i].message, calls[i].payload);
    }
    for (size_t i = 0; i < count; i++) {
        if (pending[i])
            await_reply(peers, clients[i], pending[i], ops[i], start_ns);
    }
    THIS = caller;
}

void
sw_peers_call(struct sw_peers *peers, struct sw_call *calls, size_t count)
{
    const struct sw_membership *membership = &peers->connections.membership;
    xlator_t *clients[SW_MAX_BRICKS];

    pthread_mutex_lock(&peers->lock);
    for (size_t i = 0; i < count; i++) {
        const struct sw_member *member = sw_membership_find(membership, calls[i].to);
        bool reachable = member && member->up && !peers->stopping && !is_local(peers, &calls[i]);

        clients[i] = reachable ? peers->connections.clients[member - membership->members] : NULL;
        calls[i].message.addressee = calls[i].to;
    }
    pthread_mutex_unlock(&peers->lock);
    call_through(peers, clients, calls, count);
}

int
sw_peers_ask(struct sw_peers *peers, uint32_t to, struct sw_message *message)
{
    struct sw_call call = {to, *message};

    sw_peers_call(peers, &call, 1);
    *message = call.message;
    return message->error;
}

/* Two bricks with one id, as after copying a disk, cannot be told apart: both count as down. */
static void
record_statuses(struct sw_membership *membership, const struct sw_call *calls)
{
    for (unsigned i = 0; i < membership->count; i++) {
        struct sw_member *member = &membership->members[i];

        member->up = calls[i].message.error == 0;
        if (member->up)
            member->status = calls[i].message.status;
        for (unsigned j = 0; member->up && j < i; j++) {
            if (membership->members[j].status.id == member->status.id)
                member->up = membership->members[j].up = false;
        }
    }
}

/* Others read the connections meanwhile, and mark bricks as down, so this works on a copy. */
static void
update_connections(struct sw_peers *peers, struct sw_connections *now)
{
    pthread_mutex_lock(&peers->lock);
    *now = peers->connections;
    pthread_mutex_unlock(&peers->lock);

    int rc = sw_volfile_connect(now, peers->setup.xlator->ctx, peers->setup.volume);
    if (rc < 0)
        gf_log("spillway", GF_LOG_ERROR, "cannot take the bricks of %s from glusterd's volfile: %s",
               peers->setup.volume, strerror(-rc));

    SW_LOCK_SCOPE(&peers->lock);
    __forget_overdue(peers, rc == 1);
    if (rc == 1) {
        peers->connections = *now;
        peers->connected_ns = sw_now_ns();
    }
}

static void
send_heartbeats(struct sw_peers *peers)
{
    struct sw_connections now;
    xlator_t *clients[SW_MAX_BRICKS];

    update_connections(peers, &now);
    struct sw_call *calls = calloc(now.membership.count + 1, sizeof(*calls));
    for (unsigned i = 0; calls && i < now.membership.count; i++) {
        calls[i].message =
            (struct sw_message){.op = SW_MSG_HEARTBEAT, .sender = peers->setup.own_id};
        clients[i] = is_hung(peers, now.clients[i]) ? NULL : now.clients[i];
    }
    if (calls) {
        call_through(peers, clients, calls, now.membership.count);
        record_statuses(&now.membership, calls);
    }
    free(calls);

    SW_LOCK_SCOPE(&peers->lock);
    for (unsigned i = 0; i < now.membership.count; i++)
        now.membership.members[i].up = now.membership.members[i].up && !peers->overdue[i];
    peers->connections = now;
}

/* Never true while a brick hangs: it may still send heartbeats, and nobody must wait for it. */
static bool
__expects_more(const struct sw_peers *peers)
{
    const struct sw_membership *membership = &peers->connections.membership;

    return !peers->stopping && peers->overdue_count == 0 &&
           sw_membership_up(membership) < membership->count &&
           (sw_membership_expects_more(membership) ||
            sw_now_ns() - peers->connected_ns < SW_SECOND_NS);
}

static void
__await_next_round(struct sw_peers *peers)
{
    uint64_t until_ns = sw_now_ns() + (__expects_more(peers) ? FAST_ROUND_NS : ROUND_NS);
    struct timespec until = {(time_t)(until_ns / SW_SECOND_NS), (long)(until_ns % SW_SECOND_NS)};

    while (!peers->stopping && peers->rounds_wanted <= peers->rounds_ended &&
           pthread_cond_clockwait(&peers->changed, &peers->lock, CLOCK_MONOTONIC, &until) !=
               ETIMEDOUT)
        continue;
}

static void *
heartbeat_main(void *argument)
{
    struct sw_peers *peers = argument;

    THIS = peers->setup.xlator;
    pthread_mutex_lock(&peers->lock);
    while (!peers->stopping) {
        peers->rounds_begun++;
        pthread_mutex_unlock(&peers->lock);
        send_heartbeats(peers);
        pthread_mutex_lock(&peers->lock);
        peers->rounds_ended++;
        pthread_cond_broadcast(&peers->changed);
        __await_next_round(peers);
    }
    pthread_mutex_unlock(&peers->lock);
    return NULL;
}

bool
sw_peers_refresh(struct sw_peers *peers)
{
    SW_LOCK_SCOPE(&peers->lock);
    uint64_t round = peers->rounds_begun + 1;
    /* While a brick is expected, the rounds are frequent already. */
    if (!__expects_more(peers)) {
        peers->rounds_wanted = round;
        pthread_cond_broadcast(&peers->changed);
    }
    while (!peers->stopping && peers->rounds_ended < round)
        pthread_cond_wait(&peers->changed, &peers->lock);
    return __expects_more(peers);
}

void
sw_peers_await_bricks(struct sw_peers *peers)
{
    for (uint64_t start = sw_now_ns();
         sw_peers_refresh(peers) && sw_now_ns() - start < SW_RECONNECT_NS;)
        continue;
}

bool
sw_peers_are_up(struct sw_peers *peers, const uint32_t *ids, size_t count)
{
    SW_LOCK_SCOPE(&peers->lock);
    while (count > 0 && sw_membership_is_up(&peers->connections.membership, ids[count - 1]))
        count--;
    return count == 0;
}

void
sw_peers_membership(struct sw_peers *peers, struct sw_membership *membership)
{
    SW_LOCK_SCOPE(&peers->lock);
    *membership = peers->connections.membership;
}

struct sw_peers *
sw_peers_start(const struct sw_peers_setup *setup)
{
    struct sw_peers *peers = calloc(1, sizeof(*peers));
    if (!peers)
        return NULL;

    peers->setup = *setup;
    pthread_mutex_init(&peers->lock, NULL);
    pthread_cond_init(&peers->changed, NULL);
    if (gf_thread_create(&peers->heartbeat_thread, NULL, heartbeat_main, peers, "swpeers") == 0)
        return peers;
    free(peers);
    return NULL;
}

void
sw_peers_stop(struct sw_peers *peers)
{
    if (!peers)
        return;
    pthread_mutex_lock(&peers->lock);
    peers->stopping = true;
    pthread_cond_broadcast(&peers->changed);
    pthread_mutex_unlock(&peers->lock);
    pthread_join(peers->heartbeat_thread, NULL);
    sw_volfile_disconnect(&peers->connections);
    SW_LOCK_SCOPE(&peers->lock);
    __forget_overdue(peers, true);
}
