/*
 * The system calls that take a name on the PFS. Unlike the plain ones, these see at once what other
 * servers have changed on NFS, work where root is squashed, and link and rename between projects.
 *
 * A path is one name, or else leads to something in the hidden directory. A symbolic link at its
 * end is never followed. An empty one means the descriptor, where that is stated.
 */
#ifndef SW_BUFFER_PFS_CALLS_H
#define SW_BUFFER_PFS_CALLS_H

#include "lib/buffer/pfs/identity.h"
#include "lib/buffer/pfs/traits.h"
#include "lib/common/io.h"

#include <fcntl.h>

/* With O_CREAT, the file is root's alone. The path may be empty. */
int sw_pfs_open_name(int directory_fd, const char *path, int flags);

/* -ENOENT for anything but a directory. */
int sw_pfs_open_directory(int directory_fd, const char *path);

/* Bypasses the client's attribute cache. The path may be empty. */
int sw_pfs_stat(int directory_fd, const char *path, struct stat *status);

/* 0 if there is something of that name. */
int sw_pfs_check_name(int directory_fd, const char *path);

int sw_pfs_read_link(int directory_fd, const char *path, char *target, size_t size);
int sw_pfs_each_name(int directory_fd, const char *path, sw_name_visitor *visit, void *context);
int sw_pfs_sync_directory(int directory_fd, const char *path);

/* Root's alone, and it is no error if there is one. */
int sw_pfs_ensure_directory(int directory_fd, const char *path);
int sw_pfs_symlink(const char *target, int directory_fd, const char *path);

/* Creates or atomically replaces a symbolic link. */
int sw_pfs_replace_link(int directory_fd, const char *path, const char *target);

/*
 * These three create what is to be a user's. Where root is squashed, that is the only way in which
 * it can get its owner. Elsewhere it is still root's.
 */
int sw_pfs_create_for(int hidden_fd, const char *path, uid_t owner);
int sw_pfs_symlink_for(const char *target, int hidden_fd, const char *path, uid_t owner);
/* The caller holds the directory map's lock. It is no error if there is one. */
int sw_pfs_ensure_directory_for(int hidden_fd, int parent_fd, const char *name, uid_t owner);

/*
 * What gets a visible name joins that directory's project. A symbolic link cannot, and gives
 * -EXDEV. A link's `from` may be empty.
 */
int sw_pfs_link(int from_fd, const char *from, int to_fd, const char *to);
int sw_pfs_rename(int from_fd, const char *from, int to_fd, const char *to, unsigned flags);
int sw_pfs_unlink(int directory_fd, const char *path, int flags);

#endif
