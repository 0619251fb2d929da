/*
 * Someone has edited an evicted file in place on the PFS. The old bytes are gone, so the volume's
 * file takes the new ones: the same PFS file becomes a new copy, with new checksums.
 */
#include "daemons/buffer/mover.h"
#include "lib/buffer/pfs/fingerprint.h"

#include <glusterfs/api/glfs.h>

#include <fcntl.h>
#include <glib.h>
#include <glusterfs/api/glfs-handles.h>

/*
 * Sets the mtime through a client. The fallocate changes no byte, and the tier refuses it; but the
 * translators above the tier see a write, and drop what they hold of the old bytes.
 */
static int
notify_clients(struct mover *mover, const struct stat *edited)
{
    struct sw_gfid gfid = mover->file.gfid;
    struct stat times = *edited;

    if (mover_connect(mover) < 0)
        return -ENOTCONN;
    glfs_object_t *object =
        glfs_h_create_from_handle(mover->volume, gfid.bytes, sizeof(gfid.bytes), NULL);
    if (!object)
        return -ECANCELED;

    glfs_fd_t *fd = glfs_h_open(mover->volume, object, O_WRONLY);
    if (fd) {
        (void)glfs_fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 1);
        (void)glfs_close(fd);
    }
    int rc = mover_claim(mover, &(struct move_request){.gfid = gfid});
    if (rc == 0 && mover->file.record.state != SW_STUB)
        rc = -ECANCELED;
    rc = rc < 0 ? rc
                : sw_check(glfs_h_setattrs(mover->volume, object, &times, GFAPI_SET_ATTR_MTIME));
    (void)glfs_h_close(object);
    return rc;
}

static int
commit_edit(struct mover *mover, const struct stat *edited)
{
    const struct sw_file_info *file = &mover->file;
    struct sw_fingerprint fingerprint =
        sw_fingerprint_of(&mover->pfs, file->gfid, mover->claimed_id, edited);
    struct stat after;
    struct sw_copy copy;
    int rc = sw_copy_alias(&copy, &mover->pfs, file->gfid, file->record.copy_id, mover->claimed_id);
    if (rc < 0)
        return rc;

    rc = mover_rehash(mover, &copy, (struct sw_span){0, SW_SPAN_END});
    rc = rc < 0 ? rc : sw_copy_sync(&copy);
    rc = rc < 0 ? rc : sw_check(fstat(copy.data_fd, &after));
    sw_copy_close(&copy);
    if (rc < 0 || after.st_ino != edited->st_ino || !sw_fingerprint_matches(&fingerprint, &after))
        return rc < 0 ? rc : -ECANCELED;

    SW_AUTO_FD lock_fd = sw_fingerprint_lock(mover->self.brick, file->gfid);
    rc = lock_fd < 0 ? lock_fd
                     : mover_call(mover, (struct sw_request){.op = SW_OP_FOLLOW,
                                                             .copy_id = mover->claimed_id,
                                                             .bytes = fingerprint.size});
    return rc < 0 ? rc
                  : sw_fingerprint_end_change(&mover->pfs, file->gfid, mover->claimed_id, edited);
}

int
mover_follow_edit(struct mover *mover)
{
    const struct sw_file_info *file = &mover->file;
    uint64_t copy_id = file->record.copy_id;
    struct stat edited;
    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);
    int rc = hidden_fd < 0
                 ? hidden_fd
                 : sw_check(fstatat(hidden_fd,
                                    sw_pfs_copy_path(&mover->pfs, file->gfid, copy_id, "").text,
                                    &edited, AT_SYMLINK_NOFOLLOW));

    rc = rc < 0 ? rc : notify_clients(mover, &edited);
    if (rc == 0 && file->record.copy_id != copy_id)
        rc = -ECANCELED;
    rc = rc < 0 ? rc : commit_edit(mover, &edited);
    if (rc == 0)
        g_message("%s was edited on the PFS, and the volume now has that version",
                  sw_gfid_text(file->gfid).text);
    else
        mover_abandon_copy(mover);
    return rc == -ECANCELED ? 0 : rc;
}
