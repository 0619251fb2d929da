/* What one brick has of a job, or several together. See docs/reference/formats.md. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_DIGEST_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_DIGEST_H

#include "lib/buffer/job.h"
#include "lib/buffer/policy/forecast.h"
#include "lib/buffer/policy/host_count.h"
#include "lib/buffer/policy/versions.h"

#define DIGEST_MAX_GROUPS 1024
#define DIGEST_MAX_BYTES (1 << 20)

/* Times are Unix times. */
struct digest {
    struct sw_job_key job;
    uint64_t active_ns;  /* when it last wrote */
    uint64_t horizon_ns; /* numbered groups that ended by then may have been left out */
    uint64_t gap_ns;     /* that separates its versions */
    uint64_t ssd_bytes;
    uint64_t dirty_bytes;
    struct sw_hosts hosts;
    struct sw_burst_history burst_history;
    size_t file_group_count;
    struct sw_file_group *file_groups;
};

/* Leaves out all but DIGEST_MAX_GROUPS of the groups, and moves the horizon. It reorders them. */
void digest_limit(struct digest *digest);

/* The sum of two digests of one job. Its bursts have no bytes. */
struct digest *digest_merge(const struct digest *first, const struct digest *second);

/* Adds all but the file groups, and the bytes of bursts. */
void digest_add_figures(struct digest *sum, const struct digest *digest);

/* The caller frees the text. */
char *digest_format(const struct digest *digest);

/* NULL if it is malformed or of another version. */
struct digest *digest_parse(const char *text);
void digest_free(void *digest);

#endif
