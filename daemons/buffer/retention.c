/*
 * Deleting a version that its job's retention count has let go. That takes a client: the file has
 * pointers and replicas on other bricks. It works on gfids, so no link can lead it elsewhere.
 */
#include "daemons/buffer/mover.h"
#include "lib/buffer/job.h"
#include "lib/buffer/policy/checkpoint_names.h"
#include "lib/program/brick_paths.h"
#include "lib/program/error.h"
#include "lib/program/gluster_client.h"

#include <glusterfs/api/glfs.h>

#include <glusterfs/api/glfs-handles.h>
#include <inttypes.h>

static int
connect_to_volume(struct worker *worker)
{
    if (!worker->volume)
        worker->volume = sw_gluster_connect(worker->self.volume);
    return worker->volume ? 0 : -ENOTCONN;
}

/* Removes the name, provided that it still is that of the gfid, and that this is unchanged. */
static int
remove_name(const struct worker *worker, const struct sw_dentry *place, struct sw_gfid gfid)
{
    struct sw_gfid parent_gfid = place->parent;
    struct sw_gfid found = {0};
    glfs_object_t *parent = glfs_h_create_from_handle(worker->volume, parent_gfid.bytes,
                                                      sizeof(parent_gfid.bytes), NULL);
    if (!parent)
        return sw_check(-1);

    glfs_object_t *object = glfs_h_lookupat(worker->volume, parent, place->name, NULL, 0);
    int rc = object ? sw_check((int)glfs_h_extract_handle(object, found.bytes, sizeof(found.bytes)))
                    : sw_check(-1);
    if (object)
        (void)glfs_h_close(object);
    if (rc >= 0 && !sw_gfid_equal(found, gfid))
        rc = -ECANCELED;
    if (rc >= 0 && sw_gfid_equal(gfid, worker->file.gfid))
        rc = worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_check(glfs_h_unlink(worker->volume, parent, place->name));
    (void)glfs_h_close(parent);
    return rc;
}

/* The same, with a line in the log. */
static int
remove_and_log(const struct worker *worker, const struct sw_job *job, const struct sw_dentry *place,
               struct sw_gfid gfid)
{
    g_autofree char *path = sw_brick_printable_path(worker->self.brick, gfid);
    g_autofree char *name = sw_printable(job->name);
    g_autofree char *pattern = sw_printable(job->pattern);
    int rc = remove_name(worker, place, gfid);

    if (rc == 0)
        g_message("%s: retention of job %s deleted %s: the job keeps %" PRIu64
                  " of %s, and that many later versions are on the PFS",
                  worker->self.volume, name, path, job->keep, pattern);
    return rc;
}

/* Reads the job as it is now, since its owner may have changed it after the review. */
static bool
is_still_named(const struct worker *worker, const struct move_request *move_request,
               struct sw_job *job, char path[PATH_MAX])
{
    const char *brick = worker->self.brick;
    struct sw_job_key key;

    return sw_job_of(brick, worker->file.gfid, worker->file.owner, &key, path) == 0 &&
           sw_job_id(key) == move_request->job &&
           sw_job_read(sw_brick_handle(brick, key.directory).path, key.directory, job) == 0 &&
           sw_job_keep(job) > 0 && !sw_pattern_problem(job->pattern) &&
           sw_name_of(path, job->pattern).numbered;
}

int
worker_remove(struct worker *worker, const struct move_request *move_request)
{
    const struct sw_file_info *file = &worker->file;
    const char *brick = worker->self.brick;
    struct sw_job job;
    struct sw_dentry place;
    char path[PATH_MAX];

    if (file->has_writers || file->pinned || file->modified_ns != move_request->modified_ns)
        return -ECANCELED;
    int rc = connect_to_volume(worker);
    if (rc < 0)
        return rc;
    if (!is_still_named(worker, move_request, &job, path))
        return -ECANCELED;
    rc = sw_brick_first_dentry(brick, file->gfid, &place);
    rc = rc < 0 ? rc : remove_and_log(worker, &job, &place, file->gfid);

    /* Then the directories that this has emptied, up to the one that has the version in its name.
     */
    unsigned depth = 0;
    for (const char *at = path; *at; at++)
        depth += *at == '/';
    for (; rc == 0 && depth > sw_pattern_version_depth(job.pattern); depth--) {
        struct sw_gfid directory = place.parent;

        if (sw_brick_directory_dentry(brick, directory, &place) < 0 ||
            remove_and_log(worker, &job, &place, directory) < 0)
            break;
    }
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}
