#include "daemons/spillwayd/buffer/replay/point_report.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <stdlib.h>

#define MAX_ERRNO 4095

static int
by_job(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct point_report *)a)->job, ((const struct point_report *)b)->job);
}

int
point_compare(const struct point_report *a, const struct point_report *b)
{
    return sw_order(a->number, b->number) ?: sw_order(a->time_ns, b->time_ns);
}

void
point_reports_sort(GArray *reports)
{
    g_array_sort(reports, by_job);
}

const struct point_report *
point_report_of(const GArray *reports, uint64_t job)
{
    return reports->len == 0 ? NULL
                             : bsearch(&(struct point_report){job}, reports->data, reports->len,
                                       sizeof(struct point_report), by_job);
}

bool
point_reports_are_equal(const GArray *a, const GArray *b)
{
    for (guint i = 0; a && b && a->len == b->len && i < a->len; i++) {
        const struct point_report *x = &g_array_index(a, struct point_report, i);
        const struct point_report *y = &g_array_index(b, struct point_report, i);

        if (x->job != y->job || x->number != y->number || x->time_ns != y->time_ns ||
            x->phase != y->phase || x->error != y->error || x->took_clones != y->took_clones ||
            x->has_undrained_files != y->has_undrained_files)
            return false;
    }
    return a && b && a->len == b->len;
}

uint64_t
point_message_age(const struct point_message *message, uint64_t now_ns)
{
    return sw_max(now_ns, message->sent_ns) - sw_min(now_ns, message->sent_ns);
}

char *
point_message_format(const struct point_message *message)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "2 %s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT,
                    sw_id_text(message->id).text, message->sent_ns, message->known_ns);
    SW_FOREACH_ELEMENT (const struct point_report, report, message->reports)
        g_string_append_printf(text,
                               "\n%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %u %d %u %d %d %d",
                               sw_id_text(report->job).text, report->number, report->time_ns,
                               report->urgency, report->wants_clones, report->phase, -report->error,
                               report->took_clones, report->has_undrained_files);
    return g_string_free(text, FALSE);
}

bool
point_message_parse(const char *text, struct point_message *message)
{
    static const uint64_t limits[] = {INT64_MAX, INT64_MAX, URGENCY_DRAIN, 1, PHASE_DONE, MAX_ERRNO,
                                      1,         1};
    g_autoptr(GArray) reports = g_array_new(FALSE, FALSE, sizeof(struct point_report));

    text = g_str_has_prefix(text, "2 ") ? sw_id_parse(text + 2, &message->id) : NULL;
    text = sw_parse_field(text, INT64_MAX, &message->sent_ns);
    text = sw_parse_field(text, INT64_MAX, &message->known_ns);
    while (text && *text == '\n') {
        uint64_t fields[SW_COUNT(limits)] = {0};
        uint64_t job = 0;

        text = sw_id_parse(text + 1, &job);
        for (size_t i = 0; i < SW_COUNT(limits); i++)
            text = sw_parse_field(text, limits[i], &fields[i]);
        g_array_append_vals(
            reports,
            &(struct point_report){job, fields[0], fields[1], (enum urgency)fields[2], fields[3],
                                   (enum phase)fields[4], -(int)fields[5], fields[6], fields[7]},
            1);
    }
    point_reports_sort(reports);
    message->reports = text && !*text ? g_steal_pointer(&reports) : NULL;
    return message->reports != NULL;
}

char *
point_members_format(const GArray *ids)
{
    GString *text = g_string_new("1");

    SW_FOREACH_ELEMENT (const uint64_t, id, ids)
        g_string_append_printf(text, " %s", sw_id_text(*id).text);
    return g_string_free(text, FALSE);
}

GArray *
point_members_parse(const char *text)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    uint64_t id;

    text = text[0] == '1' ? text + 1 : NULL;
    while (text && *text == ' ' && (text = sw_id_parse(text + 1, &id)))
        g_array_append_val(ids, id);
    return text && !*text ? g_steal_pointer(&ids) : NULL;
}
