/* A volume's PFS directory, and the checks that the servers can share it. */
#ifndef SW_CLI_BUFFER_PFS_H
#define SW_CLI_BUFFER_PFS_H

#include "cli/cluster.h"
#include "lib/buffer/pfs/hidden_directory.h"

/* Borrows from the volume. */
struct sw_pfs pfs_of_volume(const struct volume *volume);

/* The PFS's hidden directory, or -1. */
int pfs_open_hidden(const struct volume *volume, GError **error);

/*
 * Adds a problem if the directory overlaps a brick, or a server cannot use it. With `has_marker`,
 * each server must also see the volume's marker in it; and if this host is a server, the others
 * must see its locks and changes there at once.
 */
void pfs_check(const struct invocation *call, const struct volume *volume, bool has_marker,
               json_t *problems);

#endif
