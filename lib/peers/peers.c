#include "lib/peers/peers.h"

#include "lib/peers/parcel.h"
#include "lib/peers/volfile.h"

#include <semaphore.h>

#define ROUND_NS SW_SECOND_NS
#define HURRIED_ROUND_NS (50 * SW_MILLISECOND_NS)

struct sw_peers {
    struct sw_peers_setup setup;
    pthread_t greeter;

    pthread_mutex_t lock; /* guards the rest, which only the greeter changes */
    pthread_cond_t changed;
    struct sw_connections connections;
    uint64_t connected_ns;
    uint64_t rounds_begun;
    uint64_t rounds_ended;
    uint64_t rounds_wanted;
    bool stopping;
};

struct flight {
    struct sw_call *call;
    sem_t *landed;
};

static int
take_reply(struct sw_call *call, dict_t *xdata)
{
    uint32_t length = call->message.length;
    data_t *payload;

    if (!sw_parcel_unpack(xdata, &call->message, &payload))
        return -EPROTO;
    if (sw_reply_has_payload(&call->message)) {
        if (!payload || payload->len != length)
            return -EPROTO;
        memcpy(call->payload, payload->data, length);
    }
    return call->message.error;
}

static int
on_reply(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    const struct flight *flight = cookie;
    struct sw_call *call = flight->call;

    call->message.error = result < 0 ? -ENOTCONN : take_reply(call, xdata);
    sem_post(flight->landed);
    STACK_DESTROY(frame->root);
    return 0;
}

/* Returns whether the flight will land. */
static bool
launch(const struct sw_peers *peers, xlator_t *client, struct flight *flight)
{
    struct sw_call *call = flight->call;
    dict_t *xdata =
        sw_parcel_pack(&call->message, call->message.op == SW_MSG_PUT ? call->payload : NULL);
    call_frame_t *frame = xdata ? create_frame(peers->setup.xlator, client->ctx->pool) : NULL;
    bool launched = frame != NULL;

    if (frame)
        STACK_WIND_COOKIE(frame, on_reply, flight, client, client->fops->ipc, SW_MESSAGE_IPC,
                          xdata);
    else
        call->message.error = -ENOMEM;
    if (xdata)
        dict_unref(xdata);
    return launched;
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
    struct flight flights[SW_MAX_BRICKS];
    xlator_t *caller = THIS;
    size_t launched = 0;
    sem_t landed;

    THIS = peers->setup.xlator;
    sem_init(&landed, 0, 0);
    for (size_t i = 0; i < count; i++) {
        calls[i].message.version = SW_MESSAGE_VERSION;
        calls[i].message.error = -ENOTCONN;
        flights[i] = (struct flight){&calls[i], &landed};
        launched += clients[i] && launch(peers, clients[i], &flights[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (is_local(peers, &calls[i]))
            peers->setup.local(peers->setup.context, &calls[i].message, calls[i].payload);
    }
    while (launched > 0)
        launched -= sem_wait(&landed) == 0;
    sem_destroy(&landed);
    THIS = caller;
}

void
sw_peers_call(struct sw_peers *peers, struct sw_call *calls, size_t count)
{
    const struct sw_roster *roster = &peers->connections.roster;
    xlator_t *clients[SW_MAX_BRICKS];

    pthread_mutex_lock(&peers->lock);
    for (size_t i = 0; i < count; i++) {
        const struct sw_member *member = sw_roster_find(roster, calls[i].to);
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
take_standings(struct sw_roster *roster, const struct sw_call *calls)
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

/* Works on a copy, so that calls go on meanwhile. */
static void
make_round(struct sw_peers *peers)
{
    struct sw_connections now = peers->connections;
    int rc = sw_connections_update(&now, peers->setup.xlator->ctx, peers->setup.volume);
    struct sw_call *calls = calloc(now.roster.count + 1, sizeof(*calls));

    if (rc < 0)
        gf_log("spillway", GF_LOG_ERROR, "cannot take the bricks of %s from glusterd's volfile: %s",
               peers->setup.volume, strerror(-rc));
    for (unsigned i = 0; calls && i < now.roster.count; i++)
        calls[i].message = (struct sw_message){.op = SW_MSG_HELLO, .sender = peers->setup.own_id};
    if (calls) {
        call_through(peers, now.clients, calls, now.roster.count);
        take_standings(&now.roster, calls);
    }
    free(calls);

    pthread_mutex_lock(&peers->lock);
    peers->connections = now;
    if (rc == 1)
        peers->connected_ns = sw_now_ns();
    pthread_mutex_unlock(&peers->lock);
}

static bool
__expects_more(const struct sw_peers *peers)
{
    const struct sw_roster *roster = &peers->connections.roster;

    return !peers->stopping && sw_roster_up(roster) < roster->count &&
           (sw_roster_expects_more(roster) || sw_now_ns() - peers->connected_ns < SW_SECOND_NS);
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
    while (count > 0 && sw_roster_is_up(&peers->connections.roster, ids[count - 1]))
        count--;
    pthread_mutex_unlock(&peers->lock);
    return count == 0;
}

void
sw_peers_roster(struct sw_peers *peers, struct sw_roster *roster)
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
}
