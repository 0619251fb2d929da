/*
 * A power failure can keep a map entry and lose the data that it stands for. So an entry is first
 * written as unsynced, with the block's checksum, and counts as synced only once the data is.
 */
#include "lib/buffer/pfs/overlay.h"

#include "lib/buffer/pfs/checksums.h"
#include "lib/common/lock.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BATCH_BLOCKS 256
#define BATCH_BYTES (BATCH_BLOCKS * SW_BLOCK_BYTES)

/* Version, a name, and the binary logarithm of the block size. */
#define SIGNATURE "\1swbmap\20"

enum block_state {
    BLOCK_UNCHANGED,
    BLOCK_UNSYNCED,
    BLOCK_SYNCED
};

struct map_header {
    char signature[8];
    uint64_t unverified[2];
};

struct map_entry {
    uint8_t state;
    uint8_t unused[3];
    uint32_t sum; /* of an unsynced block */
};

/* The entries of consecutive blocks. */
struct batch {
    uint64_t from;
    size_t count;
    struct map_entry entries[BATCH_BLOCKS];
};

static uint64_t
position(uint64_t offset)
{
    return sizeof(struct map_header) + offset / SW_BLOCK_BYTES * sizeof(struct map_entry);
}

/* The whole blocks that overlap both the span and the inherited one. */
static struct sw_span
inherited_part(const struct sw_overlay *overlay, struct sw_span span)
{
    uint64_t from = sw_max(span.from, overlay->inherited.from);
    uint64_t to = sw_min(span.to, overlay->inherited.to);

    return from < to ? (struct sw_span){sw_round_down(from, SW_BLOCK_BYTES),
                                        sw_round_up(to, SW_BLOCK_BYTES)}
                     : (struct sw_span){span.to, span.to};
}

/* Reads as many entries from the span's start as a batch holds. */
static int
load(const struct sw_overlay *overlay, struct batch *batch, struct sw_span span)
{
    batch->from = span.from;
    batch->count = sw_min((span.to - span.from) / SW_BLOCK_BYTES, BATCH_BLOCKS);
    int rc = sw_read_padded(overlay->map_fd, batch->entries,
                            batch->count * sizeof(struct map_entry), position(span.from));

    for (size_t i = 0; rc == 0 && i < batch->count; i++)
        rc = batch->entries[i].state > BLOCK_SYNCED ? -EBADMSG : 0;
    return rc;
}

static int
store(const struct sw_overlay *overlay, const struct batch *batch)
{
    return sw_write_all(overlay->map_fd, batch->entries, batch->count * sizeof(struct map_entry),
                        position(batch->from));
}

/* Shortens a span of whole blocks until all of it is in one copy. Returns 1 if that is the base. */
static int
cut_to_run(const struct sw_overlay *overlay, struct sw_span *span)
{
    struct sw_span part = inherited_part(overlay, *span);
    struct batch batch;
    size_t count = 1;

    if (part.from > span->from) {
        span->to = part.from;
        return 0;
    }
    int rc = load(overlay, &batch, part);
    if (rc < 0)
        return rc;
    bool is_unchanged = batch.entries[0].state == BLOCK_UNCHANGED;
    while (count < batch.count && (batch.entries[count].state == BLOCK_UNCHANGED) == is_unchanged)
        count++;
    span->to = span->from + count * SW_BLOCK_BYTES;
    return is_unchanged;
}

static int
read_base(const struct sw_overlay *overlay, char *buffer, size_t length, uint64_t offset)
{
    size_t kept = sw_min(length, sw_sub_sat(overlay->inherited.to, offset));
    int rc = sw_copy_read(&overlay->base, buffer, length, offset);

    memset(buffer + kept, 0, length - kept);
    return rc;
}

int
sw_overlay_read(const struct sw_overlay *overlay, void *buffer, size_t length, uint64_t offset)
{
    int rc = 0;

    for (struct sw_span run = {offset}; rc == 0 && run.from < offset + length; run.from = run.to) {
        char *bytes = (char *)buffer + (run.from - offset);

        run.to = offset + length;
        rc = cut_to_run(overlay, &run);
        if (rc >= 0)
            rc = rc ? read_base(overlay, bytes, run.to - run.from, run.from)
                    : sw_copy_read(&overlay->copy, bytes, run.to - run.from, run.from);
    }
    return rc;
}

