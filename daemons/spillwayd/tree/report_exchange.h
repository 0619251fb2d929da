/* Carries the bricks' reports of consistency points between servers, through Redis. */
#ifndef SW_REPORT_EXCHANGE_H
#define SW_REPORT_EXCHANGE_H

#include "daemons/spillwayd/liaison.h"

extern const struct liaison report_liaison;

#endif
