#include "xlators/layout/builder.h"

#include "lib/layout/cost_model.h"
#include "xlators/layout/store.h"

#include <glusterfs/syncop.h>

/* An inode of our own, since the server's may be forgotten at any time. */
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
draft_begin(struct draft *draft, struct layout *layout, struct sw_gfid gfid, uint64_t id)
{
    pid_t internal = SW_OWN_PID;
    struct iatt status;
    int rc = draft->replica ? -EBUSY : store_begin_draft(layout, gfid, id, &draft->replica);
    if (rc < 0)
        return rc;

    (void)syncopctx_setfspid(&internal);
    draft->layout = layout;
    draft->fd = sw_check(
        openat(layout->directory_fd, sw_replica_name(gfid, id, true).text, O_WRONLY | O_CLOEXEC));
    draft->source = open_source(layout, gfid);
    rc = draft->fd < 0 ? draft->fd : 0;
    if (rc == 0)
        rc = draft->source
                 ? syncop_fstat(FIRST_CHILD(layout->xlator), draft->source, &status, NULL, NULL)
                 : -ENOMEM;
    if (rc == 0 && status.ia_size != draft->replica->stored.header.file_bytes)
        rc = -ECANCELED;
    if (rc < 0)
        (void)draft_end(draft, false);
    return rc;
}

/* What lies past the file's end is left as a hole, and never served. */
static int
copy_range(const struct draft *draft, uint64_t offset, uint64_t length, uint64_t to)
{
    struct iobref *iobref = NULL;
    struct iovec *vector = NULL;
    int count = 0;
    int rc = length == 0
                 ? 0
                 : syncop_readv(FIRST_CHILD(draft->layout->xlator), draft->source, length,
                                (off_t)offset, 0, &vector, &count, &iobref, NULL, NULL, NULL);

    if (rc >= 0)
        rc = (uint64_t)rc == length ? 0 : -ECANCELED;
    for (int i = 0; rc == 0 && i < count; to += vector[i++].iov_len)
        rc = sw_write_all(draft->fd, vector[i].iov_base, vector[i].iov_len, to);
    GF_FREE(vector);
    if (iobref)
        iobref_unref(iobref);
    return rc;
}

int
draft_copy(struct draft *draft, uint64_t until)
{
    if (!draft->replica || !store_is_current(draft->layout, draft->replica))
        return -ECANCELED;

    const struct sw_replica *stored = &draft->replica->stored;
    while (draft->position < until && draft->pattern < stored->header.patterns) {
        const struct sw_pattern *pattern = &stored->patterns[draft->pattern];
        uint64_t offset = sw_pattern_block(pattern, draft->block);
        uint64_t length = sw_min(pattern->length, sw_sub_sat(stored->header.file_bytes, offset));

        for (uint64_t done = 0; done < length; done += SW_REQUEST_BYTES) {
            int rc = copy_range(draft, offset + done, sw_min(length - done, SW_REQUEST_BYTES),
                                sw_replica_data_offset(stored) + draft->position + done);
            if (rc < 0)
                return rc;
        }
        draft->position += pattern->length;
        if (++draft->block == sw_pattern_blocks(pattern)) {
            draft->block = 0;
            draft->pattern++;
        }
    }
    return 0;
}

/* The file too, or a loss of power could leave the replica with bytes that the file has lost. */
static int
make_durable(const struct draft *draft)
{
    const struct sw_replica *stored = &draft->replica->stored;
    uint64_t size = sw_replica_data_offset(stored) + (stored->header.parts ? 0 : draft->position);
    int rc = draft->pattern == stored->header.patterns ? sw_check(ftruncate(draft->fd, (off_t)size))
                                                       : -EINVAL;

    rc = rc < 0 ? rc : sw_check(fsync(draft->fd));
    return rc < 0 ? rc
                  : syncop_fsync(FIRST_CHILD(draft->layout->xlator), draft->source, 1, NULL, NULL,
                                 NULL, NULL);
}

int
draft_end(struct draft *draft, bool keep)
{
    if (!draft->replica)
        return -ECANCELED;

    int rc = keep ? make_durable(draft) : 0;
    int ended = store_end_draft(draft->layout, draft->replica, keep && rc == 0);
    sw_close(&draft->fd);
    if (draft->source)
        fd_unref(draft->source);
    *draft = (struct draft){0};
    return rc < 0 ? rc : ended;
}
