/* Starting Gluster's client library: only its threads and pools, or a whole client. */
#ifndef SW_PROGRAM_GLUSTER_CLIENT_H
#define SW_PROGRAM_GLUSTER_CLIENT_H

#include <stdbool.h>

/* Starts Gluster's threads without a volume. Returns a translator to use as THIS, or NULL. */
struct _xlator *sw_gluster_context(void);

/* A client of the volume, by way of this server's glusterd; or NULL. With `asks_all_bricks`, it
 * looks for a name on all of them if the name's own brick lacks it. */
struct glfs *sw_gluster_connect(const char *volume, bool asks_all_bricks);

/* libgfapi exports these for Gluster's own tools, and installs no header for them. */
struct _xlator *glfs_active_subvol(struct glfs *fs);
void glfs_subvol_done(struct glfs *fs, struct _xlator *subvolume);

#endif
