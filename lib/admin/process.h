/* What the programs do alike. */
#ifndef SW_PROCESS_H
#define SW_PROCESS_H

#include <glib.h>

#define SW_EXIT_USAGE 2

/*
 * Logs to standard error, with the time or for the journal with a priority; ignores SIGPIPE; and
 * allows as many open files as it may.
 */
void sw_become_daemon(void);

/* It quits on SIGINT and SIGTERM. */
GMainLoop *sw_main_loop_new(void);

#endif
