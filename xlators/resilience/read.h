/* A file as its clients see it: the replica's pages, and the stripes' in its holes. These block. */
#ifndef SW_XLATORS_RESILIENCE_READ_H
#define SW_XLATORS_RESILIENCE_READ_H

#include "xlators/resilience/map.h"

/* The bytes stop at the end of the file, and last as long as the iobref. */
int res_view_read(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t length,
                  struct iobref *iobref, struct iovec *bytes, struct iatt *status);

/* The start of the next data or hole; the file's size if there is none. */
int64_t res_view_seek(struct res_file *file, fd_t *fd, uint64_t offset, bool for_data,
                      uint64_t size);

/* With the gate to itself: makes the pages of one chunk that overlap [offset, end) local. */
int res_view_fill(struct res_file *file, fd_t *fd, uint64_t offset, uint64_t end, uint64_t size);

/* To the replica, with no change to the map. */
int res_view_write(struct res_file *file, fd_t *fd, struct iovec bytes, uint64_t offset,
                   struct iobref *iobref);

int res_view_stat(struct res_file *file, fd_t *fd, struct iatt *status);

#endif
