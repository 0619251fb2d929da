#include "cli/simulator/trace.h"

#include "lib/common/io.h"
#include "lib/program/text_file.h"

#include <math.h>

#define FIELDS 18
#define LARGEST 1e10

enum field {
    SUBMITTED = 1,
    RUNS = 3,
    PROCESSORS,
    REQUESTED_PROCESSORS = 7,
    REQUESTED_TIME
};

static bool
read_fields(const char *line, double fields[FIELDS], GError **error)
{
    for (int i = 0; i < FIELDS; i++) {
        char *end;

        fields[i] = g_ascii_strtod(line, &end);
        if (end == line || !strchr(" \t", *end) || !(fabs(fields[i]) <= LARGEST))
            return sw_fail(error, "field %d of %d is missing, or no number of up to ten digits",
                           i + 1, FIELDS);
        line = end;
    }
    return true;
}

static int
by_submission(gconstpointer a, gconstpointer b)
{
    return sw_order_real(((const struct trace_job *)a)->submitted,
                         ((const struct trace_job *)b)->submitted);
}

GArray *
trace_parse(const char *name, const char *text, size_t length, GError **error)
{
    if (length >= 2 && memcmp(text, "\x1f\x8b", 2) == 0) {
        sw_fail(error, "%s is compressed: gunzip it", name);
        return NULL;
    }
    g_autofree char *plain = sw_text_plain(name, text, length, TRACE_MAX_BYTES, error);
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(struct trace_job));
    double fields[FIELDS] = {0};
    unsigned number = 1;

    for (char *rest = plain, *line; (line = strsep(&rest, "\n")); number++) {
        if (strchr(";#", *g_strstrip(line)))
            continue;
        if (!read_fields(line, fields, error)) {
            g_prefix_error(error, "%s:%u: ", name, number);
            return NULL;
        }
        struct trace_job job = {fields[SUBMITTED], fields[RUNS],
                                fmax(fields[REQUESTED_TIME], fields[RUNS]),
                                fields[fields[PROCESSORS] > 0 ? PROCESSORS : REQUESTED_PROCESSORS]};
        if (job.submitted >= 0 && job.runs > 0 && job.processors > 0)
            g_array_append_val(jobs, job);
    }
    if (plain && jobs->len == 0)
        sw_fail(error, "%s has no job that ran", name);
    g_array_sort(jobs, by_submission);
    return jobs->len > 0 ? g_steal_pointer(&jobs) : NULL;
}
