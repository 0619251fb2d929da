/* Copies a brick file's attributes to the PFS. */
#ifndef SW_BUFFER_PFS_ATTRIBUTES_H
#define SW_BUFFER_PFS_ATTRIBUTES_H

/*
 * Copies the owner, mode, ACLs and user xattrs. At no moment does the target grant access that it
 * grants neither before nor after.
 */
int sw_attributes_copy(int source_fd, int target_fd);

#endif
