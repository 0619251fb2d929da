/* spillway report. The page has no script, and add() escapes every text in it. */
#include "cli/monitor/jobs.h"
#include "cli/monitor/timeline.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <math.h>

/* In the units of a chart's viewBox. */
#define LEFT 150.0
#define WIDTH 810.0
#define MARGIN 40.0
#define TOP 10.0
#define HEIGHT 140.0
#define LANE 20.0
#define MAX_LANES 30
#define LABEL_CHARACTERS 18
#define TICKS 5

static const char style[] =
    ":root{color-scheme:light "
    "dark;--used:#9ec5e8;--dirty:#d9730d;--written:#2171b5;--demoted:#238b45}"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:1000px;margin:2em auto;padding:0 1em}"
    "h2{margin:1.4em 0 0;font-size:1.15em}p{margin:.3em 0}li,td,p{overflow-wrap:anywhere}"
    ".wide{overflow-x:auto}svg{min-width:700px;font-size:12px;fill:currentColor}"
    "line{stroke:#8884}rect{fill:var(--written)}.problem{color:#d33}"
    "path{fill:none;stroke:var(--c);stroke-width:1.5}path.area{fill:var(--c);stroke:none}"
    ".used{--c:var(--used)}.dirty{--c:var(--dirty)}.written{--c:var(--written)}"
    ".demoted{--c:var(--demoted)}.limit{--c:#c2c;stroke-dasharray:5 3}"
    "span{white-space:nowrap}span::before{content:'';display:inline-block;width:.8em;height:.8em;"
    "margin:0 .3em 0 .8em;background:var(--c)}"
    "table{border-collapse:collapse}td,th{padding:.1em .8em;text-align:right;white-space:nowrap}"
    "td:first-child,th:first-child{text-align:left;padding-left:0}";

struct settings {
    uint64_t span_ns;
};

const struct option_row report_options[] = {
    {"FILE", "Write the page there, instead of printing it", {"output"}},
    {"TIME",
     "Go back no further than this",
     {"since", NULL, offsetof(struct settings, span_ns), "a time of at least 1s, such as 2h",
      .parse = sw_parse_duration, SW_SECOND_NS, INT64_MAX}},
    {NULL},
};

/* The format is markup, and the arguments are text. */
static void G_GNUC_PRINTF(2, 3) add(GString *page, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(page, markup);
}

static char *
time_text(double time, const char *format)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local((gint64)fmin(fmax(time, 0), 1e10));

    return g_date_time_format(date, format);
}

static double
x_of(const struct timeline *timeline, double time)
{
    return LEFT +
           WIDTH * fmin(fmax((time - timeline->began) / (timeline->ended - timeline->began), 0), 1);
}

static void
begin_chart(GString *page, const struct timeline *timeline, const char *id, double height)
{
    double span = timeline->ended - timeline->began;

    add(page,
        "<div class=wide><svg id=%s role=img aria-label='%s over time' viewBox='0 0 %.0f %.0f'>\n",
        id, id, LEFT + WIDTH + MARGIN, TOP + height + LANE);
    for (int i = 0; i <= TICKS; i++) {
        g_autofree char *label =
            time_text(timeline->began + span * i / TICKS, span < 86400 ? "%T" : "%m-%d %R");
        double x = LEFT + WIDTH * i / TICKS;

        add(page, "<line x1='%.0f' x2='%.0f' y1='%.0f' y2='%.0f'/>", x, x, TOP, TOP + height);
        add(page, "<text x='%.0f' y='%.0f' text-anchor=middle>%s</text>\n", x, TOP + height + 15,
            label);
    }
}

static void
add_scale(GString *page, double most, const char *unit)
{
    for (int i = 0; i <= 2; i++) {
        double y = TOP + HEIGHT - HEIGHT * i / 2;

        add(page, "<line x1='%.0f' x2='%.0f' y1='%.0f' y2='%.0f'/>", LEFT, LEFT + WIDTH, y, y);
        add(page, "<text x='%.0f' y='%.0f' text-anchor=end>%s%s</text>\n", LEFT - 8, y + 4,
            sw_size_text((uint64_t)(most * i / 2)).text, unit);
    }
}

