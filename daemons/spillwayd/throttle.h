/*
 * The cgroup that the workers run in. It limits how fast they read each brick's device: by
 * blkio.throttle.read_bps_device under cgroup v1, and by io.max under v2.
 */
#ifndef SW_DAEMONS_SPILLWAYD_THROTTLE_H
#define SW_DAEMONS_SPILLWAYD_THROTTLE_H

#include <stdint.h>
#include <sys/types.h>

/* Without a cgroup the workers run unthrottled, and throttle_problem says why. */
void throttle_start(const char *cgroup);
void throttle_stop(void);

/* Brings the device beneath the path under the admin's limit. */
void throttle_add_device(const char *path);

/* And under this one too. 0 is unlimited. */
void throttle_set_device(const char *path, uint64_t bytes_per_second);

/* The admin's limit, for each device. */
void throttle_set_rate(uint64_t bytes_per_second);

void throttle_add_process(pid_t pid);

/* What keeps a limit from holding, which the caller frees; or NULL. */
char *throttle_problem(void);

#endif
