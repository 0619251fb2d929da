#include "xlators/layout/read_leases.h"

#include "lib/layout/hint.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define BUCKETS 65536               /* files that share one are only slower */
#define MARGIN_NS SW_MILLISECOND_NS /* for a client's clock that runs slow */

struct read_leases {
    struct bucket {
        _Atomic uint64_t end_ns;
        _Atomic uint64_t writers;
    } buckets[BUCKETS];
};

struct read_leases *
read_leases_create(void)
{
    return calloc(1, sizeof(struct read_leases));
}

static struct bucket *
bucket_of(struct read_leases *leases, struct sw_gfid gfid)
{
    return &leases->buckets[sw_gfid_hash(gfid) % BUCKETS];
}

bool
read_leases_grant(struct read_leases *leases, struct sw_gfid gfid)
{
    struct bucket *bucket = bucket_of(leases, gfid);
    uint64_t end_ns = sw_now_ns() + SW_READ_LEASE_NS + MARGIN_NS;

    if (bucket->writers > 0)
        return false;
    for (uint64_t seen = bucket->end_ns;
         seen < end_ns && !atomic_compare_exchange_weak(&bucket->end_ns, &seen, end_ns);)
        continue;
    return bucket->writers == 0;
}

void
read_leases_await_end(struct read_leases *leases, struct sw_gfid gfid)
{
    uint64_t end_ns = bucket_of(leases, gfid)->end_ns;

    for (uint64_t left_ns; end_ns != 0 && (left_ns = sw_sub_sat(end_ns, sw_now_ns())) > 0;)
        (void)usleep((useconds_t)(left_ns / 1000 + 1));
}

uint64_t
read_leases_add_writer(struct read_leases *leases, struct sw_gfid gfid)
{
    struct bucket *bucket = bucket_of(leases, gfid);

    bucket->writers++;
    read_leases_await_end(leases, gfid);
    return (uint64_t)(bucket - leases->buckets) + 1;
}

void
read_leases_remove_writer(struct read_leases *leases, uint64_t token)
{
    leases->buckets[token - 1].writers--;
}
