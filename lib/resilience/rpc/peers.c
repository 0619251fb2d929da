#include "lib/resilience/rpc/peers.h"

#include "lib/resilience/rpc/pending_call.h"
#include "lib/resilience/rpc/volfile.h"

#define ROUND_NS SW_SECOND_NS
#define HURRIED_ROUND_NS (50 * SW_MILLISECOND_NS)
#define READ_DEADLINE_NS (10 * SW_SECOND_NS)
#define WORK_DEADLINE_NS                                                                           \
    (60 * SW_SECOND_NS) /* for calls that sync, or that call others in turn                        \
                         */
#define RECHECK_NS (250 * SW_MILLISECOND_NS)

struct sw_peers {
    struct sw_peers_setup setup;
    pthread_t greeter;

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

/* Its place in the roster, or -1 if the connections have been replaced since. */
static int
__member_of(const struct sw_peers *peers, const xlator_t *client)
{
    int i = (int)peers->connections.roster.count - 1;

    while (i >= 0 && peers->connections.clients[i] != client)
        i--;
    return i;
}

static bool
is_hung(struct sw_peers *peers, const xlator_t *client)
{
    pthread_mutex_lock(&peers->lock);
    int i = __member_of(peers, client);
    bool hung = i >= 0 && peers->overdue[i];
    pthread_mutex_unlock(&peers->lock);
    return hung;
}

/* Takes the flight. */
static void
note_overdue(struct sw_peers *peers, const xlator_t *client, struct sw_pending_call *flight)
{
    pthread_mutex_lock(&peers->lock);
    int i = __member_of(peers, client);
    if (i >= 0 && !peers->overdue[i] && !peers->stopping) {
        struct sw_member *member = &peers->connections.roster.members[i];

        gf_log("spillway", GF_LOG_WARNING,
               "%s:%s has not answered in time, and counts as down until it does", member->host,
               member->path);
        member->up = false;
        peers->overdue[i] = flight;
        peers->overdue_count++;
        flight = NULL;
    }
    pthread_mutex_unlock(&peers->lock);
    sw_pending_call_release(flight);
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
 * Waits until the deadline, or until another call has found the brick hung. A replica that is late
 * may only be waiting for a holder, so that says nothing of the replica.
 */
static void
finish(struct sw_peers *peers, const xlator_t *client, struct sw_pending_call *flight,
       enum sw_message_op op, uint64_t start_ns)
{
    bool only_reads = op == SW_MSG_HELLO || op == SW_MSG_TOKEN || op == SW_MSG_GET;
    uint64_t deadline_ns = start_ns + (only_reads ? READ_DEADLINE_NS : WORK_DEADLINE_NS);

    while (!sw_pending_call_await(flight, sw_min(deadline_ns, sw_now_ns() + RECHECK_NS)) &&
           sw_now_ns() < deadline_ns && !is_hung(peers, client))
        continue;
    if (!sw_pending_call_detach(flight) && op <= SW_MSG_DROP)
        note_overdue(peers, client, flight);
    else
        sw_pending_call_release(flight);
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
    struct sw_pending_call *flights[SW_MAX_BRICKS];
    enum sw_message_op ops[SW_MAX_BRICKS]; /* a reply may overwrite its message at any moment */
    xlator_t *caller = THIS;
    uint64_t start_ns = sw_now_ns();

    THIS = peers->setup.xlator;
    for (size_t i = 0; i < count; i++) {
        calls[i].message.version = SW_MESSAGE_VERSION;
        calls[i].message.error = -ENOTCONN;
        ops[i] = calls[i].message.op;
        flights[i] = clients[i] ? sw_pending_call_start(THIS, clients[i], &calls[i]) : NULL;
        if (clients[i] && !flights[i])
            calls[i].message.error = -ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        if (is_local(peers, &calls[i]))
            peers->setup.local(peers->setup.context, &calls[i].message, calls[i].payload);
    }
    for (size_t i = 0; i < count; i++) {
        if (flights[i])
            finish(peers, clients[i], flights[i], ops[i], start_ns);
    }
    THIS = caller;
}

void
sw_peers_call(struct sw_peers *peers, struct sw_call *calls, size_t count)
{
    const struct sw_membership *roster = &peers->connections.roster;
    xlator_t *clients[SW_MAX_BRICKS];

    pthread_mutex_lock(&peers->lock);
    for (size_t i = 0; i < count; i++) {
        const struct sw_member *member = sw_membership_find(roster, calls[i].to);
        bool reachable = member && member->up && !peers->stopping && !is_local(peers, &calls[i]);

        clients[i] = reachable ? peers->connections.clients[member - roster->members] : NULL;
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

/* A copy of a brick's disk has its id, and then neither can be told from the other. */
static void
take_standings(struct sw_membership *roster, const struct sw_call *calls)
{
    for (unsigned i = 0; i < roster->count; i++) {
        struct sw_member *member = &roster->members[i];

        member->up = calls[i].message.error == 0;
        if (member->up)
            member->standing = calls[i].message.standing;
        for (unsigned j = 0; member->up && j < i; j++) {
            if (roster->members[j].standing.id == member->standing.id)
                member->up = roster->members[j].up = false;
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

    int rc = sw_connections_update(now, peers->setup.xlator->ctx, peers->setup.volume);
    if (rc < 0)
        gf_log("spillway", GF_LOG_ERROR, "cannot take the bricks of %s from glusterd's volfile: %s",
               peers->setup.volume, strerror(-rc));

    pthread_mutex_lock(&peers->lock);
    __forget_overdue(peers, rc == 1);
    if (rc == 1) {
        peers->connections = *now;
        peers->connected_ns = sw_now_ns();
    }
    pthread_mutex_unlock(&peers->lock);
}

static void
make_round(struct sw_peers *peers)
{
    struct sw_connections now;
    xlator_t *clients[SW_MAX_BRICKS];

    update_connections(peers, &now);
    struct sw_call *calls = calloc(now.roster.count + 1, sizeof(*calls));
    for (unsigned i = 0; calls && i < now.roster.count; i++) {
        calls[i].message = (struct sw_message){.op = SW_MSG_HELLO, .sender = peers->setup.own_id};
        clients[i] = is_hung(peers, now.clients[i]) ? NULL : now.clients[i];
    }
    if (calls) {
        call_through(peers, clients, calls, now.roster.count);
        take_standings(&now.roster, calls);
    }
    free(calls);

    pthread_mutex_lock(&peers->lock);
    for (unsigned i = 0; i < now.roster.count; i++)
        now.roster.members[i].up = now.roster.members[i].up && !peers->overdue[i];
    peers->connections = now;
    pthread_mutex_unlock(&peers->lock);
}

/* A hung brick may go on greeting the others, which must not make anyone wait for it. */
static bool
__expects_more(const struct sw_peers *peers)
{
    const struct sw_membership *roster = &peers->connections.roster;

    return !peers->stopping && peers->overdue_count == 0 &&
           sw_membership_up(roster) < roster->count &&
           (sw_membership_expects_more(roster) || sw_now_ns() - peers->connected_ns < SW_SECOND_NS);
}

static void
__rest(struct sw_peers *peers)
{
    uint64_t until_ns = sw_now_ns() + (__expects_more(peers) ? HURRIED_ROUND_NS : ROUND_NS);
    struct timespec until = {(time_t)(until_ns / SW_SECOND_NS), (long)(until_ns % SW_SECOND_NS)};

    while (!peers->stopping && peers->rounds_wanted <= peers->rounds_ended &&
           pthread_cond_clockwait(&peers->changed, &peers->lock, CLOCK_MONOTONIC, &until) !=
               ETIMEDOUT)
        continue;
}

static void *
greet(void *argument)
{
    struct sw_peers *peers = argument;

    THIS = peers->setup.xlator;
    pthread_mutex_lock(&peers->lock);
    while (!peers->stopping) {
        peers->rounds_begun++;
        pthread_mutex_unlock(&peers->lock);
        make_round(peers);
        pthread_mutex_lock(&peers->lock);
        peers->rounds_ended++;
        pthread_cond_broadcast(&peers->changed);
        __rest(peers);
    }
    pthread_mutex_unlock(&peers->lock);
    return NULL;
}

bool
sw_peers_refresh(struct sw_peers *peers)
{
    pthread_mutex_lock(&peers->lock);
    uint64_t round = peers->rounds_begun + 1;
    /* While a brick is expected, the rounds follow each other closely by themselves. */
    if (!__expects_more(peers)) {
        peers->rounds_wanted = round;
        pthread_cond_broadcast(&peers->changed);
    }
    while (!peers->stopping && peers->rounds_ended < round)
        pthread_cond_wait(&peers->changed, &peers->lock);
    bool expects = __expects_more(peers);
    pthread_mutex_unlock(&peers->lock);
    return expects;
}

void
sw_peers_settle(struct sw_peers *peers)
{
    for (uint64_t start = sw_now_ns();
         sw_peers_refresh(peers) && sw_now_ns() - start < SW_RECONNECT_NS;)
        continue;
}

bool
sw_peers_are_up(struct sw_peers *peers, const uint32_t *ids, size_t count)
{
    pthread_mutex_lock(&peers->lock);
    while (count > 0 && sw_membership_is_up(&peers->connections.roster, ids[count - 1]))
        count--;
    pthread_mutex_unlock(&peers->lock);
    return count == 0;
}

bool
sw_peers_is_leaving(struct sw_peers *peers, uint32_t id)
{
    pthread_mutex_lock(&peers->lock);
    const struct sw_member *member = sw_membership_find(&peers->connections.roster, id);
    bool leaving = member && member->leaving;
    pthread_mutex_unlock(&peers->lock);
    return leaving;
}

void
sw_peers_roster(struct sw_peers *peers, struct sw_membership *roster)
{
    pthread_mutex_lock(&peers->lock);
    *roster = peers->connections.roster;
    pthread_mutex_unlock(&peers->lock);
}

uint64_t
sw_peers_digest(struct sw_peers *peers)
{
    pthread_mutex_lock(&peers->lock);
    uint64_t digest = peers->connections.roster.digest;
    pthread_mutex_unlock(&peers->lock);
    return digest;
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
    if (gf_thread_create(&peers->greeter, NULL, greet, peers, "swpeers") == 0)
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
    pthread_join(peers->greeter, NULL);
    sw_connections_close(&peers->connections);
    pthread_mutex_lock(&peers->lock);
    __forget_overdue(peers, true);
    pthread_mutex_unlock(&peers->lock);
}
