#include "xlators/resilience/leases.h"

#include "lib/common/lock.h"

#define LEASE_NS (5 * SW_SECOND_NS)
#define UNUSED_NS (2 * SW_SECOND_NS)
#define HEARTBEAT_NS (1500 * SW_MILLISECOND_NS) /* each brick sends one every second */

int
res_leases_request(struct res_leases *leases, uint32_t sender, enum sw_lease_request request,
                   uint64_t now_ns)
{
    uint64_t unused_ns = request == SW_LEASE_TAKE_IF_UNUSED ? UNUSED_NS : 0;

    pthread_mutex_lock(&leases->lock);
    bool granted = leases->holder == sender ||
                   (request != SW_LEASE_RETURN && now_ns >= leases->until_ns + unused_ns);
    if (granted) {
        leases->holder = sender;
        leases->until_ns = now_ns + (request == SW_LEASE_RETURN ? 0 : LEASE_NS);
    }
    pthread_mutex_unlock(&leases->lock);
    return granted ? 0 : -EBUSY;
}

void
res_leases_claim(struct res_leases *leases, uint64_t group_id)
{
    SW_LOCK_SCOPE(&leases->lock);
    leases->claims[leases->next_claim++ % RES_MAX_CLAIMS] = group_id;
}

bool
res_leases_end_claim(struct res_leases *leases, uint64_t group_id)
{
    bool found = false;

    SW_LOCK_SCOPE(&leases->lock);
    for (size_t i = 0; i < RES_MAX_CLAIMS; i++) {
        if (leases->claims[i] == group_id) {
            leases->claims[i] = 0;
            found = true;
        }
    }
    return found;
}

uint32_t
res_leases_heartbeat(struct res_leases *leases, uint32_t sender, uint64_t now_ns)
{
    struct res_heartbeat *heard = leases->heartbeats;
    uint32_t count = 0;
    size_t entry = 0; /* the sender's, or else the oldest */

    SW_LOCK_SCOPE(&leases->lock);
    for (size_t i = 0; i < SW_MAX_BRICKS && heard[entry].id != sender; i++) {
        if (heard[i].id == sender || heard[i].when_ns < heard[entry].when_ns)
            entry = i;
    }
    if (sender != 0) {
        heard[entry].id = sender;
        heard[entry].when_ns = now_ns;
    }
    for (size_t i = 0; i < SW_MAX_BRICKS; i++)
        count += heard[i].id != 0 && heard[i].when_ns + HEARTBEAT_NS > now_ns;
    return count;
}
