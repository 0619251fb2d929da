/* Counting the hosts that a job writes from, in fixed space: a HyperLogLog, good to about 10%. */
#ifndef SW_BUFFER_POLICY_HOST_COUNT_H
#define SW_BUFFER_POLICY_HOST_COUNT_H

#include <stdint.h>

#define SW_HOST_REGISTERS 128

struct sw_hosts {
    uint8_t registers[SW_HOST_REGISTERS];
};

void sw_hosts_add(struct sw_hosts *hosts, uint64_t name_hash);
void sw_hosts_merge(struct sw_hosts *into, const struct sw_hosts *from);
uint64_t sw_hosts_count(const struct sw_hosts *hosts);

#endif
