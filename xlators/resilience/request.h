/*
 * A fop on a regular file's bytes, from arrival to reply.
 *
 *   submit -> file lock -+- no coded page in its range -------------> child -+---------> reply
 *                        +- pool: fetch partial pages, or save map ---^      +- pool: save -^
 *                        +- pool: read or seek (io.c) --------------------------------------^
 *
 * Fetching a partial page and truncating need the file lock exclusively; all else shares it.
 */
#ifndef SW_XLATORS_RESILIENCE_REQUEST_H
#define SW_XLATORS_RESILIENCE_REQUEST_H

#include "xlators/resilience/resilience.h"

int res_request_submit(inode_t *inode, call_stub_t *stub);

#endif
