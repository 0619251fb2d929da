/*
 * spillwayd decides what moves between this server's bricks and the PFS, and has it moved. It
 * keeps no state of its own: after a restart it learns everything again from the bricks.
 *
 *   watcher.c, index.c         per brick: watch the translators, and keep its files in order
 *   jobs/                      per brick: whose files they are, and which versions still matter
 *   control.c                  per brick: the demotion rate, and the pace of writes
 *   crew.c                     per brick: pick files, and hand them to workers
 *   worker/                    the processes that copy, evict and trim, inside throttle.c's cgroup
 *   aides.c                    keeps the next two running, in the same cgroup
 *   coder/, arranger/          per brick: the processes that erasure-code, and build replicas
 *   tree/                      per brick: replay the namespace journal onto the PFS
 *   audit.c, inspect.c         per brick: compare it with the PFS and with Redis
 *   history.c, activity.c      per brick: what has been going on, and what is now
 *   liaison.c, mirror.c        threads that talk to Redis; publishing the index there
 *   listener.c, service.c      answer `spillway`; task.c runs its long commands
 */
#ifndef SW_DAEMONS_SPILLWAYD_DAEMON_H
#define SW_DAEMONS_SPILLWAYD_DAEMON_H

#include "lib/program/config.h"
#include "lib/program/process.h"

/* The settings in force. They change on SIGHUP and with `spillway throttle`. */
struct sw_config daemon_config(void);
void daemon_configure(const struct sw_config *config);

/* While it is, every file is demoted as soon as it is closed. That lasts until the next boot. */
bool daemon_is_draining(void);
int daemon_set_draining(bool draining);

/* Sleeps, unless the daemon is stopping. Returns whether to go on. */
bool daemon_pause(uint64_t ns);
void daemon_stop(void);

/* The attached bricks of one volume, or of all. The array holds a reference to each. */
GPtrArray *daemon_bricks(const char *volume);

/* Attaches bricks that have started and lets go of those that have stopped. */
void daemon_find_bricks(void);
void daemon_drop_bricks(void);

#endif
