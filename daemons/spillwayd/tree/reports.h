/*
 * What bricks tell each other about consistency points. Each says only where it stands itself, so
 * there is no leader. Bricks of one server read each other's reports in memory, and the others'
 * come through Redis.
 */
#ifndef SW_REPORTS_H
#define SW_REPORTS_H

#include "daemons/spillwayd/brick.h"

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
    uint64_t time_ns;
    enum insistence insistence;
    bool snapshots;

    enum phase phase; /* the first in which this brick has work left */
    int error;        /* why the point was given up */
    bool took_snapshots;
    bool has_undrained_files;
};

/* Another brick of the volume, as last heard of. */
struct member {
    unsigned position; /* among the volume's bricks */
    uint64_t heard_ns; /* monotonic */
    GArray *reports;   /* by job. Never changed, only replaced */
};

GArray *members_new(void);

struct others {
    GArray *members;  /* the ones that are running */
    bool is_complete; /* with this brick, they have a replica of every file */
    bool are_local;   /* all of them */
};

/* Takes the array, and wakes this server's other bricks if it says something new. */
void reports_post(struct brick *brick, GArray *reports);

/* The caller drops the members. */
struct others reports_gather(struct brick *brick);

/* NULL if the member says nothing of the job. */
const struct point_report *report_of(const struct member *member, uint64_t job);

bool reports_are_equal(const GArray *a, const GArray *b);

#endif