static int
mark_synced(const struct sw_overlay *overlay, struct sw_span span)
{
    struct batch batch;
    int rc = 0;

    for (size_t i = 0; i < BATCH_BLOCKS; i++)
        batch.entries[i] = (struct map_entry){BLOCK_SYNCED};
    for (batch.from = span.from; rc == 0 && batch.from < span.to; batch.from += BATCH_BYTES) {
        batch.count = sw_min((span.to - batch.from) / SW_BLOCK_BYTES, BATCH_BLOCKS);
        rc = store(overlay, &batch);
    }
    return rc;
}

int
sw_overlay_sync(struct sw_overlay *overlay)
{
    int rc = sw_copy_sync(&overlay->copy);

    SW_LOCK_SCOPE(&overlay->sync_lock);
    for (unsigned i = 0; rc == 0 && i < overlay->unsynced_count; i++)
        rc = mark_synced(overlay, overlay->unsynced[i]);
    if (rc == 0 && overlay->unsynced_count > 0)
        rc = sw_check(fsync(overlay->map_fd));
    if (rc == 0)
        overlay->unsynced_count = 0;
    return rc;
}

static int
add_unsynced(struct sw_overlay *overlay, struct sw_span span)
{
    for (unsigned i = overlay->unsynced_count; i-- > 0;) {
        struct sw_span *known = &overlay->unsynced[i];

        if (span.from <= known->to && known->from <= span.to) {
            *known = (struct sw_span){sw_min(known->from, span.from), sw_max(known->to, span.to)};
            return 0;
        }
    }
    int rc = overlay->unsynced_count == SW_OVERLAY_MAX_UNSYNCED ? sw_overlay_sync(overlay) : 0;
    if (rc == 0)
        overlay->unsynced[overlay->unsynced_count++] = span;
    return rc;
}

/* Marks at most a batch of blocks, which have just been written to the overlay's own copy. */
static int
mark_changed(struct sw_overlay *overlay, struct sw_span span)
{
    uint32_t sums[BATCH_BLOCKS];
    struct batch batch;
    bool has_new_blocks = false;
    int rc = load(overlay, &batch, span);

    rc = rc < 0 ? rc : sw_checksums_get(&overlay->copy, sums, batch.count, span.from);
    for (size_t i = 0; rc == 0 && i < batch.count; i++) {
        if (batch.entries[i].state != BLOCK_SYNCED) {
            batch.entries[i] = (struct map_entry){BLOCK_UNSYNCED, .sum = htole32(sums[i])};
            has_new_blocks = true;
        }
    }
    if (rc < 0 || !has_new_blocks)
        return rc;
    rc = add_unsynced(overlay, span);
    return rc < 0 ? rc : store(overlay, &batch);
}

int
sw_overlay_fill(struct sw_overlay *overlay, const struct sw_copy *source, struct sw_span span)
{
    struct sw_span part = inherited_part(overlay, span);
    int rc = 0;

    for (struct sw_span run = part; rc == 0 && run.from < part.to; run.from = run.to) {
        run.to = part.to;
        rc = cut_to_run(overlay, &run);
        if (rc <= 0)
            continue;
        /* A write that failed may have left bytes there. */
        rc = sw_copy_zero(&overlay->copy, run.from, run.to - run.from);
        rc = rc < 0 ? rc
                    : sw_copy_transfer(&overlay->copy, source, run.from,
                                       sw_min(run.to, overlay->inherited.to));
        rc = rc < 0 ? rc : mark_changed(overlay, run);
    }
    return rc;
}

/* The first block that has, or should have, data in either copy. */
static int64_t
next_block(const struct sw_overlay *overlay, uint64_t offset, uint64_t limit)
{
    int64_t in_base = sw_copy_next_block(&overlay->base, offset, limit);

    return in_base < 0 ? in_base : sw_copy_next_block(&overlay->copy, offset, (uint64_t)in_base);
}

/* Within a run that is all in one copy, of which the bytes from `end` on read as zeros. */
static int64_t
seek_in_run(const struct sw_copy *copy, struct sw_span run, uint64_t end, bool for_data)
{
    end = sw_max(sw_min(end, run.to), run.from);
    int64_t found = sw_copy_seek(copy, run.from, end, for_data);
    if (found < 0 || !for_data)
        return found;

    int rc = sw_copy_verify(copy, run.from, (uint64_t)found);
    return rc < 0 ? rc : (uint64_t)found < end ? found : (int64_t)run.to;
}

