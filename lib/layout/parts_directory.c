#include "lib/layout/parts_directory.h"

#include "lib/common/io.h"
#include "lib/layout/replica.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *
sw_parts_directory_find(const char *file, dev_t device)
{
    char *root = realpath(file, NULL);
    char *directory = NULL;
    struct stat status;

    for (char *slash; root && (slash = strrchr(root, '/'));) {
        *slash = '\0';
        if (stat(*root ? root : "/", &status) < 0 || status.st_dev != device) {
            *slash = '/';
            break;
        }
    }
    if (root && asprintf(&directory, "%s/" SW_PARTS_DIRECTORY, root) < 0)
        directory = NULL;
    free(root);
    return directory;
}

int
sw_parts_directory_open(const char *path)
{
    SW_AUTO_FD fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    return fd < 0 || fstat(fd, &status) < 0 || status.st_uid != 0 ? -EXDEV : sw_steal(&fd);
}
