#include "daemons/spillwayd/buffer/replay/reports.h"

#define SILENCE_NS (5 * SW_SECOND_NS) /* after which another server's brick counts as down */

static void
clear_member(gpointer member)
{
    g_array_unref(((struct member *)member)->reports);
}

GArray *
members_new(void)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(struct member));

    g_array_set_clear_func(members, clear_member);
    return members;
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
add_member(GArray *members, struct member member)
{
    g_array_ref(member.reports);
    g_array_append_val(members, member);
}

struct others
reports_gather(struct brick *brick)
{
    g_autoptr(GPtrArray) bricks = daemon_bricks(brick->self.volume);
    struct others others = {members_new()};

    for (guint i = 0; i < bricks->len; i++) {
        struct brick *local = bricks->pdata[i];

        LOCK_SCOPE(&local->lock);
        if (local != brick && local->alive && local->reports && local->layout.brick_count > 0)
            add_member(others.members, (struct member){local->layout.position, local->self.brick_id,
                                                       0, local->reports});
    }
    guint local_count = others.members->len;

    LOCK_SCOPE(&brick->lock);
    const struct volume_layout *layout = &brick->layout;
    for (guint i = 0; brick->remote_members && i < brick->remote_members->len; i++) {
        const struct member *member = &g_array_index(brick->remote_members, struct member, i);

        if (sw_sub_sat(sw_now_ns(), member->heard_ns) < SILENCE_NS)
            add_member(others.members, *member);
    }
    others.are_local = others.members->len == local_count;
    others.clock_offset_ns = others.are_local ? 0 : brick->clock_offset_ns;
    if (layout->brick_count == 0)
        return others;

    unsigned sets = layout->brick_count / layout->replica_count;
    g_autofree bool *is_present = g_new0(bool, sets + 1);
    is_present[MIN(layout->position / layout->replica_count, sets)] = true;
    for (guint i = 0; i < others.members->len; i++) {
        unsigned position = g_array_index(others.members, struct member, i).position;

        is_present[MIN(position / layout->replica_count, sets)] = true;
    }
    others.is_complete = !memchr(is_present, false, sets);
    return others;
}
