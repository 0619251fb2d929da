/* Requests that may wait for puts. */
#ifndef SW_READING_H
#define SW_READING_H

#include "daemons/staged/session.h"

call_handler read_get;
call_handler read_next;
call_handler read_describe;
call_handler read_flush;

#endif
