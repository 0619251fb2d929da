/*
 * Coordinators that share recovery-state take turns by a lock in it: one works, and the others
 * stand by. The file system frees the lock when its holder or that host dies.
 */
#ifndef SW_DAEMONS_RECOVERY_STANDBY_H
#define SW_DAEMONS_RECOVERY_STANDBY_H

#include "daemons/recovery/recoverd.h"

#include <signal.h>

/*
 * Returns once this process is the volume's coordinator. Fails if one with another state is at
 * work, and without an error if one of the signals comes first.
 */
bool standby_await_turn(const char *name, const struct sw_label *own, const sigset_t *signals,
                        GError **error);

/* Ends the process if another has taken over, as after this host was cut off from the state. */
void standby_check_turn(void);

#endif
