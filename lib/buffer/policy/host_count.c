#include "lib/buffer/policy/host_count.h"

#include "lib/common/io.h"

#include <math.h>

#define MAX_RUN 32

void
sw_hosts_add(struct sw_hosts *hosts, uint64_t name_hash)
{
    uint8_t *slot = &hosts->registers[name_hash % SW_HOST_REGISTERS];
    int zeros = __builtin_ctzll(name_hash / SW_HOST_REGISTERS | UINT64_C(1) << (MAX_RUN - 1));

    *slot = (uint8_t)sw_max(*slot, (uint64_t)zeros + 1);
}

void
sw_hosts_merge(struct sw_hosts *into, const struct sw_hosts *from)
{
    for (size_t i = 0; i < SW_HOST_REGISTERS; i++)
        into->registers[i] = (uint8_t)sw_max(into->registers[i], from->registers[i]);
}

uint64_t
sw_hosts_count(const struct sw_hosts *hosts)
{
    const double size = SW_HOST_REGISTERS;
    double sum = 0;
    double empty = 0;

    for (size_t i = 0; i < SW_HOST_REGISTERS; i++) {
        sum += ldexp(1, -(int)sw_min(hosts->registers[i], MAX_RUN));
        empty += hosts->registers[i] == 0;
    }
    double estimate = 0.7213 / (1 + 1.079 / size) * size * size / sum;
    if (estimate <= 2.5 * size && empty > 0)
        estimate = size * log(size / empty);
    return (uint64_t)llround(estimate);
}
