/* Where the bytes of an MPI datatype lie, as a tree that is far smaller than their list. */
#ifndef SW_CLIENT_LAYOUT_DATATYPE_H
#define SW_CLIENT_LAYOUT_DATATYPE_H

#include "lib/layout/pattern.h"

#include <mpi.h>

struct sw_shape;

/* NULL for a distributed array, a type without bytes, or one of over 32 levels or a million parts.
 */
struct sw_shape *sw_shape_of(MPI_Datatype type);
void sw_shape_free(struct sw_shape *shape);

/* Whether the type, however often it is repeated, is one block that begins at 0. */
bool sw_shape_is_plain(const struct sw_shape *shape);

/* Visits `bytes` of the type, repeated without end, after the first `skip`. False ends the walk. */
typedef bool sw_block_visitor(int64_t offset, uint64_t length, void *context);
bool sw_shape_walk(const struct sw_shape *shape, uint64_t skip, uint64_t bytes,
                   sw_block_visitor *visit, void *context);

/* Likewise, as offsets from `origin`; false if they are not one pattern. */
bool sw_shape_pattern(const struct sw_shape *shape, uint64_t origin, uint64_t skip, uint64_t bytes,
                      struct sw_pattern *pattern);

#endif
