/*
 * The importer's removals, which leave the PFS as it is. The brick has the last word, and refuses
 * with EBUSY whatever has bytes or changes that the PFS lacks.
 */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_DROP_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_DROP_H

#include "xlators/buffer/tier/fops.h"

/* Compares one of the volume's own files with the PFS, and goes on to tier_unlink. */
SW_FOP(unlink) tier_drop_file;

/* The last test, with the journal lock exclusively. If it passes, a file takes no more changes. */
int tier_drop_begin(struct tier *tier, const loc_t *loc, dict_t *xdata);

/* When the brick starts: undoes the drops that a crash has interrupted. */
int tier_drop_clean_up(struct tier *tier);

#endif
