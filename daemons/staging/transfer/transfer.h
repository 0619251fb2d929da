/*
 * Pieces pass from one node's memory to another's over TCP, encrypted with the volume's secret. The
 * receiver asks for a region with {"key", "version", "timestamp", "box"}. The sender answers with
 * {"found"}, and then the region's elements in frames of TRANSFER_FRAME_BYTES.
 */
#ifndef SW_DAEMONS_STAGING_TRANSFER_TRANSFER_H
#define SW_DAEMONS_STAGING_TRANSFER_TRANSFER_H

#include "daemons/staging/broker.h"

#define TRANSFER_FRAME_BYTES (256 * SW_KIB) /* both copies of one stay in the processor's cache */
#define TRANSFER_TIMEOUT_NS (10 * SW_SECOND_NS) /* for each frame */

/* sender.c */

/* Listens, and sets broker.address. */
bool sender_start(GError **error);

/* Spills the pieces that were sent a while ago and are still there. Called without broker.lock. */
void sender_spill_due(void);

/* receiver.c */

/*
 * Copies what each of the remote pieces has of the box into this node's memory, and removes it from
 * `records`. Those that are left must come through the volume. Returns the bytes that have come.
 * Called without broker.lock.
 */
uint64_t receiver_fetch(const struct version_ref *ref, const struct spillway_box *box,
                        GArray *records);

#endif
