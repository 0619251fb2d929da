/*
 * Deletes a checkpoint version that exceeds its job's retention count. That needs a client, since
 * the file has link files and replicas on other bricks. It works by gfid, so no symbolic link can
 * redirect it.
 */
#include "daemons/buffer/mover.h"
#include "lib/buffer/job.h"
#include "lib/buffer/policy/checkpoint_names.h"
#include "lib/program/brick_paths.h"
#include "lib/program/error.h"

#include <glusterfs/api/glfs.h>

#include <glusterfs/api/glfs-handles.h>
#include <inttypes.h>

/*
 * Removes the name, provided that it still belongs to the gfid and the claimed file is unchanged.
 */
static int
remove_name(const struct mover *mover, const struct sw_dentry *dentry, struct sw_gfid gfid)
{
    struct sw_gfid parent_gfid = dentry->parent;
    struct sw_gfid found = {0};
    glfs_object_t *parent = glfs_h_create_from_handle(mover->volume, parent_gfid.bytes,
                                                      sizeof(parent_gfid.bytes), NULL);
    if (!parent)
        return sw_check(-1);

    glfs_object_t *object = glfs_h_lookupat(mover->volume, parent, dentry->name, NULL, 0);
    int rc = object ? sw_check((int)glfs_h_extract_handle(object, found.bytes, sizeof(found.bytes)))
                    : sw_check(-1);
    if (object)
        (void)glfs_h_close(object);
    if (rc >= 0 && !sw_gfid_equal(found, gfid))
        rc = -ECANCELED;
    if (rc >= 0 && sw_gfid_equal(gfid, mover->file.gfid))
        rc = mover_call(mover, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_check(glfs_h_unlink(mover->volume, parent, dentry->name));
    (void)glfs_h_close(parent);
    return rc;
}

/* The same, with a line in the log. */
static int
remove_and_log(const struct mover *mover, const struct sw_job *job, const struct sw_dentry *dentry,
               struct sw_gfid gfid)
{
    g_autofree char *path = sw_brick_printable_path(mover->self.brick, gfid);
    g_autofree char *name = sw_printable(job->name);
    g_autofree char *pattern = sw_printable(job->pattern);
    int rc = remove_name(mover, dentry, gfid);

    if (rc == 0)
        g_message("%s: retention of job %s deleted %s: the job keeps %" PRIu64
                  " of %s, and that many later versions are on the PFS",
                  mover->self.volume, name, path, job->keep, pattern);
    return rc;
}

/* Reads the job as it is now, since its owner may have changed it after the review. */
static bool
still_matches_pattern(const struct mover *mover, const struct move_request *request,
                      struct sw_job *job, char path[PATH_MAX])
{
    const char *brick = mover->self.brick;
    struct sw_job_key key;

    return sw_job_of(brick, mover->file.gfid, mover->file.owner, &key, path) == 0 &&
           sw_job_id(key) == request->job &&
           sw_job_read(sw_brick_handle(brick, key.directory).path, key.directory, job) == 0 &&
           sw_job_keep(job) > 0 && !sw_pattern_problem(job->pattern) &&
           sw_checkpoint_name_of(path, job->pattern).numbered;
}

int
mover_remove_version(struct mover *mover, const struct move_request *request)
{
    const struct sw_file_info *file = &mover->file;
    const char *brick = mover->self.brick;
    struct sw_job job;
    struct sw_dentry dentry;
    char path[PATH_MAX];

    if (file->has_writers || file->pinned || file->modified_ns != request->modified_ns)
        return -ECANCELED;
    int rc = mover_connect(mover);
    if (rc < 0)
        return rc;
    if (!still_matches_pattern(mover, request, &job, path))
        return -ECANCELED;
    rc = sw_brick_first_dentry(brick, file->gfid, &dentry);
    rc = rc < 0 ? rc : remove_and_log(mover, &job, &dentry, file->gfid);

    /* Remove the emptied directories, up to the one that has the version in its name. */
    unsigned depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    for (; rc == 0 && depth > sw_pattern_version_depth(job.pattern); depth--) {
        struct sw_gfid directory = dentry.parent;

        if (sw_brick_directory_dentry(brick, directory, &dentry) < 0 ||
            remove_and_log(mover, &job, &dentry, directory) < 0)
            break;
    }
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}
