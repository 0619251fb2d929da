/*
 * Freeing the files that later puts have overwritten. A file goes only when the volume has what
 * replaces it, so puts in memory that overwrite a file are written to the volume first.
 */
#ifndef SW_DAEMONS_STAGING_OVERWRITTEN_H
#define SW_DAEMONS_STAGING_OVERWRITTEN_H

#include "daemons/staging/store.h"

/* Looks in the background at what a piece, which is in the index, has overwritten. */
void overwritten_free_later(const struct shelf *shelf, const struct spillway_box *box);

#endif
