/* What a mover asks as a client of its volume. It connects when it first has to. */
#ifndef SW_DAEMONS_BUFFER_VOLUME_H
#define SW_DAEMONS_BUFFER_VOLUME_H

#include "daemons/buffer/mover.h"

#include <glib.h>
#include <glusterfs/api/glfs.h>

#include <glusterfs/api/glfs-handles.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(glfs_object_t, glfs_h_close)

/* -ENOENT if the volume lacks the object, or if its brick is down. */
int volume_find(struct mover *mover, struct sw_gfid gfid, glfs_object_t **object);

/* Likewise, in a directory that has been found. Threads may call this at once. */
int volume_find_name(const struct mover *mover, glfs_object_t *directory, const char *name,
                     glfs_object_t **object);

enum replica_state {
    REPLICA_AGREES,
    REPLICA_MAY_DIFFER, /* a change is on its way to the replicas */
    REPLICA_IS_STALE,   /* it has missed a change to the file or its name */
};

/* Of the claimed file on this brick. One whose other replicas cannot be asked agrees. */
enum replica_state volume_replica_state(struct mover *mover);

#endif
