#include "daemons/buffer/source.h"

#include "lib/buffer/pfs/visible_file.h"

#include <isa-l/mem_routines.h>

/* One for each purpose, for the life of the mover, which has one thread at work here. */
static _Alignas(SW_PAGE_BYTES) char source_bytes[SW_TRANSFER_BYTES];
static _Alignas(SW_PAGE_BYTES) char pfs_bytes[SW_TRANSFER_BYTES];

int
source_open(struct source *source, struct mover *mover)
{
    const struct sw_file_info *file = &mover->file;

    *source = (struct source){mover, {.data_fd = -1, .sums_fd = -1, .size = file->size}, NULL, -1};
    if (file->record.state == SW_STUB)
        return sw_stub_open(&source->copy, &mover->pfs, mover->self.brick, file->gfid,
                            &file->record, false);
    if (file->record.state == SW_DIRECT)
        return volume_find(mover, file->gfid, &source->object);

    int is_coded = mover_has_chunk_map(mover);
    if (is_coded < 0)
        return is_coded;
    if (is_coded) {
        source->resilience_fd = mover_connect_to_resilience(mover);
        return MIN(source->resilience_fd, 0);
    }
    source->copy.data_fd = mover_open_source(mover);
    if (file->size > SW_TRANSFER_BYTES)
        sw_set_direct(source->copy.data_fd, true);
    return MIN(source->copy.data_fd, 0);
}

void
source_close(struct source *source)
{
    sw_copy_close(&source->copy);
    g_clear_pointer(&source->object, glfs_h_close);
    sw_close(&source->resilience_fd);
}

static int
read_from_volume(const struct source *source, char *buffer, size_t length, uint64_t offset)
{
    int rc = sw_check((int)glfs_h_anonymous_read(source->mover->volume, source->object, buffer,
                                                 length, (off_t)offset));

    return rc >= 0 && (size_t)rc != length ? -ECANCELED : rc;
}

static int
read_source(const struct source *source, char *buffer, size_t length, uint64_t offset)
{
    size_t wanted = sw_min(length, sw_sub_sat(source->mover->file.size, offset));
    int rc;

    if (source->object)
        rc = read_from_volume(source, buffer, wanted, offset);
    else if (source->resilience_fd >= 0)
        rc = mover_read_coded(source->mover, source->resilience_fd, buffer, wanted, offset);
    else
        rc = sw_copy_read(&source->copy, buffer, length, offset);
    memset(buffer + wanted, 0, length - wanted);
    return MIN(rc, 0);
}

/* Skips what is a hole in the source, and in `other` if there is one. */
static int
walk(const struct source *source, const struct sw_copy *other, struct sw_span span,
     source_visitor *visit, void *context)
{
    char *buffer = source_bytes;
    uint64_t end = sw_round_up(span.to, SW_BLOCK_BYTES);
    int rc = 0;

    for (uint64_t offset = sw_round_down(span.from, SW_BLOCK_BYTES); rc == 0 && offset < end;) {
        int64_t data = source->copy.data_fd < 0 ? (int64_t)offset
                                                : sw_copy_next_block(&source->copy, offset, end);
        if (data > (int64_t)offset && other)
            data = sw_copy_next_block(other, offset, (uint64_t)data);
        if (data < 0 || (uint64_t)data >= end)
            return (int)MIN(data, 0);

        size_t length = sw_min(end - (uint64_t)data, SW_TRANSFER_BYTES);
        rc = offset > span.from ? mover_progress(source->mover, 0) : 0;
        rc = rc < 0 ? rc : read_source(source, buffer, length, (uint64_t)data);
        rc = rc < 0 ? rc : visit(buffer, length, (uint64_t)data, context);
        offset = (uint64_t)data + length;
    }
    return rc;
}

int
source_each(const struct source *source, uint64_t from, uint64_t to, source_visitor *visit,
            void *context)
{
    return walk(source, NULL, (struct sw_span){from, to}, visit, context);
}

struct comparison {
    const struct sw_copy *copy;
    uint64_t to;
    uint64_t requested; /* from the PFS, up to here */
};

/* The first step asks for nothing ahead, since a file that differs mostly does so at once. */
static int
differs(const char *bytes, size_t length, uint64_t offset, void *context)
{
    struct comparison *comparison = context;
    uint64_t ahead =
        sw_min(offset + (comparison->requested ? SW_READ_AHEAD_BYTES : length), comparison->to);

    sw_copy_read_ahead(comparison->copy, sw_max(comparison->requested, offset), ahead);
    comparison->requested = ahead;

    int rc = sw_copy_read(comparison->copy, pfs_bytes, length, offset);
    if (rc < 0)
        return rc == -EBADMSG ? true : rc;
    return memcmp(bytes, pfs_bytes, sw_min(length, comparison->to - offset)) != 0;
}

int
source_equals(const struct source *source, const struct sw_copy *copy, uint64_t from, uint64_t to)
{
    int rc =
        walk(source, copy, (struct sw_span){from, to}, differs, &(struct comparison){copy, to});

    /* Coding may have begun meanwhile, and its holes would pass for zeros. */
    if (rc == 0 && source->copy.data_fd >= 0 && source->mover->file.record.state != SW_STUB &&
        mover_has_chunk_map(source->mover) > 0)
        return -EINPROGRESS;
    return rc < 0 ? rc : !rc;
}

int
source_is_zero(int fd, uint64_t from, uint64_t to)
{
    for (;;) {
        int64_t data = from < to ? sw_pfs_next_data(fd, from, to) : (int64_t)to;
        if (data < 0 || (uint64_t)data >= to)
            return data < 0 ? (int)data : true;

        size_t length = sw_min(to - (uint64_t)data, SW_TRANSFER_BYTES);
        int rc = sw_read_padded(fd, pfs_bytes, length, (uint64_t)data);
        if (rc < 0 || isal_zero_detect(pfs_bytes, length) != 0)
            return MIN(rc, 0);
        from = (uint64_t)data + length;
    }
}
