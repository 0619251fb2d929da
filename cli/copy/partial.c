#include "cli/copy/partial.h"

#include "lib/common/units.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define PROGRESS_XATTR "user.spillway.partial"

/* Gluster hashes .NAME.SUFFIX to the same brick as NAME, so the final rename moves no data. */
char *
partial_name(const char *destination)
{
    g_autofree char *directory = g_path_get_dirname(destination);
    g_autofree char *name = g_path_get_basename(destination);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

    return g_strdup_printf("%s/.%s.spillway", directory, strlen(name) > 200 ? hash : name);
}

/*
 * The file may be written only if it has no other name: another stage-in may just have renamed it
 * to the destination, or a backup may have linked to it.
 */
int
partial_open(const char *path, mode_t mode)
{
    for (int attempt = 0; attempt < 3; attempt++) {
        SW_AUTO_FD fd =
            sw_check(open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode));
        struct statx named;
        struct stat status;

        /* An attempt that was killed at its end has left it read-only, or it is no regular file. */
        if ((fd == -EACCES || fd == -ELOOP || fd == -ENXIO) && unlink(path) == 0)
            continue;
        if (fd < 0 || fstat(fd, &status) < 0)
            return fd < 0 ? fd : sw_check(-1);
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            break;
        if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
                  STATX_INO | STATX_NLINK, &named) < 0 ||
            named.stx_ino != status.st_ino)
            continue;
        if (named.stx_nlink == 1 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
            (status.st_mode & ALLPERMS & ~mode) == 0)
            return sw_steal(&fd);
        if (unlink(path) < 0)
            return sw_check(-1);
    }
    return -EBUSY;
}

void
partial_remove(const char *path)
{
    SW_AUTO_FD fd = access(path, F_OK) == 0 ? partial_open(path, ALLPERMS) : -1;

    if (fd >= 0)
        (void)unlink(path);
}

static char *
identity_of(const struct sw_source *source)
{
    const struct sw_mirror *mirror = &source->mirrors[0];
    g_autofree char *text =
        g_strdup_printf("%s %s %" G_GUINT64_FORMAT, mirror->uri, mirror->validator, source->size);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);

    return g_strconcat("1 ", hash, NULL);
}

uint64_t
partial_segments(int fd, const struct sw_source *source)
{
    g_autofree char *identity = identity_of(source);
    char text[128] = "";
    uint64_t segments = 0;

    return source->mirrors[0].validator[0] &&
                   fgetxattr(fd, PROGRESS_XATTR, text, sizeof(text) - 1) > 0 &&
                   g_str_has_prefix(text, identity) &&
                   sw_parse_field(text + strlen(identity), sw_segment_count(source->size),
                                  &segments)
               ? segments
               : 0;
}

void
partial_set_segments(int fd, const struct sw_source *source, uint64_t segments)
{
    g_autofree char *identity = identity_of(source);
    g_autofree char *text = g_strdup_printf("%s %" G_GUINT64_FORMAT, identity, segments);

    if (segments > 0)
        (void)fsetxattr(fd, PROGRESS_XATTR, text, strlen(text), 0);
    else
        (void)fremovexattr(fd, PROGRESS_XATTR);
}
