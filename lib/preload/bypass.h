/*
 * Whether a call can go around the mount, and how the two are kept in agreement.
 *
 * The program's descriptors are the mount's, and this keeps no data: when a write returns, the
 * brick has it. So fsync, locks, dup, fork, exec and a crash need nothing from us. Two things
 * remain:
 *
 *   before   the mount may still hold writes to these bytes. Asking it for the size waits for them.
 *   after    the mount must learn of the write. Its cached pages are dropped, and the last page is
 *            written once more through it, which corrects the size in the kernel and in Gluster.
 */
#ifndef SW_BYPASS_H
#define SW_BYPASS_H

#include "lib/preload/route.h"

#define AT_POSITION UINT64_MAX /* as an offset: the descriptor's own, which then advances */

/* Reads $SPILLWAY_PRELOAD_FROM. Until then no call is large. */
void bypass_configure(void);
bool bypass_is_large(size_t length);

/* The count; or -1, and the call is then to be made through the mount. Keeps errno. */
ssize_t bypass(struct transfer transfer);

/* Mapped pages cannot be dropped, so such a file stays with the mount. */
void bypass_exclude(int fd);

#endif
