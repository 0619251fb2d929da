/* What a file in the PFS tree has in common with its original, beside bytes and times. */
#ifndef SW_BUFFER_PFS_ATTRIBUTES_H
#define SW_BUFFER_PFS_ATTRIBUTES_H

/* Owner, mode, ACLs and users' attributes. At no moment is the target open to more than before or
 * after. */
int sw_attributes_copy(int source_fd, int target_fd);

#endif
