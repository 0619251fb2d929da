/* Whether the servers see each other's locks and changes on the PFS, as its tree needs. */
#ifndef SW_CLI_BUFFER_COHERENCE_H
#define SW_CLI_BUFFER_COHERENCE_H

#include "cli/cluster.h"

/*
 * Locks and changes files in the PFS's hidden directory while each other server watches, and
 * appends a sentence for each thing that one misses. Only a server can do that: on any other host
 * it does nothing.
 */
void coherence_check(const struct invocation *call, const struct volume *volume, const char *pfs,
                     json_t *problems);

#endif
