#include "daemons/spillwayd/buffer/replay/reports.h"

#include "lib/program/foreach.h"

#define PEER_TIMEOUT_NS (5 * SW_SECOND_NS) /* after which another server's brick counts as down */

static void
clear_peer(gpointer peer)
{
    g_array_unref(((struct peer_reports *)peer)->reports);
}

GArray *
reports_new_peer_array(void)
{
    GArray *bricks = g_array_new(FALSE, FALSE, sizeof(struct peer_reports));

    g_array_set_clear_func(bricks, clear_peer);
    return bricks;
}

void
reports_post(struct brick *brick, GArray *reports)
{
    point_reports_sort(reports);
    g_mutex_lock(&brick->lock);
    g_autoptr(GArray) earlier = brick->reports;
    brick->reports = reports;
    g_mutex_unlock(&brick->lock);
    if (point_reports_are_equal(earlier, reports))
        return;

    g_autoptr(GPtrArray) bricks = daemon_bricks(brick->self.volume);
    for (guint i = 0; i < bricks->len; i++)
        brick_wake_replayer(bricks->pdata[i]);
}

static void
add_peer(GArray *bricks, struct peer_reports peer)
{
    g_array_ref(peer.reports);
    g_array_append_val(bricks, peer);
}

struct peer_list
reports_gather(struct brick *brick)
{
    g_autoptr(GPtrArray) bricks = daemon_bricks(brick->self.volume);
    struct peer_list peers = {reports_new_peer_array()};

    SW_FOREACH_POINTER (struct brick, local, bricks) {
        LOCK_SCOPE(&local->lock);
        if (local != brick && local->alive && local->reports && local->topology.brick_count > 0)
            add_peer(peers.bricks, (struct peer_reports){local->topology.position,
                                                         local->self.brick_id, 0, local->reports});
    }
    guint local_count = peers.bricks->len;

    LOCK_SCOPE(&brick->lock);
    const struct volume_topology *topology = &brick->topology;
    for (guint i = 0; brick->remote_reports && i < brick->remote_reports->len; i++) {
        const struct peer_reports *peer =
            &g_array_index(brick->remote_reports, struct peer_reports, i);

        if (sw_sub_sat(sw_now_ns(), peer->heard_ns) < PEER_TIMEOUT_NS)
            add_peer(peers.bricks, *peer);
    }
    peers.are_local = peers.bricks->len == local_count;
    peers.clock_offset_ns = peers.are_local ? 0 : brick->clock_offset_ns;
    if (topology->brick_count == 0)
        return peers;

    unsigned sets = topology->brick_count / topology->replica_count;
    g_autofree bool *is_present = g_new0(bool, sets + 1);
    is_present[MIN(topology->position / topology->replica_count, sets)] = true;
    for (guint i = 0; i < peers.bricks->len; i++) {
        unsigned position = g_array_index(peers.bricks, struct peer_reports, i).position;

        is_present[MIN(position / topology->replica_count, sets)] = true;
    }
    peers.is_complete = !memchr(is_present, false, sets);
    return peers;
}
