/* Reads, and the notes that announce those of MPI-IO. */
#include "lib/layout/mpiio_hint.h"
#include "xlators/common/queries.h"
#include "xlators/layout/fops.h"
#include "xlators/layout/store.h"
#include "xlators/layout/trace.h"

#define LEAST_FILE_BYTES SW_MIB

struct reading {
    struct sw_access access;
    fd_t *fd;
    uint32_t flags;
    dict_t *xdata;
    struct replica *replica;
    uint64_t position;
};

static void
finish(struct layout *layout, struct reading *reading, int result, const struct iatt *status)
{
    struct sw_access *access = &reading->access;

    access->ended_ns = sw_now_ns();
    access->took_ns = access->ended_ns - access->began_ns;
    if (result > 0 && status && status->ia_size >= LEAST_FILE_BYTES &&
        sw_pattern_is_valid(&access->pattern))
        trace_add(layout->trace, sw_gfid_from(reading->fd->inode->gfid), access);
    if (access->served)
        store_note_use(layout, reading->replica, access->pattern.length, access->took_ns);
    store_put(reading->replica);
    if (reading->xdata)
        dict_unref(reading->xdata);
    fd_unref(reading->fd);
    free(reading);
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
read_file(call_frame_t *frame, xlator_t *this, struct reading *reading)
{
    SW_WIND(readv, on_read, reading, reading->fd, reading->access.pattern.length,
            (off_t)reading->access.pattern.offset, reading->flags, reading->xdata);
    return 0;
}

/* A replica that is in any doubt is passed over, and the arranger removes it. */
static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    struct reading *reading = cookie;
    const struct sw_pattern *range = &reading->access.pattern;

    if (result < 0 || status->ia_size != reading->replica->stored.header.file_bytes)
        return read_file(frame, this, reading);

    struct iobref *iobref = iobref_new();
    struct iovec bytes = {.iov_len =
                              sw_min(range->length, sw_sub_sat(status->ia_size, range->offset))};
    bytes.iov_base = iobref ? sw_iobref_allocate(iobref, bytes.iov_len) : NULL;
    int rc = bytes.iov_base ? store_read(this->private, reading->replica, bytes.iov_base,
                                         bytes.iov_len, reading->position)
                            : -ENOMEM;

    if (rc == -EIO)
        reading->replica->failed = true;
    reading->access.served = rc == 0;
    if (rc == 0) /* ENOENT beside a good result is how storage/posix marks the end of the file. */
        on_read(frame, reading, this, (int)bytes.iov_len,
                range->offset + bytes.iov_len >= status->ia_size ? ENOENT : 0, &bytes, 1, status,
                iobref, xdata);
    else
        read_file(frame, this, reading);
    if (iobref)
        iobref_unref(iobref);
    return 0;
}

int
layout_readv(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
             uint32_t flags, dict_t *xdata)
{
    struct layout *layout = this->private;
    /* Self-heal and rebalance get the file itself, and show no pattern. */
    struct reading *reading =
        frame->root->pid < 0 || size == 0 || offset < 0 ? NULL : malloc(sizeof(*reading));

    if (!reading)
        return default_readv(frame, this, fd, size, offset, flags, xdata);
    if (!layout->inodes)
        layout->inodes = fd->inode->table;
    *reading =
        (struct reading){trace_access(frame), fd_ref(fd), flags, xdata ? dict_ref(xdata) : NULL};
    reading->access.pattern = (struct sw_pattern){(uint64_t)offset, size};
    reading->replica = store_find(layout, sw_gfid_from(fd->inode->gfid), (uint64_t)offset, size,
                                  &reading->position);
    if (!reading->replica)
        return read_file(frame, this, reading);
    SW_WIND(fstat, on_stat, reading, fd, xdata);
    return 0;
}

static void
take_note(struct layout *layout, const call_frame_t *frame, struct sw_gfid gfid,
          const struct sw_note *note, char answer[SW_NOTE_ANSWER_BYTES])
{
    struct replica *replica = store_find_parts(layout, gfid, &note->pattern);
    struct sw_access access = trace_access(frame);

    if (note->kind == SW_NOTE_BEGIN) {
        trace_mute(layout->trace, gfid, &access);
        for (size_t i = 0, used = 1;
             replica && !replica->failed && i < replica->stored.header.parts;
             i++, used = strlen(answer))
            (void)sw_format(
                answer + used, SW_NOTE_ANSWER_BYTES - used, " %s",
                sw_part_name(layout->brick_id, replica->id, replica->stored.header.salts[i]).text);
    } else if (note->kind == SW_NOTE_PARTS_FAILED) {
        if (replica)
            replica->failed = true;
    } else {
        access.pattern = note->pattern;
        access.began_ns = sw_sub_sat(access.ended_ns, note->took_ns);
        access.took_ns = note->took_ns;
        access.group = note->group;
        access.is_mpi = true;
        access.served = note->kind == SW_NOTE_READ_PARTS;
        trace_add(layout->trace, gfid, &access);
        if (replica && access.served)
            store_note_use(layout, replica, sw_pattern_bytes(&note->pattern), note->took_ns);
    }
    store_put(replica);
}

/* If the name is of a virtual attribute: replies, now or later, and returns true. */
static bool
answer_virtual(call_frame_t *frame, struct layout *layout, const inode_t *inode, const char *name)
{
    char answer[SW_NOTE_ANSWER_BYTES] = "-";
    struct sw_note note;

    if (!name || !inode || !IA_ISREG(inode->ia_type))
        return false;
    if (sw_note_parse(name, &note) < 0)
        return sw_query_ask(layout->queries, frame, inode, name);
    layout->inodes = inode->table;
    take_note(layout, frame, sw_gfid_from(inode->gfid), &note, answer);
    sw_reply_with_text(frame, name, answer);
    return true;
}

int
layout_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    return answer_virtual(frame, this->private, loc->inode, name)
               ? 0
               : default_getxattr(frame, this, loc, name, xdata);
}

int
layout_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    return answer_virtual(frame, this->private, fd->inode, name)
               ? 0
               : default_fgetxattr(frame, this, fd, name, xdata);
}
