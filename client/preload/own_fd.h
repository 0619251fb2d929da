/* A descriptor of ours in the program's table. The program may close it, and reuse the number. */
#ifndef SW_CLIENT_PRELOAD_OWN_FD_H
#define SW_CLIENT_PRELOAD_OWN_FD_H

#include "client/preload/transfer.h"

struct own_fd {
    int number; /* or -1 */
    struct file_id id;
};

/* Takes over the descriptor, even if it fails. A negative one is an error that is passed on. */
int own_fd_take(struct own_fd *owned, int fd);

bool own_fd_is_intact(const struct own_fd *owned);
void own_fd_close(struct own_fd *owned);

#endif
