/*
 * An operation on a regular file's bytes, from arrival to reply.
 *
 *   submit -> gate -+- nothing coded in its way ------------------> below -+--------> reply
 *                   +- pool: fill its edges, or save the map ------^       +- pool: save -^
 *                   +- pool: read or seek (view.c) ---------------------------------------^
 *
 * Filling a page and truncating need the gate to themselves; all else shares it.
 */
#ifndef SW_XLATORS_RESILIENCE_REQUEST_H
#define SW_XLATORS_RESILIENCE_REQUEST_H

#include "xlators/resilience/resilience.h"

int res_submit(inode_t *inode, call_stub_t *stub);

#endif
