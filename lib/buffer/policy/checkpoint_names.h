/*
 * What a checkpoint file's path says. Files whose paths differ only in their numbers form a series.
 * A number can be a step, a rank or an age, and the path seldom says which, so it never gives the
 * order of versions: versions.h takes that from when they were written.
 */
#ifndef SW_BUFFER_POLICY_CHECKPOINT_NAMES_H
#define SW_BUFFER_POLICY_CHECKPOINT_NAMES_H

#include <stdbool.h>
#include <stdint.h>

struct sw_checkpoint_name {
    uint64_t series; /* 0 for a file that the job's pattern leaves out */
    uint64_t label;  /* identifies the version, if the path shows which number is the step; or 0 */
    bool numbered;   /* the name is not used again, so an old version can be deleted */
    bool backup;     /* as in x_prev or x.bak: older than x, whenever it was written */
    bool temporary;  /* to be renamed when it is complete */
    bool pointer;    /* as in `latest`: names the newest version */
};

#define SW_POINTER_MAX_BYTES 65536

/* The path is below the job's directory. The pattern is valid, or empty. */
struct sw_checkpoint_name sw_checkpoint_name_of(const char *path, const char *pattern);

/*
 * A pattern is a path with {version} in it once, and * for any part of one name. It covers all
 * that is inside a directory which it matches. Returns what is wrong with it, or NULL.
 */
const char *sw_pattern_problem(const char *pattern);

/* How many directories of a valid pattern come before the name that has {version} in it. */
unsigned sw_pattern_version_depth(const char *pattern);

#endif
