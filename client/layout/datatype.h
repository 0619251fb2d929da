/* Where the bytes of an MPI datatype lie, as a tree that is far smaller than their list. */
#ifndef SW_CLIENT_LAYOUT_DATATYPE_H
#define SW_CLIENT_LAYOUT_DATATYPE_H

#include "lib/layout/pattern.h"

#include <mpi.h>

struct datatype;

/* NULL for a distributed array, an empty type, or one of over 32 levels or a million nodes. */
struct datatype *datatype_decode(MPI_Datatype type);
void datatype_free(struct datatype *tree);

/* Whether the type, however often it is repeated, is one block that begins at 0. */
bool datatype_is_contiguous(const struct datatype *tree);

/* Visits `bytes` of the type, repeated without end, after the first `skip`. False ends the walk. */
typedef bool datatype_visitor(int64_t offset, uint64_t length, void *context);
bool datatype_walk(const struct datatype *tree, uint64_t skip, uint64_t bytes,
                   datatype_visitor *visit, void *context);

/* Describes the same bytes as a pattern, placed at `origin`. False if they are not one pattern. */
bool datatype_to_pattern(const struct datatype *tree, uint64_t origin, uint64_t skip,
                         uint64_t bytes, struct sw_pattern *pattern);

#endif
