/* Which of the volume's servers gets this node's files. */
#ifndef SW_NEAREST_H
#define SW_NEAREST_H

/*
 * What to append to a new file's name to have Gluster make it there; the caller frees it. It is ""
 * when all servers are as near, as Gluster's own choice then spreads the files best.
 */
char *nearest_suffix(void);

#endif