int64_t
sw_overlay_seek(const struct sw_overlay *overlay, uint64_t offset, uint64_t limit, bool for_data)
{
    while (offset < limit) {
        struct sw_span run = {sw_round_down(offset, SW_BLOCK_BYTES),
                              sw_round_up(limit, SW_BLOCK_BYTES)};
        struct sw_span part = inherited_part(overlay, run);
        int64_t found =
            for_data && part.from == run.from ? next_block(overlay, part.from, part.to) : 0;

        if (found > (int64_t)offset) {
            offset = (uint64_t)found;
            continue;
        }
        int rc = found < 0 ? (int)found : cut_to_run(overlay, &run);
        if (rc < 0)
            return rc;
        run = (struct sw_span){offset, sw_min(run.to, limit)};
        found = rc ? seek_in_run(&overlay->base, run, overlay->inherited.to, for_data)
                   : seek_in_run(&overlay->copy, run, limit, for_data);
        if (found < (int64_t)run.to)
            return found;
        offset = run.to;
    }
    return (int64_t)limit;
}

int
sw_overlay_next_fill(const struct sw_overlay *overlay, uint64_t length, struct sw_span *span)
{
    struct sw_span part = inherited_part(overlay, overlay->inherited);
    int rc = 0;

    for (*span = part; rc == 0 && span->from < part.to; span->from = rc ? span->from : span->to) {
        int64_t found = next_block(overlay, span->from, part.to);
        if (found < 0)
            return (int)found;
        *span = (struct sw_span){(uint64_t)found, part.to};
        rc = span->from < part.to ? cut_to_run(overlay, span) : 0;
    }
    span->to = sw_min(span->from + length, part.to);
    return rc < 0 ? rc : 0;
}

/* Before part of a block is changed, the rest of it has to be in the overlay. */
static int
fill_split_block(struct sw_overlay *overlay, uint64_t boundary)
{
    return boundary % SW_BLOCK_BYTES == 0
               ? 0
               : sw_overlay_fill(
                     overlay, &overlay->base,
                     (struct sw_span){sw_round_down(boundary, SW_BLOCK_BYTES), boundary});
}

int
sw_overlay_write(struct sw_overlay *overlay, const void *buffer, uint64_t length, uint64_t offset)
{
    if (length == 0)
        return 0;

    struct sw_span part = inherited_part(
        overlay, (struct sw_span){sw_round_down(offset, SW_BLOCK_BYTES), offset + length});
    int rc = fill_split_block(overlay, offset);
    rc = rc < 0 ? rc : fill_split_block(overlay, offset + length);
    if (rc == 0)
        rc = buffer ? sw_copy_write(&overlay->copy, buffer, length, offset)
                    : sw_copy_zero(&overlay->copy, offset, length);

    while (rc == 0 && part.from < part.to) {
        /* A hole over a hole needs no entry. */
        int64_t from =
            buffer ? (int64_t)part.from : sw_copy_next_block(&overlay->base, part.from, part.to);
        if (from < 0)
            return (int)from;
        part.from = sw_min((uint64_t)from + BATCH_BYTES, part.to);
        rc = mark_changed(overlay, (struct sw_span){(uint64_t)from, part.from});
    }
    return rc;
}

/* If an unsynced block is torn, its lost pages read as zeros. They get the base's bytes again. */
static int
repair_block(struct sw_overlay *overlay, uint64_t offset, uint32_t sum, char *block, char *old)
{
    static const char zeros[SW_PAGE_BYTES];
    size_t length = sw_min(SW_BLOCK_BYTES, overlay->inherited.to - offset);
    int rc = sw_read_padded(overlay->copy.data_fd, block, SW_BLOCK_BYTES, offset);

    if (rc == 0 && sw_checksums_of_block(block) != sum) {
        rc = read_base(overlay, old, SW_BLOCK_BYTES, offset);
        for (size_t at = 0; rc == 0 && at < length; at += SW_PAGE_BYTES) {
            if (memcmp(block + at, zeros, SW_PAGE_BYTES) == 0)
                memcpy(block + at, old + at, SW_PAGE_BYTES);
        }
        rc = rc < 0 ? rc : sw_write_all(overlay->copy.data_fd, block, length, offset);
    }
    rc = rc < 0 ? rc : sw_checksums_update(&overlay->copy, block, SW_BLOCK_BYTES, offset);
    return rc < 0 ? rc : add_unsynced(overlay, (struct sw_span){offset, offset + SW_BLOCK_BYTES});
}

