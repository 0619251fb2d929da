/*
 * Between the daemon and a fetcher, over its standard input. A request is a packet of JSON. The
 * reply is a packet for each segment, and then one with the result and its message.
 */
#ifndef SW_DAEMONS_RECOVERY_FETCHER_PROTOCOL_H
#define SW_DAEMONS_RECOVERY_FETCHER_PROTOCOL_H

#include <stdint.h>

#define PACKET_DATA (-2)
#define PACKET_DONE (-1) /* otherwise an enum sw_source_error */

struct packet {
    int32_t kind;
    uint32_t length; /* of what follows, at most a segment */
    uint64_t segment;
};

#endif
