/* The threads that do the recoveries' work. Waiting readers come first, and files take turns. */
#ifndef SW_RECOVERD_CREW_H
#define SW_RECOVERD_CREW_H

void crew_start(void);
void crew_stop(void);

#endif
