/* Listing the manifests or the shards that a volume's bricks hold. */
#ifndef SW_RESILIENCE_RPC_LISTING_H
#define SW_RESILIENCE_RPC_LISTING_H

#include "lib/resilience/rpc/peers.h"

typedef void sw_listed_visitor(uint32_t holder, const struct sw_listed *item, void *context);

/* The op is one of the two LISTs. Fails unless every brick answers. */
int sw_listing_each(struct sw_peers *peers, enum sw_message_op op, uint32_t owner,
                    sw_listed_visitor *visit, void *context);

#endif
