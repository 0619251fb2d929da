/*
 * A file's bytes on the PFS, with a checksum for each block.
 *
 * A block's checksum is the CRC-32C of the block padded with zeros, with no initial or final
 * inversion. A block of zeros therefore sums to zero: holes need no entries, and growing a file
 * changes none.
 *
 * Reading functions may run concurrently on one copy; changing functions need it to themselves.
 * All fail with -EBADMSG when bytes that they rely on do not match their checksum. A foreign copy
 * has no checksums, and is only read. They fail likewise if its size or times have changed.
 */
#ifndef SW_BUFFER_PFS_COPY_H
#define SW_BUFFER_PFS_COPY_H

#include "lib/buffer/pfs/new_file.h"
#include "lib/buffer/record.h"
#include "lib/common/io.h"

#define SW_BLOCK_BYTES (64 * SW_KIB)
#define SW_TRANSFER_BYTES SW_MIB /* the unit of bulk copying */
#define SW_READ_AHEAD_BYTES (32 * SW_MIB)

struct sw_copy {
    int data_fd;
    int sums_fd;         /* -1 while the only checksum is inline_sum */
    uint32_t inline_sum; /* of the first block */
    uint64_t size;
    uint64_t origin; /* not 0 for a window, whose bytes begin there in data_fd: see assembly.h */
    bool checked;    /* false for a file that has no checksums */
    struct sw_span unverified; /* where the checksums may lag behind the data, and are ignored */

    /* Of a foreign copy: the stamp that it must keep, or 0; and its status when it was opened. */
    uint64_t stamp;
    struct stat opened;
    bool is_adopted; /* so Spillway itself changes its ctime */
};

/* Creates an empty copy. It is durable after both sw_copy_sync and sw_copy_sync_name. */
int sw_copy_create(struct sw_copy *copy, const struct sw_pfs *pfs, const struct sw_new_file *file,
                   uint64_t copy_id, bool with_sums_file);

/*
 * Opens the record's backing copy. Opening for writing moves an inline checksum into a file. A
 * window's bytes can only be read.
 */
int sw_copy_open(struct sw_copy *copy, const struct sw_pfs *pfs, struct sw_gfid gfid,
                 const struct sw_record *record, bool writable);

/* Takes over the descriptor of a file that has no checksums, and must stay as it is now. */
int sw_copy_of_foreign_file(struct sw_copy *copy, int fd);

/* A hash of the size and mtime, and never 0. */
uint64_t sw_copy_stamp(const struct stat *status);

/* -EBADMSG if the copy is foreign, and someone has changed it. */
int sw_copy_check_stamp(const struct sw_copy *copy);

/* SW_PFS_OTHER_OWNER if the copy has another owner, and can never get that one. */
int sw_copy_check_owner(const struct sw_copy *copy, uid_t owner);

/* Checks any file against the checksums of the record's copy. -ENOENT if those are gone. */
int sw_copy_verify_file(const struct sw_pfs *pfs, struct sw_gfid gfid,
                        const struct sw_record *record, int fd);

void sw_copy_close(struct sw_copy *copy);
int sw_copy_sync(const struct sw_copy *copy);
/* Covers the names of all copies whose gfid has the same first byte. */
int sw_copy_sync_name(const struct sw_pfs *pfs, struct sw_gfid gfid);
int sw_copy_remove(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id);

/* Offset and length are multiples of the block size. Past the end come zeros. */
int sw_copy_read(const struct sw_copy *copy, void *buffer, size_t length, uint64_t offset);

/* Like sw_next_data and sw_next_hole. */
int64_t sw_copy_seek(const struct sw_copy *copy, uint64_t offset, uint64_t limit, bool for_data);

/* Has the kernel request all of [from, to) from the PFS at once, and does not wait for it. */
void sw_copy_read_ahead(const struct sw_copy *copy, uint64_t from, uint64_t to);

/* The first block in [offset, limit) with data, or with a checksum of some; else limit. */
int64_t sw_copy_next_block(const struct sw_copy *copy, uint64_t offset, uint64_t limit);

/* Checks all blocks that overlap [from, to), skipping holes at no cost. */
int sw_copy_verify(const struct sw_copy *copy, uint64_t from, uint64_t to);

/* After a failure of these three, checksums may lag behind the data. */
int sw_copy_write(struct sw_copy *copy, const void *buffer, size_t length, uint64_t offset);
int sw_copy_zero(struct sw_copy *copy, uint64_t offset, uint64_t length);
int sw_copy_resize(struct sw_copy *copy, uint64_t size);

/* Called before each buffer, with the bytes copied so far. Other than zero ends the work. */
typedef int sw_copy_progress(uint64_t copied_bytes, void *context);

/*
 * Copies [from, to) of source_fd into the same range of the copy, which must read as zeros, and
 * keeps the holes. The bounds are multiples of the block size, or `to` is the source's end. Keeps
 * many direct writes in flight, and may leave the copy up to one of the kernel's pages longer than
 * the source.
 */
int sw_copy_import(struct sw_copy *copy, int source_fd, uint64_t from, uint64_t to,
                   sw_copy_progress *progress, void *context);

/* The same from another copy, which it verifies, and within the copy's size. */
int sw_copy_transfer(struct sw_copy *copy, const struct sw_copy *source, uint64_t from,
                     uint64_t to);

/* Has the PFS share all of the source's blocks with the copy, if it can. */
int sw_copy_clone(struct sw_copy *copy, const struct sw_copy *source);

/* Appends what the source has between the copy's end and `to`. Readers never see other bytes. */
int sw_copy_extend(struct sw_copy *copy, int source_fd, uint64_t to, sw_copy_progress *progress,
                   void *context);

/* Computes the checksums of a span afresh. */
int sw_copy_rehash(struct sw_copy *copy, struct sw_span span, sw_copy_progress *progress,
                   void *context);

/* Called from several threads at once. Only a span that ends at `to` may have part of a page. */
typedef int sw_copy_sink(const void *bytes, size_t length, uint64_t offset, void *context);

/*
 * The reverse of import: verifies [from, to) and gives its data to the sink. Keeps many direct
 * reads in flight, and so needs the copy to itself.
 */
int sw_copy_export(const struct sw_copy *copy, uint64_t from, uint64_t to, sw_copy_sink *sink,
                   void *context);

#endif
