/* I/O on a file as clients see it: local pages from the replica, and coded ones from shards. */
#ifndef SW_XLATORS_RESILIENCE_IO_H
#define SW_XLATORS_RESILIENCE_IO_H

#include "xlators/resilience/map.h"

/* Bytes in one of Gluster's buffers. RES_AUTO_BUFFER releases it at the end of its scope. */
struct res_buffer {
    struct iovec bytes;
    struct iobref *iobref;
};
#define RES_AUTO_BUFFER __attribute__((cleanup(res_io_release))) struct res_buffer
void *res_io_allocate(struct res_buffer *buffer, size_t length);
void res_io_release(struct res_buffer *buffer);

/* Allocates the buffer. Its bytes stop at the end of the file. */
int res_io_read(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
                struct res_buffer *buffer, struct iatt *status);

/* The same with no copy and no wait for other bricks, if the range has been read ahead. */
bool res_io_read_cached(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
                        struct res_buffer *buffer, struct iatt *status);

/* The start of the next data or hole; the file's size if there is none. */
int64_t res_io_seek(struct res_file *file, fd_t *fd, uint64_t offset, bool for_data, uint64_t size);

/* With the exclusive file lock: makes one chunk's pages that overlap [offset, end) local. */
int res_io_fill(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t end, uint64_t size);

/* Writes to the replica, with no change to the map. */
int res_io_write(struct res_file *file, fd_t *fd, struct res_buffer buffer, uint64_t offset,
                 dict_t *xdata);

int res_io_stat(struct res_file *file, fd_t *fd, struct iatt *status);

/* Reads the chunk's slot, and says how to reach its group. */
int res_io_look_up(struct res_file *file, uint64_t chunk, struct sw_shard_io *io);

/* As sw_shard_io_read_all. It has a group repaired that could be read only by decoding. */
int res_io_fetch_group(struct res_file *file, struct sw_shard_io *io, void *buffer);

#endif
