/* Reads, and the virtual attributes that carry clients' hints and users' queries. */
#include "lib/layout/hint.h"
#include "xlators/common/queries.h"
#include "xlators/layout/trace.h"

struct read_call {
    struct sw_access access;
    fd_t *fd;
    uint32_t flags;
    dict_t *xdata;
    struct replica *replica;
    uint64_t position;
};

static void
record_use(struct layout *layout, struct replica *replica, uint64_t bytes, uint64_t took_ns)
{
    layout->served_bytes += bytes;
    replica_record_use(replica, bytes, took_ns);
}

static void
finish(struct layout *layout, struct read_call *call, int result, const struct iatt *status)
{
    struct sw_access *access = &call->access;

    access->ended_ns = sw_now_ns();
    access->took_ns = access->ended_ns - access->began_ns;
    if (result > 0 && status && status->ia_size >= SW_MIN_TRACED_BYTES &&
        sw_pattern_is_valid(&access->pattern))
        trace_add(layout->trace, sw_gfid_from(call->fd->inode->gfid), access);
    if (access->served)
        record_use(layout, call->replica, access->pattern.length, access->took_ns);
    replica_unref(call->replica);
    if (call->xdata)
        dict_unref(call->xdata);
    fd_unref(call->fd);
    free(call);
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    finish(this->private, cookie, result, status);
    return default_readv_cbk(frame, NULL, this, result, error, vector, count, status, iobref,
                             xdata);
}

static int
read_file(call_frame_t *frame, xlator_t *this, struct read_call *call)
{
    SW_WIND(readv, on_read, call, call->fd, call->access.pattern.length,
            (off_t)call->access.pattern.offset, call->flags, call->xdata);
    return 0;
}

/* Falls back to the file if its size is not the replica's, or the replica cannot be read. */
static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    struct read_call *call = cookie;
    const struct sw_pattern *range = &call->access.pattern;

    if (result < 0 || status->ia_size != call->replica->stored.header.file_bytes)
        return read_file(frame, this, call);

    struct iobref *iobref = iobref_new();
    struct iovec bytes = {.iov_len =
                              sw_min(range->length, sw_sub_sat(status->ia_size, range->offset))};
    bytes.iov_base = iobref ? sw_iobref_allocate(iobref, bytes.iov_len) : NULL;
    int rc = bytes.iov_base
                 ? replica_read(call->replica, bytes.iov_base, bytes.iov_len, call->position)
                 : -ENOMEM;

    if (rc == -EIO)
        call->replica->failed = true;
    call->access.served = rc == 0;
    if (rc == 0) /* ENOENT beside a good result is how storage/posix marks the end of the file. */
        on_read(frame, call, this, (int)bytes.iov_len,
                range->offset + bytes.iov_len >= status->ia_size ? ENOENT : 0, &bytes, 1, status,
                iobref, xdata);
    else
        read_file(frame, this, call);
    if (iobref)
        iobref_unref(iobref);
    return 0;
}

int
layout_readv(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
             uint32_t flags, dict_t *xdata)
{
    struct layout *layout = this->private;
    /* Self-heal and rebalance, whose pids are negative, read the file itself and are not traced. */
    struct read_call *call =
        frame->root->pid < 0 || size == 0 || offset < 0 ? NULL : malloc(sizeof(*call));

    if (!call)
        return default_readv(frame, this, fd, size, offset, flags, xdata);
    if (!layout->inodes)
        layout->inodes = fd->inode->table;
    *call =
        (struct read_call){trace_access(frame), fd_ref(fd), flags, xdata ? dict_ref(xdata) : NULL};
    call->access.pattern = (struct sw_pattern){(uint64_t)offset, size};
    call->replica = store_find(layout->store, sw_gfid_from(fd->inode->gfid), (uint64_t)offset, size,
                               &call->position);
    if (!call->replica)
        return read_file(frame, this, call);
    SW_WIND(fstat, on_stat, call, fd, xdata);
    return 0;
}

