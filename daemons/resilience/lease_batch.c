#include "daemons/resilience/lease_batch.h"

#define BATCH_NS (500 * SW_MILLISECOND_NS)
#define BATCH_CHUNKS 8 /* until the batch ends, each is stored both replicated and coded */
#define LEASE_WAIT_NS (2 * SW_SECOND_NS)

/* The lease is granted by the first brick of the replica set that is up. */
static bool
ask_lease(const struct topology *topology, enum sw_lease_request request)
{
    for (unsigned i = 0; topology->set && i < topology->membership.replicas; i++) {
        struct sw_message message = {
            .op = SW_MSG_LEASE, .flag = (uint8_t)request, .sender = encoder.id};
        int rc = sw_peers_ask(encoder.peers, topology->set[i].status.id, &message);

        if (rc != -ENOTCONN)
            return rc == 0;
    }
    return false;
}

static bool
take_lease(const struct topology *topology, enum lease_policy policy)
{
    if (policy != LEASE_OPTIONAL)
        return topology_is_least_loaded(topology)
                   ? ask_lease(topology, SW_LEASE_TAKE)
                   : policy == LEASE_IF_UNUSED && ask_lease(topology, SW_LEASE_TAKE_IF_UNUSED);
    for (uint64_t start = sw_now_ns();
         !ask_lease(topology, SW_LEASE_TAKE) && sw_now_ns() - start < LEASE_WAIT_NS;)
        g_usleep(G_USEC_PER_SEC / 200);
    return true;
}

bool
lease_batch_begin(struct lease_batch *batch, enum lease_policy policy)
{
    g_mutex_lock(&encoder.batch_lock);
    g_autofree struct topology *topology = topology_now();
    if (!take_lease(topology, policy)) {
        g_mutex_unlock(&encoder.batch_lock);
        return false;
    }
    *batch =
        (struct lease_batch){g_steal_pointer(&topology),
                             g_array_new(FALSE, FALSE, sizeof(struct sw_message)), sw_now_ns()};
    return true;
}

bool
lease_batch_is_over(const struct lease_batch *batch)
{
    return batch->changed->len >= BATCH_CHUNKS || sw_now_ns() - batch->began_ns > BATCH_NS;
}

int
lease_batch_end(struct lease_batch *batch)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    int rc = 0;

    for (guint i = 0; i < batch->changed->len; i++) {
        unsigned count = topology_ask_replicas(
            batch->topology, &g_array_index(batch->changed, struct sw_message, i), calls);

        for (unsigned j = 0; rc == 0 && j < count; j++)
            rc = j > 0 && calls[j].message.error == -ENOENT ? 0 : calls[j].message.error;
    }
    (void)ask_lease(batch->topology, SW_LEASE_RETURN);
    g_mutex_unlock(&encoder.batch_lock);
    g_array_unref(batch->changed);
    g_free(batch->topology);
    return rc;
}
