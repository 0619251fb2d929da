/* Where one brick stands with one job's consistency point, and how that is written for Redis. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_REPORT_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_REPORT_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* No brick begins a phase before all have finished the ones before it. */
enum phase {
    PHASE_PREPARE, /* the data that the job had at the point reaches the PFS, in hidden copies */
    PHASE_DATA,    /* large files are shown, and all that is in directories not yet in place */
    PHASE_MOVES,   /* of directories */
    PHASE_SMALL_FILES, /* which may say that the large ones are complete */
    PHASE_POINTERS,
    PHASE_REMOVALS,
    PHASE_DIRECTORY_REMOVALS,
    PHASE_DONE,
};

/* Which objections a brick may raise against the time of a point. */
enum insistence {
    INSIST_ON_NOTHING, /* the job is in the middle of renames, removals or rewrites */
    INSIST_IF_BUSY,    /* only that it is in the middle of a long rewrite */
    INSIST_ALWAYS,
    INSIST_AND_HURRY, /* a command waits: the job's files are demoted at once */
};

struct point_report {
    uint64_t job;
    uint64_t number; /* the greatest number, and then the latest time, is the job's present point */
    uint64_t time_ns; /* by Redis's clock, if the volume has several servers */
    enum insistence insistence;
    bool snapshots;

    enum phase phase; /* the first in which this brick has work left */
    int error;        /* why the point was given up */
    bool took_snapshots;
    bool has_undrained_files;
};

static inline bool
point_is_under_way(const struct point_report *report)
{
    return report->phase != PHASE_DONE && report->error == 0;
}

/* Puts an array of reports in the order of their jobs. */
void point_reports_sort(GArray *reports);

/* In a sorted array. NULL if it says nothing of the job. */
const struct point_report *point_report_of(const GArray *reports, uint64_t job);

bool point_reports_are_equal(const GArray *a, const GArray *b);

/* The caller frees the text. */
char *point_reports_format(const GArray *reports, uint64_t brick_id, uint64_t sent_ns);

/* Returns a sorted array; or NULL for damage or an unknown version. */
GArray *point_reports_parse(const char *text, uint64_t *brick_id, uint64_t *sent_ns);

#endif
