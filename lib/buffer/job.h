/*
 * What users mark in a volume: a job on its directory, and pins on files. Both are user.*
 * attributes, because Gluster carries those through self-heal, add-brick and rebalance. Each names
 * its own gfid, so that the copy which `cp -a` makes is void. See docs/reference/formats.md.
 */
#ifndef SW_BUFFER_JOB_H
#define SW_BUFFER_JOB_H

#include "lib/common/brick.h"

#include <string.h>

#define SW_MARK_PREFIX "user.spillway."
#define SW_JOB_XATTR SW_MARK_PREFIX "job"
#define SW_PIN_XATTR SW_MARK_PREFIX "pin"

static inline bool
sw_is_mark(const char *xattr)
{
    return strncmp(xattr, SW_MARK_PREFIX, strlen(SW_MARK_PREFIX)) == 0;
}

#define SW_JOB_NAME_MAX 128
#define SW_JOB_PATTERN_MAX 200
#define SW_JOB_TEXT_SIZE 600
#define SW_JOB_MAX_DEPTH 32 /* a deeper directory's handle is too long a chain of links */
#define SW_JOB_MAX_NODES 10000000
#define SW_JOB_MAX_KEEP 100
#define SW_JOB_MAX_CAPACITY (UINT64_C(1) << 60)

/* A job's record. Zero stands for a value that the user did not give. */
struct sw_job {
    struct sw_gfid directory;
    uint64_t nodes;
    uint64_t node_mtbf_ns;
    uint64_t period_ns;
    uint64_t keep;
    uint64_t added_seconds; /* Unix times */
    uint64_t failures;
    uint64_t failed_seconds;
    char name[SW_JOB_NAME_MAX + 1];
    char pattern[SW_JOB_PATTERN_MAX + 1];
    uint64_t capacity_bytes;
};

/* How many versions retention keeps, or 0 for all: it deletes only what a pattern names. */
static inline uint64_t
sw_job_keep(const struct sw_job *job)
{
    return job && job->pattern[0] ? job->keep : 0;
}

void sw_job_format(const struct sw_job *job, char text[SW_JOB_TEXT_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_job_parse(const char *text, struct sw_job *job);

/* From a directory, on a brick or in a mount. -ENODATA if no job is registered on it. */
int sw_job_read(const char *path, struct sw_gfid directory, struct sw_job *job);

struct sw_pin_text {
    char text[2 + SW_GFID_TEXT_LENGTH + 1];
};

struct sw_pin_text sw_pin_text(struct sw_gfid file);
bool sw_is_pinned(const char *path, struct sw_gfid file);

#define SW_ANY_OWNER UINT32_MAX

/* A registered directory with SW_ANY_OWNER, or else a top directory and the files' owner. */
struct sw_job_key {
    struct sw_gfid directory;
    uint32_t owner;
};

/* The same on every brick. */
uint64_t sw_job_id(struct sw_job_key key);

/*
 * Finds the job of a file or symbolic link from a brick's handles. `path`, unless NULL, gets its
 * path below the job's directory, without the leading directories that do not fit. A stripe file
 * has the job and the path of the whole file.
 */
int sw_job_of(const char *brick, struct sw_gfid file, uint32_t owner, struct sw_job_key *key,
              char path[PATH_MAX]);

/*
 * The same, starting from an object's parent directory. The caller sets `key` and `path` to what
 * they would be if the parent were the volume's root.
 */
int sw_job_above(const char *brick, struct sw_gfid parent, struct sw_job_key *key,
                 char path[PATH_MAX]);

#endif
