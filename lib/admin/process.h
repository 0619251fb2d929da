/* What the programs do alike. */
#ifndef SW_PROCESS_H
#define SW_PROCESS_H

#define SW_EXIT_USAGE 2

/* Logs to standard error with the time, ignores SIGPIPE, and allows as many open files as it may.
 */
void sw_become_daemon(void);

#endif
