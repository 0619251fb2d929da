/* One brick's progress with one job's consistency point, and the text that carries it in Redis. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_REPORT_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_POINT_REPORT_H

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* No brick begins a phase before all have finished the ones before it. */
enum phase {
    PHASE_PREPARE, /* the data that the job had at the point reaches the PFS, in hidden copies */
    PHASE_DATA,    /* large files are shown, and all that is in directories not yet in place */
    PHASE_MOVES,   /* of directories */
    PHASE_SMALL_FILES, /* which may be markers that the large files are complete */
    PHASE_POINTERS,
    PHASE_REMOVALS,
    PHASE_DIRECTORY_REMOVALS,
    PHASE_DONE,
};

/* How long a point has been needed. The higher, the fewer reasons a brick has to refuse it. */
enum urgency {
    URGENCY_LOW,    /* refused while the job is renaming, removing or rewriting files */
    URGENCY_MEDIUM, /* refused only during a long rewrite */
    URGENCY_HIGH,   /* never refused */
    URGENCY_DRAIN,  /* a command is waiting, so the job's files are demoted at once */
};

struct point_report {
    uint64_t job;
    uint64_t number;  /* counts the job's points; 0 if the brick knows of none */
    uint64_t time_ns; /* by Redis's clock, if the volume has several servers */
    enum urgency urgency;
    bool wants_clones; /* the translator clones a revision before the job destroys it */

    enum phase phase; /* the first in which this brick has work left */
    int error;        /* why the point was abandoned */
    bool took_clones;
    bool has_undrained_files;
};

static inline bool
point_is_under_way(const struct point_report *report)
{
    return report->phase != PHASE_DONE && report->error == 0;
}

/* Whether the point failed because the job destroys revisions faster than they are demoted. */
static inline bool
point_has_lost_revision(const struct point_report *report)
{
    return report->error == -ESTALE || report->error == -ETXTBSY ||
           (report->error == -EAGAIN && report->wants_clones);
}

/* Positive if `a` supersedes `b`: the greater number wins, and then the later time. */
int point_compare(const struct point_report *a, const struct point_report *b);

/* Puts an array of reports in the order of their jobs. */
void point_reports_sort(GArray *reports);

/* Searches a sorted array. NULL if it has no report for the job. */
const struct point_report *point_report_of(const GArray *reports, uint64_t job);

bool point_reports_are_equal(const GArray *a, const GArray *b);

/* A brick's reports, or the sums that it is sent. Times are by Redis's clock. */
struct point_message {
    uint64_t id; /* of the brick; or with sums, of the list of members */
    uint64_t sent_ns;
    uint64_t known_ns; /* as of which the brick has nothing waiting of any other job */
    GArray *reports;   /* sorted */
};

/* One from the future counts as old too. */
uint64_t point_message_age(const struct point_message *message, uint64_t now_ns);

/* The caller frees the texts. Parsing fails for damage or an unknown version. */
char *point_message_format(const struct point_message *message);
bool point_message_parse(const char *text, struct point_message *message);
char *point_members_format(const GArray *ids);
GArray *point_members_parse(const char *text);

#endif
