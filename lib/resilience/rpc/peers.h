/*
 * Calls to the resilience translators of a volume, with Gluster's own transport and credentials. A
 * thread greets each brick once a second, and so keeps the roster.
 */
#ifndef SW_RESILIENCE_RPC_PEERS_H
#define SW_RESILIENCE_RPC_PEERS_H

#include "lib/resilience/membership.h"

#define SW_RECONNECT_NS (5 * SW_SECOND_NS) /* Gluster's clients try every three seconds */

struct sw_peers;
struct _xlator;

struct sw_call {
    uint32_t to;
    struct sw_message message; /* becomes the reply. Its error is -ENOTCONN if there was none */
    void *payload;             /* sent with a PUT, and filled by a GET or a READ */
};

/* Lets a brick answer its own calls without the network. */
typedef void sw_local_handler(void *context, struct sw_message *message, void *payload);

struct sw_peers_setup {
    struct _xlator *xlator; /* on whose behalf the calls are made */
    const char *volume;
    uint32_t own_id; /* with `local`; a coder has neither */
    sw_local_handler *local;
    void *context;
};

struct sw_peers *sw_peers_start(const struct sw_peers_setup *setup);

/* Takes NULL too. Calls fail from then on, and the caller frees it once there are none. */
void sw_peers_stop(struct sw_peers *peers);

/*
 * Makes the calls side by side, and returns when each has ended or is past its deadline. Such a
 * call fails with -ENOTCONN, but may yet be carried out.
 */
void sw_peers_call(struct sw_peers *peers, struct sw_call *calls, size_t count);

/* One call without a payload. Returns its error. */
int sw_peers_ask(struct sw_peers *peers, uint32_t to, struct sw_message *message);

bool sw_peers_are_up(struct sw_peers *peers, const uint32_t *ids, size_t count);
bool sw_peers_is_leaving(struct sw_peers *peers, uint32_t id);
void sw_peers_roster(struct sw_peers *peers, struct sw_membership *roster);
uint64_t sw_peers_digest(struct sw_peers *peers);

/* Returns once all bricks have been greeted anew, and says whether more of them are on their way.
 */
bool sw_peers_refresh(struct sw_peers *peers);

/* Refreshes until none is, or for as long as a reconnection can take. */
void sw_peers_settle(struct sw_peers *peers);

#endif