static void
add_series(GString *page, const double *values, double most, const char *class, bool filled)
{
    add(page, "<path class='%s%s' d='M%.0f %.0f", class, filled ? " area" : "", LEFT, TOP + HEIGHT);
    for (int i = 0; i < TIMELINE_POINTS; i++) {
        bool goes_on = filled || (i > 0 && !isnan(values[i - 1]));

        if (!isnan(values[i]))
            add(page, "%s%.1f %.1fH%.1f", goes_on ? "L" : "M", LEFT + WIDTH * i / TIMELINE_POINTS,
                TOP + HEIGHT * (1 - fmin(values[i] / most, 1)),
                LEFT + WIDTH * (i + 1) / TIMELINE_POINTS);
    }
    if (filled)
        add(page, "V%.0fZ", TOP + HEIGHT);
    add(page, "'/>\n");
}

static void
add_fill(GString *page, const struct timeline *timeline)
{
    double most = fmax(timeline->capacity, 1);

    add(page, "<h2>Fill</h2><p>Of the SSDs' capacity: <span class=used>in use</span> "
              "<span class=dirty>not yet on the PFS</span></p>\n");
    begin_chart(page, timeline, "fill", HEIGHT);
    add_series(page, timeline->series[SERIES_USED], most, "used", true);
    add_series(page, timeline->series[SERIES_DIRTY], most, "dirty", true);
    add_scale(page, most, "");
    add(page, "</svg></div>\n");
}

static void
add_rates(GString *page, const struct timeline *timeline)
{
    double most = SW_MIB;

    for (int series = SERIES_WRITTEN; series < SERIES_COUNT; series++) {
        for (int i = 0; i < TIMELINE_POINTS; i++)
            most = fmax(most, timeline->series[series][i]);
    }
    add(page,
        "<h2>Rates and throttle</h2><p>Over all bricks: <span class=written>jobs' writes</span> "
        "<span class=demoted>demotion</span> <span class=limit>its limit, while every brick has "
        "one</span></p>\n");
    begin_chart(page, timeline, "rates", HEIGHT);
    add_scale(page, most, "/s");
    add_series(page, timeline->series[SERIES_WRITTEN], most, "written", false);
    add_series(page, timeline->series[SERIES_DEMOTED], most, "demoted", false);
    add_series(page, timeline->series[SERIES_LIMIT], most, "limit", false);
    add(page, "</svg></div>\n");
}

/* One job's checkpoints. */
struct lane {
    const struct checkpoint *first;
    unsigned count;
    uint64_t bytes;
    double seconds;
};

static int
largest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct lane *)b)->bytes, ((const struct lane *)a)->bytes);
}

static GArray *
find_lanes(const GArray *checkpoints)
{
    GArray *lanes = g_array_new(FALSE, FALSE, sizeof(struct lane));

    for (guint i = 0; i < checkpoints->len; i++) {
        const struct checkpoint *checkpoint = &g_array_index(checkpoints, struct checkpoint, i);

        if (i == 0 || checkpoint[-1].job != checkpoint->job)
            g_array_append_vals(lanes, &(struct lane){checkpoint}, 1);
        struct lane *lane = &g_array_index(lanes, struct lane, lanes->len - 1);
        lane->count++;
        lane->bytes += checkpoint->bytes;
        lane->seconds += fmax(checkpoint->ended - checkpoint->began, 0);
    }
    g_array_sort(lanes, largest_first);
    return lanes;
}

static void
add_lane(GString *page, const struct timeline *timeline, const struct lane *lane, double y)
{
    const char *name = lane->first->name;
    bool is_long = g_utf8_strlen(name, -1) > LABEL_CHARACTERS;
    g_autofree char *label =
        is_long ? g_utf8_substring(name, 0, LABEL_CHARACTERS - 1) : g_strdup(name);

    add(page, "<text x='%.0f' y='%.0f' text-anchor=end>%s%s<title>%s</title></text>\n", LEFT - 8,
        y + 14, label, is_long ? "…" : "", name);
    for (const struct checkpoint *one = lane->first; one < lane->first + lane->count; one++) {
        g_autofree char *when = time_text(one->began, "%F %T");
        double x = x_of(timeline, one->began);

        add(page,
            "<rect x='%.1f' y='%.0f' width='%.1f' height=14><title>%s: %s in %s</title></rect>\n",
            x, y + 3, fmax(x_of(timeline, one->ended) - x, 2), when, sw_size_text(one->bytes).text,
            sw_duration_text(fmax(one->ended - one->began, 0)).text);
    }
}

