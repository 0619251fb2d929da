#include "lib/resilience/rpc/listing.h"

static int
list_brick(struct sw_peers *peers, struct sw_call call, sw_listed_visitor *visit, void *context)
{
    struct sw_listed page[SW_LISTED_PER_PAGE];

    call.payload = page;
    call.message.length = sizeof(page);
    do {
        sw_peers_call(peers, &call, 1);
        for (size_t i = 0; call.message.error == 0 && i < sw_min(call.message.size, SW_COUNT(page));
             i++)
            visit(call.to, &page[i], context);
    } while (call.message.error == 0 && call.message.flag);
    return call.message.error;
}

int
sw_listing_each(struct sw_peers *peers, enum sw_message_op op, uint32_t owner,
                sw_listed_visitor *visit, void *context)
{
    struct sw_membership membership;

    sw_peers_membership(peers, &membership);
    int rc = sw_membership_is_complete(&membership) ? 0 : -ENOTCONN;
    for (unsigned i = 0; rc == 0 && i < membership.count; i++)
        rc = list_brick(peers,
                        (struct sw_call){membership.members[i].status.id,
                                         {.op = (uint8_t)op, .owners = {owner}}},
                        visit, context);
    return rc;
}
