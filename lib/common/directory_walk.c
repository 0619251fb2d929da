#include "lib/common/directory_walk.h"

#include "lib/common/brick.h"
#include "lib/common/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_STEPS (2 * SW_MAX_DEPTH) /* a rename can put one deep tree below another */

int
sw_walk_to_directory(struct sw_gfid directory, sw_directory_opener *open_one,
                     int (*open_below)(int parent_fd, const char *name), void *context)
{
    struct sw_dentry dentry;
    int fd = open_one(directory, &dentry, context);
    if (fd != SW_WALK_UP)
        return fd;

    char *names = NULL; /* from the bottom up, each after a slash */
    size_t length = 0;
    FILE *stream = open_memstream(&names, &length);
    if (!stream)
        return -ENOMEM;

    for (unsigned steps = 0; fd == SW_WALK_UP; steps++) {
        fd = steps > MAX_STEPS                         ? -ELOOP
             : fprintf(stream, "/%s", dentry.name) < 0 ? -ENOMEM
                                                       : open_one(dentry.parent, &dentry, context);
    }
    if (fclose(stream) != 0) {
        sw_close(&fd);
        fd = -ENOMEM;
    }
    for (char *slash; fd >= 0 && (slash = memrchr(names, '/', length));) {
        SW_AUTO_FD parent_fd = fd;

        fd = open_below(parent_fd, slash + 1);
        *slash = '\0';
        length = (size_t)(slash - names);
    }
    free(names);
    return fd;
}
