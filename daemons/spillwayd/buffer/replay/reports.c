#include "daemons/spillwayd/buffer/replay/reports.h"

#include "daemons/spillwayd/buffer/replay/report_channel.h"
#include "lib/program/foreach.h"

void
reports_post(struct brick *brick, GArray *reports, uint64_t known_ns)
{
    point_reports_sort(reports);
    g_mutex_lock(&brick->lock);
    g_autoptr(GArray) earlier = brick->reports;
    brick->reports = reports;
    brick->reported_ns = known_ns;
    g_mutex_unlock(&brick->lock);
    if (point_reports_are_equal(earlier, reports))
        return;

    g_autoptr(GPtrArray) bricks = daemon_bricks(brick->self.volume);
    for (guint i = 0; i < bricks->len; i++)
        brick_wake_replayer(bricks->pdata[i]);
}

static void
add_member(struct peer_list *peers, const struct brick *brick)
{
    if (brick->topology.position < peers->members->len)
        g_array_index(peers->members, uint64_t, brick->topology.position) = brick->self.brick_id;
}

static void
gather_remote(struct peer_list *peers, struct brick *brick)
{
    const struct remote_reports *remote = &brick->remote;

    LOCK_SCOPE(&brick->lock);
    peers->are_local = !remote->sums || !topology_has_other_servers(&brick->topology) ||
                       sw_sub_sat(sw_now_ns(), remote->heard_ns) >= REPORTS_TIMEOUT_NS;
    if (!peers->are_local) {
        g_ptr_array_add(peers->reports, g_array_ref(remote->sums));
        g_array_append_vals(peers->members, remote->members->data, remote->members->len);
        peers->clock_offset_ns = remote->clock_offset_ns;
    }
    g_array_set_size(peers->members, brick->topology.brick_count);
    add_member(peers, brick);
}

static bool
has_every_set(const GArray *members, unsigned replica_count)
{
    bool has_set = false;

    for (guint i = 0; i < members->len; i++) {
        has_set = (has_set && i % replica_count != 0) || g_array_index(members, uint64_t, i) != 0;
        if ((i + 1) % replica_count == 0 && !has_set)
            return false;
    }
    return members->len > 0;
}

struct peer_list
reports_gather(struct brick *brick)
{
    g_autoptr(GPtrArray) bricks = daemon_bricks(brick->self.volume);
    struct peer_list peers = {g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                              g_array_new(FALSE, TRUE, sizeof(uint64_t))};

    gather_remote(&peers, brick);
    SW_FOREACH_POINTER (struct brick, local, bricks) {
        LOCK_SCOPE(&local->lock);
        if (local == brick || !local->alive || !local->reports || local->topology.brick_count == 0)
            continue;
        g_ptr_array_add(peers.reports, g_array_ref(local->reports));
        add_member(&peers, local);
    }
    /* Only this thread changes the topology. */
    peers.is_complete = has_every_set(peers.members, brick->topology.replica_count);
    return peers;
}

void
peer_list_clear(struct peer_list *peers)
{
    g_clear_pointer(&peers->reports, g_ptr_array_unref);
    g_clear_pointer(&peers->members, g_array_unref);
}

void
reports_note_replicas(struct brick *brick)
{
    const struct volume_topology *topology = &brick->topology;
    if (topology->replica_count < 2)
        return;

    struct peer_list peers = reports_gather(brick);
    struct sw_replica_set set = {topology->position / topology->replica_count,
                                 topology->position % topology->replica_count};
    struct sw_replica_set noted;
    bool hears_all = !peers.are_local || !topology_has_other_servers(topology);

    for (uint64_t i = 0; hears_all && i < topology->replica_count; i++)
        set.down +=
            g_array_index(peers.members, uint64_t, set.number * topology->replica_count + i) == 0;
    peer_list_clear(&peers);
    if (sw_brick_read_replica_set(brick->self.brick, &noted) < 0 ||
        memcmp(&noted, &set, sizeof(set)) != 0)
        (void)sw_brick_write_replica_set(brick->self.brick, set);
}