static void
add_part_names(const struct layout *layout, const struct replica *replica,
               char answer[SW_HINT_ANSWER_BYTES])
{
    for (size_t i = 0, used = strlen(answer); i < replica->stored.header.parts;
         i++, used = strlen(answer))
        (void)sw_format(
            answer + used, SW_HINT_ANSWER_BYTES - used, " %s",
            sw_part_name(layout->brick->id, replica->id, replica->stored.header.salts[i]).text);
}

/* The first search keeps a file without such a replica from getting a lease. */
static void
lease_parts(struct layout *layout, struct sw_gfid gfid, const struct sw_pattern *beginning,
            char answer[SW_HINT_ANSWER_BYTES])
{
    struct replica *replica = store_find_parts_beginning(layout->store, gfid, beginning);
    bool is_granted = replica && read_leases_grant(layout->leases, gfid);

    replica_unref(replica);
    replica = is_granted ? store_find_parts_beginning(layout->store, gfid, beginning) : NULL;
    if (replica) {
        (void)sw_format(answer, SW_HINT_ANSWER_BYTES, "-%s;",
                        sw_pattern_text(replica->stored.patterns).text);
        add_part_names(layout, replica, answer);
        record_use(layout, replica, 0, 0);
    }
    replica_unref(replica);
}

static void
handle_hint(struct layout *layout, const call_frame_t *frame, struct sw_gfid gfid,
            const struct sw_hint *hint, char answer[SW_HINT_ANSWER_BYTES])
{
    struct replica *replica = store_find_parts(layout->store, gfid, &hint->pattern);
    struct sw_access access = trace_access(frame);

    if (hint->kind == SW_HINT_BEGIN) {
        trace_ignore_reads(layout->trace, gfid, &access);
        if (replica && !replica->failed)
            add_part_names(layout, replica, answer);
    } else if (hint->kind == SW_HINT_LEASE) {
        lease_parts(layout, gfid, &hint->pattern, answer);
    } else if (hint->kind == SW_HINT_PARTS_FAILED) {
        if (replica)
            replica->failed = true;
    } else {
        access.pattern = hint->pattern;
        access.began_ns = sw_sub_sat(access.ended_ns, hint->took_ns);
        access.took_ns = hint->took_ns;
        access.group = hint->group;
        access.is_hinted = true;
        access.is_mpi = hint->kind == SW_HINT_READ_FILE || hint->kind == SW_HINT_READ_PARTS;
        access.served = hint->kind == SW_HINT_READ_PARTS || hint->kind == SW_HINT_RUN_READ_PARTS;
        trace_add(layout->trace, gfid, &access);
        if (replica && access.served)
            record_use(layout, replica, sw_pattern_bytes(&hint->pattern), hint->took_ns);
    }
    replica_unref(replica);
}

/* Returns whether the name is that of a hint or a query. If so it replies, now or later. */
static bool
answer_virtual_xattr(call_frame_t *frame, struct layout *layout, const inode_t *inode,
                     const char *name)
{
    char answer[SW_HINT_ANSWER_BYTES] = "-";
    struct sw_hint hint;

    if (!name || !inode || !IA_ISREG(inode->ia_type))
        return false;
    if (sw_hint_parse(name, &hint) < 0)
        return sw_query_ask(layout->queries, frame, inode, name);
    layout->inodes = inode->table;
    handle_hint(layout, frame, sw_gfid_from(inode->gfid), &hint, answer);
    sw_reply_with_text(frame, name, answer);
    return true;
}

int
layout_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    return answer_virtual_xattr(frame, this->private, loc->inode, name)
               ? 0
               : default_getxattr(frame, this, loc, name, xdata);
}

int
layout_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    return answer_virtual_xattr(frame, this->private, fd->inode, name)
               ? 0
               : default_fgetxattr(frame, this, fd, name, xdata);
}
