#include "xlators/buffer/tier/jobs.h"

#include "lib/buffer/job.h"

uint64_t
tier_jobs_of_file(const struct tier *tier, struct sw_gfid file)
{
    struct sw_job_key key;
    struct stat status;

    return lstat(sw_brick_handle(tier->self.brick, file).path, &status) == 0 &&
                   sw_job_of(tier->self.brick, file, status.st_uid, &key, NULL) == 0
               ? sw_job_id(key)
               : 0;
}

/* A job's own directory belongs to it, so that it is renamed or removed in step with its files. */
uint64_t
tier_jobs_of_dentry(const struct tier *tier, struct sw_gfid parent, struct sw_gfid object,
                    bool is_directory, uid_t owner)
{
    const char *brick = tier->self.brick;
    struct sw_job_key key = {is_directory ? object : sw_root_gfid, owner};
    struct sw_job job;

    if (is_directory && sw_job_read(sw_brick_handle(brick, object).path, object, &job) == 0)
        return sw_job_id((struct sw_job_key){object, SW_ANY_OWNER});
    return sw_job_above(brick, parent, &key, NULL) == 0 ? sw_job_id(key) : 0;
}
