/*
 * The importer's mknod and mkdir, which carry all of the new object's attributes.
 *
 * A file or link is built under a private name and given its handle. storage/posix then only has to
 * link it, so nobody sees it half made, and no crash leaves an empty file in place of the PFS's.
 */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_CREATE_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_CREATE_H

#include "xlators/buffer/tier/tier.h"

/* When the brick starts: removes what a crash left unfinished. */
int tier_create_clean_up(struct tier *tier);

#endif
