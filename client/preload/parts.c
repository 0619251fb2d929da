#include "client/preload/parts.h"

#include "lib/layout/parts_directory.h"

#include <stdlib.h>
#include <string.h>

int
parts_lease(struct parts *parts, int fd, struct sw_pattern beginning)
{
    char answer[SW_HINT_ANSWER_BYTES];
    uint64_t asked_ns = sw_now_ns();
    int rc = sw_hint_send(fd, &(struct sw_hint){SW_HINT_LEASE, .pattern = beginning}, answer);
    char *names = strchr(answer, ';');

    parts->count = 0;
    if (rc < 0 || !names)
        return rc < 0 ? rc : -ENOENT;
    *names++ = '\0';
    rc = sw_pattern_parse(answer + 1, &parts->pattern);
    for (char *rest, *name = strtok_r(names, " ", &rest);
         rc == 0 && name && parts->count < SW_MAX_PARTS; name = strtok_r(NULL, " ", &rest))
        rc = sw_format(parts->names[parts->count++].text, sizeof(parts->names[0].text), "%s", name);
    parts->count = rc < 0 ? 0 : parts->count;
    parts->lease_end_ns = asked_ns + SW_READ_LEASE_NS;
    return rc;
}

static void
close_part(struct parts *parts)
{
    if (parts->open_name.text[0])
        own_fd_close(&parts->open);
    parts->open_name.text[0] = '\0';
}

static int
open_part(struct parts *parts, int file_fd, const struct sw_replica_name *name)
{
    struct statx status;

    if (strcmp(name->text, parts->open_name.text) == 0 && own_fd_is_intact(&parts->open))
        return 0;
    close_part(parts);

    char *path =
        get_cached_status(file_fd, &status)
            ? sw_parts_directory_find(sw_fd_path(file_fd, NULL).text, file_id_of(&status).device)
            : NULL;
    SW_AUTO_FD directory_fd = path ? sw_parts_directory_open(path) : -EXDEV;
    free(path);
    if (directory_fd < 0)
        return directory_fd;

    int rc =
        own_fd_take(&parts->open,
                    sw_check(openat(directory_fd, name->text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)));
    if (rc == 0)
        parts->open_name = *name;
    return rc;
}

/* A block can lie in more than one part. */
static int
read_block(struct parts *parts, const struct transfer *transfer, uint64_t block)
{
    uint64_t bytes = sw_pattern_bytes(&parts->pattern);
    struct transfer whole = {-1, false, transfer->buffer, transfer->length,
                             block * transfer->length};

    for (unsigned part = 0; part < parts->count; part++) {
        uint64_t start = sw_part_start(bytes, parts->count, part);
        uint64_t from = sw_max(start, whole.offset);
        uint64_t to =
            sw_min(sw_part_start(bytes, parts->count, part + 1), whole.offset + whole.length);
        if (from >= to)
            continue;

        struct transfer piece = transfer_part(&whole, from, to);
        int rc = open_part(parts, transfer->fd, &parts->names[part]);
        if (rc < 0)
            return rc;
        piece.fd = parts->open.number;
        piece.offset -= start;
        ssize_t count = through_mount(piece);
        if (count != (ssize_t)piece.length)
            return count < 0 ? sw_check(-1) : -EINVAL;
    }
    return 0;
}

bool
parts_read(struct parts *parts, const struct transfer *transfer, uint64_t block)
{
    char answer[SW_HINT_ANSWER_BYTES];

    /* Any lease that was granted after the read began will do, even if it has ended since. */
    if (parts->count > 0 && sw_now_ns() >= parts->lease_end_ns)
        (void)parts_lease(parts, transfer->fd, parts->pattern);
    if (parts->count == 0 || transfer->length != parts->pattern.length ||
        block >= sw_pattern_blocks(&parts->pattern) ||
        transfer->offset != sw_pattern_block(&parts->pattern, block))
        return false;

    int rc = read_block(parts, transfer, block);
    if (rc == -ENOENT || rc == -EIO)
        (void)sw_hint_send(transfer->fd,
                           &(struct sw_hint){SW_HINT_PARTS_FAILED, .pattern = parts->pattern},
                           answer);
    return rc == 0;
}

void
parts_close(struct parts *parts)
{
    close_part(parts);
    parts->count = 0;
}
