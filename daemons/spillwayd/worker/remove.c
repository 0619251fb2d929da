/*
 * Deleting a version that its job's retention count has let go. That takes a client: the file has
 * pointers and replicas on other bricks. It works on gfids, so no link can lead it elsewhere.
 */
#include "daemons/spillwayd/worker/worker.h"
#include "lib/format/job.h"
#include "lib/gluster/context.h"

#include <glusterfs/api/glfs.h>

#include <glusterfs/api/glfs-handles.h>

static int
connect_to_volume(struct worker *worker)
{
    if (!worker->volume)
        worker->volume = sw_gluster_connect(worker->self.volume);
    return worker->volume ? 0 : -ENOTCONN;
}

/* Removes the name, provided that it still is that of the gfid, and that this is unchanged. */
static int
remove_name(const struct worker *worker, const struct sw_place *place, struct sw_gfid gfid)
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

int
worker_remove(struct worker *worker, const struct chore *chore)
{
    const struct sw_file_info *file = &worker->file;
    const char *brick = worker->self.brick;
    struct sw_job_key job;
    struct sw_place place;
    char path[PATH_MAX];

    if (file->has_writers || file->pinned || file->modified_ns != chore->modified_ns ||
        sw_job_of(brick, file->gfid, file->owner, &job, path) < 0 || sw_job_id(job) != chore->job)
        return -ECANCELED;
    int rc = connect_to_volume(worker);
    rc = rc < 0 ? rc : sw_brick_first_place(brick, file->gfid, &place);
    rc = rc < 0 ? rc : remove_name(worker, &place, file->gfid);

    /* Then the directories that this has emptied, up to the outermost that has a number. */
    const char *numbered = strpbrk(path, "0123456789");
    for (const char *at = numbered; rc == 0 && at && (at = strchr(at + 1, '/'));) {
        struct sw_gfid directory = place.parent;

        if (sw_brick_directory_place(brick, directory, &place) < 0 ||
            remove_name(worker, &place, directory) < 0)
            break;
    }
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}
