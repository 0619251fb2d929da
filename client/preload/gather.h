/*
 * Small writes to a brick on this host are gathered in memory that the brick has mapped too. It
 * writes them when the buffer is full, within 50 ms, when the holder dies, and before anybody else
 * uses the file. Only if the brick dies first does the holder send them through the mount.
 */
#ifndef SW_CLIENT_PRELOAD_GATHER_H
#define SW_CLIENT_PRELOAD_GATHER_H

#include "client/preload/lease.h"

/* If it fails, any part of the bytes may have been gathered. The buffer must have been faulted in.
 */
bool gather_write(struct lease *lease, const struct transfer *transfer);

/* Returns once what has been gathered is in the file, has gone through the mount, or is lost. */
void gather_settle(struct lease *lease);

/* Whether bytes of any file have been lost; then of this one, which is reported once. */
bool gather_has_loss(void);
bool gather_take_loss(struct file_id file);

#endif
