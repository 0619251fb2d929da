/*
 * The cgroup of the movers, encoders and layout builders. It limits how fast they read each brick's
 * device: by blkio.throttle.read_bps_device under cgroup v1, and by io.max under v2.
 */
#ifndef SW_DAEMONS_SPILLWAYD_THROTTLE_H
#define SW_DAEMONS_SPILLWAYD_THROTTLE_H

#include <stdint.h>
#include <sys/types.h>

/* If the cgroup cannot be made, they run unthrottled and throttle_problem says why. */
void throttle_start(const char *cgroup);
void throttle_stop(void);

/* Applies demotion-rate to the device that holds the path. */
void throttle_add_device(const char *path);

/* Sets the controller's limit for that device. The lower of the two holds; 0 is unlimited. */
void throttle_set_device(const char *path, uint64_t bytes_per_second);

/* Sets demotion-rate, which applies to each device separately. */
void throttle_set_rate(uint64_t bytes_per_second);

void throttle_add_process(pid_t pid);

/* Why demotion-rate is not being enforced, which the caller frees; or NULL. */
char *throttle_problem(void);

#endif
