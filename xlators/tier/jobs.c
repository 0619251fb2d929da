#include "xlators/tier/jobs.h"

#include "lib/format/job.h"

uint64_t
tier_job_of_file(const struct tier *tier, struct sw_gfid file)
{
    struct sw_job_key key;
    struct stat status;

    return lstat(sw_brick_handle(tier->self.brick, file).path, &status) == 0 &&
                   sw_job_of(tier->self.brick, file, status.st_uid, &key, NULL) == 0
               ? sw_job_id(key)
               : 0;
}

static bool
is_registered(const char *brick, struct sw_gfid directory)
{
    struct sw_job job;

    return sw_job_read(sw_brick_handle(brick, directory).path, directory, &job) == 0;
}

/* A job's own directory belongs to it, so that it is renamed or removed in step with its files. */
uint64_t
tier_job_in(const struct tier *tier, struct sw_gfid parent, struct sw_gfid object,
            bool is_directory, uid_t owner)
{
    const char *brick = tier->self.brick;
    struct sw_gfid top = is_directory ? object : sw_root_gfid;
    struct sw_place place = {parent};

    if (is_directory && is_registered(brick, object))
        return sw_job_id((struct sw_job_key){object, SW_ANY_OWNER});
    for (unsigned depth = 0; depth <= SW_MAX_DEPTH; depth++) {
        if (is_registered(brick, place.parent))
            return sw_job_id((struct sw_job_key){place.parent, SW_ANY_OWNER});
        if (sw_gfid_equal(place.parent, sw_root_gfid))
            return sw_job_id((struct sw_job_key){top, owner});
        top = place.parent;
        if (sw_brick_directory_place(brick, top, &place) < 0)
            break;
    }
    return 0;
}
