/* Requests that may wait for puts. */
#ifndef SW_DAEMONS_STAGING_GET_H
#define SW_DAEMONS_STAGING_GET_H

#include "daemons/staging/session.h"

call_handler read_get;
call_handler read_next;
call_handler read_describe;
call_handler read_flush;

#endif
