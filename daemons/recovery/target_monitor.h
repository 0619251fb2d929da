/*
 * The coordinator's periodic thread. It polls the targets, keeps their labels current, and has the
 * inputs restored on a target that came back empty.
 */
#ifndef SW_DAEMONS_RECOVERY_TARGET_MONITOR_H
#define SW_DAEMONS_RECOVERY_TARGET_MONITOR_H

#include "daemons/recovery/backend.h"

/* Returns after the first poll. A helper passes NULL, and only keeps the volume's key current. */
void target_monitor_start(const struct sw_label *own);
void target_monitor_stop(void);

/* Asks the targets now, and acts on any change. */
struct sw_health target_monitor_poll(void);

struct sw_key_bytes target_monitor_key(void);

/* change_reports.c, on the monitor's thread. */
void change_reports_process(void);
void change_reports_stop(void);

#endif
