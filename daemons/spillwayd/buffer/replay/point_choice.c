#include "daemons/spillwayd/buffer/replay/point_choice.h"

/* The index after the last peer's stands for this brick. */
static const struct point_report *
report_at(const struct point_report *own, const GPtrArray *peers, guint index)
{
    return index == peers->len ? own : point_report_of(peers->pdata[index], own->job);
}

struct point_summary
point_choice_summarize(const struct point_report *own, const GPtrArray *peers)
{
    struct point_summary summary = {*own, PHASE_DONE};

    for (guint i = 0; i < peers->len; i++) {
        const struct point_report *report = report_at(own, peers, i);

        if (report && point_compare(report, &summary.point) > 0)
            summary.point = *report;
    }
    for (guint i = 0; i <= peers->len; i++) {
        const struct point_report *report = report_at(own, peers, i);

        if (!report || point_compare(report, &summary.point) != 0) {
            summary.slowest_phase = PHASE_PREPARE;
            summary.is_anything_undrained = true;
            continue;
        }
        summary.slowest_phase = MIN(summary.slowest_phase, report->phase);
        summary.is_under_way |= point_is_under_way(report);
        summary.is_anything_undrained |= report->has_undrained_files;
        summary.point.took_clones |= report->took_clones;
        summary.point.error = summary.point.error ?: report->error;
    }
    summary.is_under_way = summary.is_under_way && summary.point.error == 0;
    return summary;
}

bool
point_choice_needs_clones(const struct point_summary *last, enum urgency urgency)
{
    const struct point_report *point = &last->point;

    /* A drain first tries a point without clones, which may leave much less to demote. */
    if (urgency == URGENCY_DRAIN && point->urgency != URGENCY_DRAIN)
        return false;
    return point_has_lost_revision(point) ||
           (point->error == 0 && point->took_clones && !last->is_under_way);
}

/*
 * The brick that finishes last may propose the next point before the others have seen it finish.
 * Only a drain's point is proposed while another is under way, so any other proves completion.
 */
bool
point_choice_was_completed(const struct point_report *own, const struct point_report *latest)
{
    return own->phase == PHASE_DONE && own->error == 0 && latest->number > own->number &&
           (latest->urgency != URGENCY_DRAIN || own->urgency == URGENCY_DRAIN);
}
