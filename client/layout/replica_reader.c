#include "client/layout/replica_reader.h"

#include "lib/common/io.h"
#include "lib/layout/parts_directory.h"
#include "lib/layout/replica.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

struct part {
    const char *name;
    char *buffer;
    uint64_t bytes;
    pthread_t thread;
    int directory_fd;
    int error;
    bool has_thread;
};

/* A prefix such as ufs: only names the library's driver. */
static const char *
without_driver(const char *path)
{
    return strchr(path, ':') && access(path, F_OK) < 0 ? strchr(path, ':') + 1 : path;
}

bool
replica_reader_open(struct replica_reader *reader, const char *path)
{
    struct statfs fs;
    struct stat status;

    *reader = (struct replica_reader){-1};
    path = without_driver(path);
    if (statfs(path, &fs) < 0 || fs.f_type != FUSE_SUPER_MAGIC || stat(path, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return false;
    *reader = (struct replica_reader){open(path, O_RDONLY | O_CLOEXEC),
                                      sw_parts_directory_find(path, status.st_dev)};
    return reader->fd >= 0 && reader->parts_directory;
}

bool
replica_reader_has_name(const struct replica_reader *reader, const char *path)
{
    struct stat opened;
    struct stat named;

    return fstat(reader->fd, &opened) == 0 && stat(without_driver(path), &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void
replica_reader_close(struct replica_reader *reader)
{
    sw_close(&reader->fd);
    free(reader->parts_directory);
}

bool
replica_reader_send_hint(const struct replica_reader *reader, const struct sw_hint *hint,
                         char answer[SW_HINT_ANSWER_BYTES])
{
    struct statx status;

    /* A stat flushes the writes that this client holds back, and a getxattr does not. */
    if (hint->kind == SW_HINT_BEGIN &&
        statx(reader->fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status) < 0)
        return false;
    return sw_hint_send(reader->fd, hint, answer) == 0;
}

static void *
read_part(void *argument)
{
    struct part *part = argument;
    SW_AUTO_FD fd =
        sw_check(openat(part->directory_fd, part->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));

    part->error = fd < 0 ? fd : 0;
    for (uint64_t done = 0; part->error == 0 && done < part->bytes;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, part->buffer + done, part->bytes - done, (off_t)done));

        part->error = got > 0 ? 0 : -EIO;
        done += (uint64_t)got;
    }
    return NULL;
}

int
replica_reader_read_parts(const struct replica_reader *reader, char *answer, void *buffer,
                          uint64_t bytes)
{
    SW_AUTO_FD directory_fd = sw_parts_directory_open(reader->parts_directory);
    struct part parts[SW_MAX_PARTS];
    unsigned count = 0;
    int rc = 0;

    if (directory_fd < 0)
        return directory_fd;
    for (char *rest, *name = strtok_r(answer + 1, " ", &rest); name && count < SW_MAX_PARTS;
         name = strtok_r(NULL, " ", &rest))
        parts[count++] = (struct part){name, .directory_fd = directory_fd};
    for (unsigned i = 0; i < count; i++) {
        parts[i].buffer = (char *)buffer + sw_part_start(bytes, count, i);
        parts[i].bytes = sw_part_start(bytes, count, i + 1) - sw_part_start(bytes, count, i);
        parts[i].has_thread =
            i > 0 && pthread_create(&parts[i].thread, NULL, read_part, &parts[i]) == 0;
    }
    for (unsigned i = 0; i < count; i++) {
        if (parts[i].has_thread)
            (void)pthread_join(parts[i].thread, NULL);
        else
            (void)read_part(&parts[i]);
        rc = rc < 0 ? rc : parts[i].error;
    }
    return count > 0 ? rc : -ENOENT;
}
