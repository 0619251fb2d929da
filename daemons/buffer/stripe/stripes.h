/*
 * A mover's work on striped files. Each stripe's own brick copies it into the file's assembly on
 * the PFS (place.c). The base file's brick asks for the ones that are missing, and seals the
 * assembly (assemble.c). docs/design/stripes.md explains why that gives one version.
 */
#ifndef SW_DAEMONS_BUFFER_STRIPE_STRIPES_H
#define SW_DAEMONS_BUFFER_STRIPE_STRIPES_H

#include "daemons/buffer/mover.h"

/*
 * Gives the claimed stripe file, unless it is direct, a copy in the wanted assembly or else in the
 * open one. Returns 1 for one that is to have an ordinary copy instead.
 */
int stripes_place(struct mover *mover);

/* Demotes the claimed base file. -EINPROGRESS while other bricks are copying its stripes. */
int stripes_assemble(struct mover *mover);

/* Tells the stripe files of the claimed base file of its present name, owner and pin. */
int stripes_label(struct mover *mover);

/* MOVE_STRIPE_IS_LOST for such a base file; MOVE_IS_ORPHAN for a stripe file of no file. */
int stripes_check(struct mover *mover);

/* Removes the stripe files of the brick's removed files, and returns the first error. */
int stripes_remove_all(struct mover *mover);

/* Removes the claimed stripe file, if it is an orphan. */
int stripes_remove_orphan(struct mover *mover);

#endif
