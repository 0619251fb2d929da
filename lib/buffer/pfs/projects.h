/*
 * Project quotas. Lustre, XFS and ext4 give a name in a directory that passes its project on only
 * to files of that project, and refuse others with EXDEV.
 */
#ifndef SW_BUFFER_PFS_PROJECTS_H
#define SW_BUFFER_PFS_PROJECTS_H

#include <stdbool.h>
#include <stdint.h>

struct sw_project {
    bool is_supported;
    bool is_inherited; /* by what is made in this directory */
    uint32_t id;
};

struct sw_project sw_project_of(int fd);

/* -EDQUOT if the project has no room for the file. */
int sw_project_set(int fd, struct sw_project project);

/*
 * Makes a link or a rename possible that was refused. Hidden directories stop passing a project on,
 * and what is to get a visible name joins the project there, with all that is below it.
 */
int sw_project_prepare_move(int from_fd, const char *from, int to_fd, const char *to);

#endif
