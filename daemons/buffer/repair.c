/* Gives a file a copy from the PFS tree, or from another replica's copy. */
#include "daemons/buffer/mover.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/visible_file.h"
#include "lib/common/hex.h"

#include <fcntl.h>
#include <string.h>

struct search {
    struct mover *mover;
    int hidden_fd;
    int fd;
    sw_name_visitor *try; /* is given each copy that another replica has of the file */
    uint64_t replica_id;  /* of that copy */
    uint64_t copy_id;
};

/* Accepts a file that passes the copy's checksums, or if those are gone, has its size and mtime. */
static int
try_file(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    const struct mover *mover = search->mover;
    SW_AUTO_FD fd = sw_pfs_open_name(directory_fd, name, O_RDONLY | O_NONBLOCK);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        !sw_pfs_has_owner(&status, mover->file.owner) ||
        (uint64_t)status.st_size != mover->file.size)
        return 0;
    int rc = sw_copy_verify_file(&mover->pfs, mover->file.gfid, &mover->file.record, fd);
    if (rc == 0 ||
        (rc == -ENOENT && sw_visible_file_matches(mover->self.brick, mover->file.gfid, &status)))
        search->fd = sw_steal(&fd);
    return search->fd >= 0;
}

static int
try_dentry(const struct sw_dentry *dentry, void *context)
{
    SW_AUTO_FD parent_fd =
        sw_directory_map_open(((struct search *)context)->hidden_fd, dentry->parent, NULL);

    return parent_fd >= 0 && try_file(parent_fd, dentry->name, context);
}

static int
try_copy(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    struct sw_gfid gfid;

    return sw_pfs_parse_copy_name(name, &gfid, &search->copy_id) == 0 &&
           sw_gfid_equal(gfid, search->mover->file.gfid) &&
           strchr(name, '.') == strrchr(name, '.') && search->try(directory_fd, name, search);
}

static int
try_replica(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    struct sw_pfs replica = search->mover->pfs;

    if (!sw_id_parse(name, &replica.brick_id) || replica.brick_id == search->mover->pfs.brick_id)
        return false;
    search->replica_id = replica.brick_id;
    return sw_pfs_each_name(search->hidden_fd,
                            sw_pfs_bucket(&replica, search->mover->file.gfid).text, try_copy,
                            search) > 0;
}

/* Copied and not linked: the name may show another replica's copy, which that one may write to. */
int
mover_replace_copy(struct mover *mover)
{
    struct search search = {mover, .fd = -1, .try = try_file};
    SW_AUTO_FD hidden_fd = search.hidden_fd = sw_pfs_open(&mover->pfs);
    if (mover->file.is_stripe || sw_has_stripes(&mover->file.layout))
        return -EBADMSG; /* the visible file is the same assembly */

    int rc = hidden_fd < 0
                 ? hidden_fd
                 : sw_brick_each_dentry(mover->self.brick, mover->file.gfid, try_dentry, &search);

    rc = rc != 0 ? rc : sw_pfs_each_name(search.hidden_fd, "copies", try_replica, &search);
    SW_AUTO_FD fd = search.fd;
    return rc < 0 ? rc : fd < 0 ? -EBADMSG : mover_copy_from(mover, fd);
}

static int
fill_from_replica(int directory_fd, const char *name, void *context)
{
    const struct search *search = context;

    return mover_call(search->mover, (struct sw_request){.op = SW_OP_FILL,
                                                         .brick_id = search->replica_id,
                                                         .copy_id = search->copy_id}) == 0;
}

int
mover_fill_overlay(struct mover *mover)
{
    struct search search = {mover, .fd = -1, .try = fill_from_replica};

    if (!sw_has_overlay(&mover->file.record))
        return 0;
    int rc =
        mover_call(mover, (struct sw_request){.op = SW_OP_FILL, .flag = !mover->is_replicated});
    if (rc != -EBADMSG)
        return rc;
    SW_AUTO_FD hidden_fd = search.hidden_fd = sw_pfs_open(&mover->pfs);
    rc = hidden_fd < 0 ? hidden_fd
                       : sw_pfs_each_name(search.hidden_fd, "copies", try_replica, &search);
    if (rc != 0 || !mover->is_replicated)
        return rc < 0 ? rc : rc ? 0 : -EBADMSG;
    /* Replicas that share an edited copy have all lost the old bytes, and all take the new. */
    return mover_call(mover, (struct sw_request){.op = SW_OP_FILL, .flag = true});
}