static int
repair(struct sw_overlay *overlay, struct sw_span span)
{
    char *blocks = malloc(2 * SW_BLOCK_BYTES);
    struct batch batch;
    int rc = blocks ? 0 : -ENOMEM;

    for (; rc == 0 && span.from < span.to; span.from += BATCH_BYTES) {
        int64_t found = sw_next_data(overlay->map_fd, position(span.from), position(span.to));

        if (found >= 0)
            span.from = ((uint64_t)found - position(0)) / sizeof(struct map_entry) * SW_BLOCK_BYTES;
        rc = found < 0 ? (int)found : load(overlay, &batch, span);
        for (size_t i = 0; rc == 0 && i < batch.count; i++) {
            if (batch.entries[i].state == BLOCK_UNSYNCED)
                rc = repair_block(overlay, span.from + i * SW_BLOCK_BYTES,
                                  le32toh(batch.entries[i].sum), blocks, blocks + SW_BLOCK_BYTES);
        }
    }
    free(blocks);
    return rc < 0 || overlay->unsynced_count == 0 ? rc : sw_overlay_sync(overlay);
}

static int
open_map(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id, int flags)
{
    return hidden_fd < 0
               ? hidden_fd
               : sw_pfs_open_name(hidden_fd,
                                  sw_pfs_copy_path(pfs, gfid, copy_id, SW_MAP_SUFFIX).text,
                                  O_RDWR | flags);
}

int
sw_overlay_create_map(const struct sw_pfs *pfs, struct sw_gfid gfid, const struct sw_record *record,
                      struct sw_span unverified)
{
    struct map_header header = {SIGNATURE, {htole64(unverified.from), htole64(unverified.to)}};
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    SW_AUTO_FD fd = open_map(pfs, hidden_fd, gfid, record->spill_id, O_CREAT | O_EXCL);
    int rc = fd < 0 ? fd : sw_write_all(fd, &header, sizeof(header), 0);

    rc = rc < 0 ? rc : sw_check(fsync(fd));
    return rc < 0 ? rc : sw_pfs_sync_directory(hidden_fd, sw_pfs_bucket(pfs, gfid).text);
}

void
sw_overlay_remove_map(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);

    if (hidden_fd >= 0)
        (void)sw_pfs_unlink(hidden_fd, sw_pfs_copy_path(pfs, gfid, copy_id, SW_MAP_SUFFIX).text, 0);
}

static int
open_base(struct sw_overlay *overlay, const struct sw_pfs *pfs, struct sw_gfid gfid,
          const struct sw_record *record)
{
    struct map_header header;
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);

    overlay->map_fd = open_map(pfs, hidden_fd, gfid, record->spill_id, 0);
    int rc = overlay->map_fd < 0 ? overlay->map_fd
                                 : sw_read_padded(overlay->map_fd, &header, sizeof(header), 0);
    if (rc < 0)
        return rc;
    if (memcmp(header.signature, SIGNATURE, sizeof(header.signature)) != 0)
        return header.signature[0] > SIGNATURE[0] ? -EPROTONOSUPPORT : -EBADMSG;
    rc = sw_copy_open(&overlay->base, pfs, gfid,
                      &(struct sw_record){.copy_id = record->copy_id, .stamp = record->stamp},
                      false);
    overlay->base.unverified =
        (struct sw_span){le64toh(header.unverified[0]), le64toh(header.unverified[1])};
    return rc;
}

int
sw_overlay_open(struct sw_overlay *overlay, struct sw_copy copy, const struct sw_pfs *pfs,
                struct sw_gfid gfid, const struct sw_record *record)
{
    *overlay = (struct sw_overlay){copy,
                                   {.data_fd = -1, .sums_fd = -1},
                                   record->inherited,
                                   .map_fd = -1,
                                   .sync_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!sw_has_overlay(record))
        return 0;

    int rc = open_base(overlay, pfs, gfid, record);
    rc = rc < 0 ? rc : repair(overlay, inherited_part(overlay, record->unsynced));
    if (rc < 0)
        sw_overlay_close(overlay);
    return rc;
}

void
sw_overlay_close(struct sw_overlay *overlay)
{
    sw_copy_close(&overlay->copy);
    sw_copy_close(&overlay->base);
    sw_close(&overlay->map_fd);
}
