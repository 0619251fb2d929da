#include "lib/layout/cost_model.h"

#include "lib/common/io.h"

#include <math.h>

void
sw_cost_add_pattern(struct sw_reader_load *load, const struct sw_pattern *pattern, uint64_t window)
{
    uint64_t limit = sw_pattern_end(pattern);
    uint64_t held_from = UINT64_MAX;
    uint64_t held_to = UINT64_MAX;

    for (uint64_t block = 0, blocks = sw_pattern_blocks(pattern); block < blocks; block++) {
        uint64_t from = sw_pattern_block(pattern, block);
        uint64_t to = from + pattern->length;
        bool follows = from >= held_from && from <= held_to;

        if (follows && to <= held_to)
            continue;
        held_from = from;
        from = follows ? held_to : from;
        held_to = sw_min(sw_max(to, from + window), limit);
        load->seeks += !follows;
        load->bytes += (double)(held_to - from);
        load->requests += ceil((double)(held_to - from) / SW_REQUEST_BYTES);
    }
}

static double
network_seconds(const struct sw_costs *costs, double requests, double bytes)
{
    return requests * sw_seconds(costs->network_ns) +
           bytes / (double)costs->network_bytes_per_second;
}

static double
storage_seconds(const struct sw_costs *costs, double seeks, double bytes)
{
    return seeks * sw_seconds(costs->storage_ns) + bytes / (double)costs->storage_bytes_per_second;
}

double
sw_cost_fine_seconds(const struct sw_costs *costs, const struct sw_reader_load *loads, size_t count)
{
    double longest = 0;

    for (const struct sw_reader_load *own = loads; own < loads + count; own++) {
        double at_node = 0;
        double from_server = 0;
        double at_server = 0;

        for (const struct sw_reader_load *load = loads; load < loads + count; load++) {
            at_node +=
                load->node == own->node ? network_seconds(costs, load->requests, load->bytes) : 0;
            if (load->server == own->server) {
                from_server += network_seconds(costs, 0, load->bytes);
                at_server += storage_seconds(costs, load->seeks, load->bytes);
            }
        }
        longest = fmax(longest, at_server + fmax(at_node, from_server));
    }
    return longest;
}

/*
 * The coarse model, if each reader's bytes lie on `spread` servers.
 * Two terms differ from Equation 1 of the RADAR paper: a server has requests from all readers, not
 * from one node's; and a request takes its size over the buffer's in turns, not the inverse.
 */
static double
coarse_seconds(const struct sw_costs *costs, const struct sw_reader_group *group, unsigned spread)
{
    double request_bytes = (double)group->bytes / group->readers / spread;
    double of_node = ceil((double)group->readers / group->nodes) * spread;
    double of_server = ceil((double)group->readers * spread / group->servers);
    double turns =
        of_server > 1 ? of_server * (ceil(request_bytes / (double)group->buffer_bytes) - 1) : 0;
    double messages = fmax(of_node, of_server);

    return network_seconds(costs, messages + turns / 2, messages * request_bytes) +
           storage_seconds(costs, of_server + turns, of_server * request_bytes);
}

unsigned
sw_cost_best_spread(const struct sw_costs *costs, const struct sw_reader_group *group)
{
    unsigned best = 1;

    for (unsigned spread = 2; spread <= group->servers; spread++) {
        if (coarse_seconds(costs, group, spread) < coarse_seconds(costs, group, best))
            best = spread;
    }
    return best;
}

unsigned
sw_cost_reader_spread(const struct sw_reader_group *group, unsigned spread, uint64_t bytes)
{
    double share = (double)bytes * group->readers / (double)group->bytes;

    return (unsigned)fmin(fmax(round(spread * share), 1), group->servers);
}
