/* Which of the volume's servers gets this node's files. */
#ifndef SW_DAEMONS_STAGING_SERVER_CHOICE_H
#define SW_DAEMONS_STAGING_SERVER_CHOICE_H

/*
 * What to append to a new file's name to have Gluster make it there; the caller frees it. It is ""
 * when all servers are as near, as Gluster's own choice then spreads the files best.
 */
char *nearest_suffix(void);

#endif