static void
add_checkpoints(GString *page, const struct timeline *timeline, const GArray *lanes)
{
    guint shown = MIN(lanes->len, MAX_LANES);

    add(page, "<h2>Checkpoints</h2><p>%s%s</p>\n",
        shown ? "Each bar is a burst of writes; point at one for its size."
              : "No job has written in this time.",
        shown < lanes->len ? " Only the jobs that wrote most are drawn." : "");
    if (shown == 0)
        return;
    begin_chart(page, timeline, "checkpoints", shown * LANE);
    for (guint i = 0; i < shown; i++)
        add_lane(page, timeline, &g_array_index(lanes, struct lane, i), TOP + i * LANE);
    add(page, "</svg></div>\n");
}

static void
add_jobs(GString *page, const GArray *lanes)
{
    add(page,
        "<h2>Jobs</h2><div class=wide><table><tr><th>Job<th>Bursts<th>Written<th>Mean time\n");
    SW_FOREACH_ELEMENT (const struct lane, lane, lanes)
        add(page, "<tr><td>%s<td>%u<td>%s<td>%s\n", lane->first->name, lane->count,
            sw_size_text(lane->bytes).text, sw_duration_text(lane->seconds / lane->count).text);
    add(page, "</table></div>\n");
}

static void
add_heading(GString *page, const json_t *status, const struct timeline *timeline)
{
    g_autofree char *began = time_text(timeline->began, "%F %T");
    g_autofree char *ended = time_text(timeline->ended, "%F %T %Z");

    add(page,
        "<!DOCTYPE html><html lang=en><meta charset=utf-8>"
        "<meta name=viewport content='width=device-width'><link rel=icon href='data:,'>"
        "<title>Spillway: %s</title>\n",
        sw_json_text(status, "volume"));
    g_string_append_printf(page, "<style>%s</style>\n", style);
    add(page, "<h1>Volume %s</h1><p>From %s to %s.</p>\n", sw_json_text(status, "volume"), began,
        ended);
    add(page, "<p>Now %s: %s of %s in use, and %s not yet on %s.</p>\n",
        json_is_true(json_object_get(status, "healthy")) ? "healthy" : "NOT HEALTHY",
        member_size_text(status, "used_bytes").text,
        member_size_text(status, "capacity_bytes").text,
        member_size_text(status, "dirty_bytes").text, sw_json_text(status, "pfs"));
    SW_FOREACH_JSON (problem, json_object_get(status, "problems"))
        add(page, "<p class=problem>%s</p>\n", json_string_value(problem));
}

static void
name_jobs(const json_t *bricks)
{
    SW_FOREACH_JSON (brick, bricks) {
        SW_FOREACH_JSON (burst, json_object_get(brick, "bursts")) {
            g_autofree char *label =
                jobs_label(sw_json_text(burst, "name"), (uint32_t)sw_json_count(burst, "owner"));

            json_object_set_new(burst, "name", json_string(label));
        }
    }
}

bool
command_report(struct invocation *call, GError **error)
{
    struct settings settings = {INT64_MAX};

    call->misused = !read_options(call, &settings, error);
    g_auto(buffer_t) buffer = {0};
    g_autoptr(json_t) status =
        call->misused || !buffer_open(&buffer, call, call->volume, error)
            ? NULL
            : buffer_ask(&buffer, json_pack("{ss sb}", "op", "status", "all_features", true),
                         error);
    g_autoptr(json_t) reply = status ? jobs_ask(&buffer, settings.span_ns, error) : NULL;
    if (!reply)
        return false;

    const json_t *bricks = json_object_get(reply, "bricks");
    name_jobs(bricks);

    g_auto(timeline_t) timeline;
    timeline_init(&timeline, bricks);
    g_autoptr(GArray) lanes = find_lanes(timeline.checkpoints);
    g_autoptr(GString) page = g_string_new(NULL);

    add_heading(page, status, &timeline);
    add_checkpoints(page, &timeline, lanes);
    add_fill(page, &timeline);
    add_rates(page, &timeline);
    if (lanes->len > 0)
        add_jobs(page, lanes);
    return print_document(call, page, error);
}
