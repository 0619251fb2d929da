/*
 * A buffered write ends in the page cache, where there is no queue to schedule: every job's would
 * finish at once, and their fsyncs would then collide. So each is sent on to the device straight
 * away, and counts against the window until it is there. The client has its reply meanwhile.
 */
#ifndef SW_XLATORS_BUFFER_SCHEDULER_WRITEBACK_H
#define SW_XLATORS_BUFFER_SCHEDULER_WRITEBACK_H

#include "xlators/buffer/scheduler/scheduler.h"

/* Reports the bytes to queue_written_back in the end. */
void writeback_add(struct scheduler *scheduler, fd_t *fd, struct file *file, uint64_t offset,
                   uint64_t bytes);

/* For each descriptor that is closed. */
int writeback_release(xlator_t *this, fd_t *fd);

/*
 * The errno of a failed writeback, once; or 0. The kernel tells descriptors that are opened later
 * nothing of an error that we have seen, so the next fsync must hear of it from us.
 */
int writeback_take_error(struct scheduler *scheduler, struct file *file);

/*
 * For a job that is alone, and so has nobody to be fair to: takes the write into the file's next
 * batch, unless it is time to send that. Sending each write by itself costs a tenth of the speed.
 */
bool writeback_defer(struct scheduler *scheduler, struct file *file, uint64_t offset,
                     uint64_t bytes);

/*
 * After any write to a stripe file, which is then `size` long. Once the writes have made up for its
 * growth, and so have left no gap, their bytes start for the device. A stripe may never fill a
 * batch, and ranks that interleave small records queue none, so the bricks would otherwise stand
 * idle until the fsync.
 */
void writeback_note_stripe(struct scheduler *scheduler, inode_t *inode, struct file *file,
                           uint64_t bytes, uint64_t size);

#endif
