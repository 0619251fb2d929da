#include "cli/buffer/job_options.h"

#include "lib/buffer/job.h"
#include "lib/buffer/policy/checkpoint_names.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#define AT(member) offsetof(struct sw_job, member)

const struct option_row job_add_options[] = {
    {"PATH", "The directory that the job writes in; required", {"dir"}},
    {"N",
     "How many nodes it runs on",
     {"nodes", NULL, AT(nodes), "a number from 1 to 10000000", .parse = sw_parse_count, 1,
      SW_JOB_MAX_NODES}},
    {"TIME",
     "One node's mean time between failures",
     {"mtbf", NULL, AT(node_mtbf_ns), "a time from 1s to 292y, such as 5y",
      .parse = sw_parse_duration, SW_SECOND_NS, INT64_MAX}},
    {"TIME",
     "The time from one checkpoint to the next",
     {"period", NULL, AT(period_ns), "a time from 100ms to 1y, such as 1h",
      .parse = sw_parse_duration, 100 * SW_MILLISECOND_NS, 365 * SW_DAY_NS}},
    {"N",
     "Delete all but the newest N versions that --pattern names, from the PFS too",
     {"keep", NULL, AT(keep), "a number from 1 to 100, or all", .parse = sw_parse_count, 1,
      SW_JOB_MAX_KEEP, "|all|"}},
    {"SIZE",
     "The most that it keeps on the SSD; its oldest files make way",
     {"capacity", NULL, AT(capacity_bytes), "a size from 1M to 1024P, such as 500G",
      .parse = sw_parse_size, SW_MIB, SW_JOB_MAX_CAPACITY}},
    {"PATTERN", "Which files are checkpoints, as in 'restart.*.{version}'", {"pattern"}},
    {NULL},
};

bool
job_options_check(const char *name, const char *value, GError **error)
{
    const struct option_row *row = job_add_options;
    struct sw_job job;

    while (strcmp(row->key.name, name) != 0)
        row++;
    if (row->key.parse)
        return sw_key_file_set(&row->key, &job, value, error);
    if (sw_pattern_problem(value))
        return sw_fail(error, "the pattern will not do: %s", sw_pattern_problem(value));
    return (!strchr(value, '\n') && strlen(value) <= SW_JOB_PATTERN_MAX) ||
           sw_fail(error, "a pattern is up to %d bytes on one line", SW_JOB_PATTERN_MAX);
}
