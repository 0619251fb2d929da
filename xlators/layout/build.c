#include "xlators/layout/build.h"

#include "lib/layout/cost_model.h"

#include <glusterfs/syncop.h>

/* Uses a private inode, since the server may forget its own at any time. */
static fd_t *
open_source(const struct layout *layout, struct sw_gfid gfid)
{
    inode_t *inode = layout->inodes ? inode_new(layout->inodes) : NULL;
    if (!inode)
        return NULL;

    gf_uuid_copy(inode->gfid, gfid.bytes);
    inode->ia_type = IA_IFREG;
    fd_t *fd = fd_anonymous(inode);
    inode_unref(inode);
    return fd;
}

int
build_begin(struct build *build, struct layout *layout, struct sw_gfid gfid, uint64_t id)
{
    pid_t internal = SW_OWN_PID;
    struct iatt status;
    struct replica *replica;
    int rc = build->replica
                 ? -EBUSY
                 : replica_load(layout->directory_fd, gfid, id, true, layout->activation, &replica);
    rc = rc < 0 ? rc : store_begin_build(layout->store, replica, space_limits(layout));
    if (rc < 0)
        return rc;

    (void)syncopctx_setfspid(&internal);
    *build = (struct build){layout, replica};
    build->fd = sw_check(
        openat(layout->directory_fd, sw_replica_name(gfid, id, true).text, O_WRONLY | O_CLOEXEC));
    build->source = open_source(layout, gfid);
    rc = build->fd < 0 ? build->fd : 0;
    if (rc == 0)
        rc = build->source
                 ? syncop_fstat(FIRST_CHILD(layout->xlator), build->source, &status, NULL, NULL)
                 : -ENOMEM;
    if (rc == 0 && status.ia_size != replica->stored.header.file_bytes)
        rc = -ECANCELED;
    if (rc < 0)
        (void)build_end(build, false);
    return rc;
}

/* What lies past the file's end is left as a hole, and never served. */
static int
copy_range(const struct build *build, uint64_t offset, uint64_t length, uint64_t to)
{
    struct iobref *iobref = NULL;
    struct iovec *vector = NULL;
    int count = 0;
    int rc = length == 0
                 ? 0
                 : syncop_readv(FIRST_CHILD(build->layout->xlator), build->source, length,
                                (off_t)offset, 0, &vector, &count, &iobref, NULL, NULL, NULL);

    if (rc >= 0)
        rc = (uint64_t)rc == length ? 0 : -ECANCELED;
    for (int i = 0; rc == 0 && i < count; to += vector[i++].iov_len)
        rc = sw_write_all(build->fd, vector[i].iov_base, vector[i].iov_len, to);
    GF_FREE(vector);
    if (iobref)
        iobref_unref(iobref);
    return rc;
}

int
build_copy(struct build *build, uint64_t until)
{
    if (!build->replica || !store_build_is_current(build->layout->store, build->replica))
        return -ECANCELED;

    const struct sw_replica *stored = &build->replica->stored;
    while (build->position < until && build->pattern < stored->header.patterns) {
        const struct sw_pattern *pattern = &stored->patterns[build->pattern];
        uint64_t offset = sw_pattern_block(pattern, build->block);
        uint64_t length = sw_min(pattern->length, sw_sub_sat(stored->header.file_bytes, offset));

        for (uint64_t done = 0; done < length; done += SW_REQUEST_BYTES) {
            int rc = copy_range(build, offset + done, sw_min(length - done, SW_REQUEST_BYTES),
                                sw_replica_data_offset(stored) + build->position + done);
            if (rc < 0)
                return rc;
        }
        build->position += pattern->length;
        if (++build->block == sw_pattern_blocks(pattern)) {
            build->block = 0;
            build->pattern++;
        }
    }
    return 0;
}

/* Syncs the original too, or a power failure could take bytes from it that the replica keeps. */
static int
make_durable(const struct build *build)
{
    const struct sw_replica *stored = &build->replica->stored;
    uint64_t size = sw_replica_data_offset(stored) + (stored->header.parts ? 0 : build->position);
    int rc = build->pattern == stored->header.patterns ? sw_check(ftruncate(build->fd, (off_t)size))
                                                       : -EINVAL;

    rc = rc < 0 ? rc : sw_check(fsync(build->fd));
    return rc < 0 ? rc
                  : syncop_fsync(FIRST_CHILD(build->layout->xlator), build->source, 1, NULL, NULL,
                                 NULL, NULL);
}

int
build_end(struct build *build, bool keep)
{
    if (!build->replica)
        return -ECANCELED;

    int rc = keep ? make_durable(build) : 0;
    int ended = store_end_build(build->layout->store, build->replica, keep && rc == 0);
    sw_close(&build->fd);
    if (build->source)
        fd_unref(build->source);
    *build = (struct build){0};
    return rc < 0 ? rc : ended;
}
