/* The threads that do the recoveries' work. Waiting readers come first, and files take turns. */
#ifndef SW_DAEMONS_RECOVERY_FETCH_WORKERS_H
#define SW_DAEMONS_RECOVERY_FETCH_WORKERS_H

void crew_start(void);
void crew_stop(void);

#endif
