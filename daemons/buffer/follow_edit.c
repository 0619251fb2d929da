/*
 * Someone has edited an evicted file in place on the PFS. The old bytes are gone, so the volume's
 * file takes the new ones: the same PFS file becomes a new copy, with new checksums.
 */
#include "daemons/buffer/mover.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/program/gluster_client.h"

#include <glusterfs/api/glfs.h>

#include <fcntl.h>
#include <glib.h>
#include <glusterfs/api/glfs-handles.h>

/*
 * Through a client, so that the translators above the tier hear of a change and drop what they have
 * of the old bytes. The first call changes no byte, and the tier refuses it.
 */
static int
tell_volume(struct worker *worker, const struct stat *edited)
{
    struct sw_gfid gfid = worker->file.gfid;
    struct stat times = *edited;

    if (!worker->volume && !(worker->volume = sw_gluster_connect(worker->self.volume)))
        return -ENOTCONN;
    glfs_object_t *object =
        glfs_h_create_from_handle(worker->volume, gfid.bytes, sizeof(gfid.bytes), NULL);
    if (!object)
        return -ECANCELED;

    glfs_fd_t *fd = glfs_h_open(worker->volume, object, O_WRONLY);
    if (fd) {
        (void)glfs_fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 1);
        (void)glfs_close(fd);
    }
    int rc = worker_claim(worker, &(struct move_request){.gfid = gfid});
    if (rc == 0 && worker->file.record.state != SW_STUB)
        rc = -ECANCELED;
    rc = rc < 0 ? rc
                : sw_check(glfs_h_setattrs(worker->volume, object, &times, GFAPI_SET_ATTR_MTIME));
    (void)glfs_h_close(object);
    return rc;
}

static int
on_progress(uint64_t bytes, void *worker)
{
    return worker_progress(worker, 0);
}

static int
take_bytes(struct worker *worker, const struct stat *edited)
{
    const struct sw_file_info *file = &worker->file;
    struct sw_fingerprint print =
        sw_fingerprint_of(&worker->pfs, file->gfid, worker->claimed_id, edited);
    struct stat after;
    struct sw_copy copy;
    int rc =
        sw_copy_alias(&copy, &worker->pfs, file->gfid, file->record.copy_id, worker->claimed_id);
    if (rc < 0)
        return rc;

    rc = sw_copy_rehash(&copy, (struct sw_span){0, SW_SPAN_END}, on_progress, worker);
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    rc = rc < 0 ? rc : sw_check(fstat(copy.data_fd, &after));
    sw_copy_close(&copy);
    if (rc < 0 || after.st_ino != edited->st_ino || !sw_fingerprint_matches(&print, &after))
        return rc < 0 ? rc : -ECANCELED;

    SW_AUTO_FD lock_fd = sw_fingerprint_lock(worker->self.brick, file->gfid);
    rc = lock_fd < 0 ? lock_fd
                     : worker_ask(worker, (struct sw_request){.op = SW_OP_FOLLOW,
                                                              .copy_id = worker->claimed_id,
                                                              .bytes = print.size});
    return rc < 0 ? rc : sw_copy_end_change(&worker->pfs, file->gfid, worker->claimed_id, edited);
}

int
worker_follow_edit(struct worker *worker)
{
    const struct sw_file_info *file = &worker->file;
    uint64_t copy_id = file->record.copy_id;
    struct stat edited;
    SW_AUTO_FD home_fd = sw_pfs_open(&worker->pfs);
    int rc = home_fd < 0
                 ? home_fd
                 : sw_check(fstatat(home_fd,
                                    sw_pfs_copy_path(&worker->pfs, file->gfid, copy_id, "").text,
                                    &edited, AT_SYMLINK_NOFOLLOW));

    rc = rc < 0 ? rc : tell_volume(worker, &edited);
    if (rc == 0 && file->record.copy_id != copy_id)
        rc = -ECANCELED;
    rc = rc < 0 ? rc : take_bytes(worker, &edited);
    if (rc == 0)
        g_message("%s was edited on the PFS, and the volume now has that version",
                  sw_gfid_text(file->gfid).text);
    else
        (void)worker_ask(worker, (struct sw_request){.op = SW_OP_COLLECT,
                                                     .gfid = file->gfid,
                                                     .copy_id = worker->claimed_id});
    return rc == -ECANCELED ? 0 : rc;
}
