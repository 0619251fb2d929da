/*
 * Calls to the resilience translators of a volume, with Gluster's own transport and credentials. A
 * thread sends each brick a heartbeat once a second, and keeps the membership from the replies.
 */
#ifndef SW_RESILIENCE_RPC_PEERS_H
#define SW_RESILIENCE_RPC_PEERS_H

#include "lib/resilience/membership.h"

struct sw_peers;
struct _xlator;

struct sw_call {
    uint32_t to;
    struct sw_message message; /* becomes the reply. Its error is -ENOTCONN if there was none */
    void *payload;             /* of message.length bytes, if the op sends or fetches one */
};

/* Lets a brick answer its own calls without the network. */
typedef void sw_local_handler(void *context, struct sw_message *message, void *payload);

struct sw_peers_setup {
    struct _xlator *xlator; /* on whose behalf the calls are made */
    const char *volume;
    uint32_t own_id; /* with `local`; an encoder has neither */
    sw_local_handler *local;
    void *context;
};

struct sw_peers *sw_peers_start(const struct sw_peers_setup *setup);

/* Accepts NULL. Calls fail from then on. The caller frees `peers` once none is in progress. */
void sw_peers_stop(struct sw_peers *peers);

/*
 * Makes the calls in parallel, and returns when each has ended or is past its deadline. A late call
 * fails with -ENOTCONN, but the brick may still carry it out.
 */
void sw_peers_call(struct sw_peers *peers, struct sw_call *calls, size_t count);

/* One call without a payload. Returns its error. */
int sw_peers_ask(struct sw_peers *peers, uint32_t to, struct sw_message *message);

bool sw_peers_are_up(struct sw_peers *peers, const uint32_t *ids, size_t count);
void sw_peers_membership(struct sw_peers *peers, struct sw_membership *membership);

/* Waits for a new round of heartbeats. Returns whether more bricks are expected to connect. */
bool sw_peers_refresh(struct sw_peers *peers);

/* Refreshes until no more bricks are expected, but for at most SW_RECONNECT_NS. */
void sw_peers_await_bricks(struct sw_peers *peers);

#endif
