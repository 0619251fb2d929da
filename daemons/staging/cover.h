/* Which piece gives which part of a box. */
#ifndef SW_DAEMONS_STAGING_COVER_H
#define SW_DAEMONS_STAGING_COVER_H

#include "lib/staging/box.h"

/* `piece` is NULL for a region that none has. */
typedef void sw_cover_visitor(const struct spillway_box *region, const struct spillway_box *piece,
                              void *context);

/* Divides the box into regions. Where pieces overlap, the earlier in the list wins. */
void sw_cover(const struct spillway_box *box, const struct spillway_box *const *pieces,
              size_t count, sw_cover_visitor *visit, void *context);

#endif
