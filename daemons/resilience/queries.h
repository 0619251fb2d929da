/*
 * Users' queries about a file or directory:
 *
 *   class        its class
 *   check.CODE   whether the volume can use the code
 *   show.N       its protection
 *   encode.N     code it now
 *   scrub.N      verify and repair it
 *
 * N is the first chunk. An answer covers a few seconds' work, and has `next` if more is left.
 */
#ifndef SW_DAEMONS_RESILIENCE_QUERIES_H
#define SW_DAEMONS_RESILIENCE_QUERIES_H

#include "daemons/resilience/encoder.h"

json_t *queries_answer(const struct sw_query *query);

#endif
