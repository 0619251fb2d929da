/*
 * spillwayd decides what moves between this server's bricks and the PFS, and has mover processes
 * move it. It stores no state: after a restart it reads everything again from the bricks.
 *
 *   listener.c, service.c     answer `spillway`; buffer/task.c runs its long commands
 *   supervisor.c              keeps each brick's encoder and layout builder running
 *   throttle.c                the cgroup of those and of the movers
 *
 * And in buffer/, for each brick:
 *
 *   brick_poller.c, index.c   poll the translators, and queue the files for work
 *   jobs/                     which job each file belongs to, and which versions still matter
 *   controller.c              sets the rates of demotion and of writing
 *   dispatch.c                gives files to the movers
 *   replay/                   replays the journal onto the PFS tree
 *   fsck.c                    compares the brick with the PFS and with Redis
 *   redis_index.c             publishes the index in Redis
 *   status.c, activity.c      describe the brick for `spillway status`, `top` and `report`
 *   undrained.c               and what the PFS lacks of it
 *   relay.c                   runs the commands of users, who cannot reach a server
 *
 * Lock order: discovery_lock or task.c's lock; a brick's redis_index_lock; one brick's lock;
 * daemon.c's lock; throttle.c's lock.
 */
#ifndef SW_DAEMONS_SPILLWAYD_DAEMON_H
#define SW_DAEMONS_SPILLWAYD_DAEMON_H

#include "lib/program/config.h"
#include "lib/program/process.h"

/* The settings in force. They change on SIGHUP and with `spillway throttle`. */
struct sw_config daemon_config(void);
void daemon_configure(const struct sw_config *config);

/* A draining server demotes every file as soon as it is closed, until it is resumed or rebooted. */
bool daemon_is_draining(void);
int daemon_set_draining(bool draining);

/* A paused server demotes only for commands, until it gets a rate or is rebooted. */
bool daemon_is_paused(void);
int daemon_set_paused(bool paused);

/* Sleeps, unless the daemon is stopping. Returns whether to go on. */
bool daemon_pause(uint64_t ns);
void daemon_stop(void);

/* The attached bricks of one volume, or of all. The array holds a reference to each. */
GPtrArray *daemon_bricks(const char *volume);

/* Attaches the bricks that have started, and detaches those that have stopped. */
void daemon_find_bricks(void);
void daemon_drop_bricks(void);

#endif
