/* Local and NFS files. Not through libcurl: the file that was really opened must be checked. */
#include "lib/recovery/source/transport.h"
#include "lib/recovery/source/uri.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool
fail(GError **error, int rc)
{
    bool transient = rc == -ESTALE || rc == -EIO || rc == -ETIMEDOUT || rc == -ENOTCONN;

    return sw_source_fail(error, transient ? SW_SOURCE_BUSY : SW_SOURCE_REFUSED, "%s",
                          g_strerror(-rc));
}

static bool
check_file(struct sw_transfer *transfer, int fd, GError **error)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return fail(error, -errno);
    if (!S_ISREG(status.st_mode))
        return sw_source_fail(error, SW_SOURCE_REFUSED, "it is not a regular file");
    g_autofree char *validator =
        g_strdup_printf("%jd.%09ld", (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    return sw_transfer_set_attributes(transfer, (uint64_t)status.st_size, validator, error);
}

static bool
run(struct sw_transfer *transfer, GError **error)
{
    g_autofree char *path = sw_uri_local_path(transfer->uri);
    SW_AUTO_FD path_fd = sw_check(open(path ? path : "", O_PATH | O_CLOEXEC));
    if (path_fd < 0)
        return fail(error, path_fd);

    struct sw_fd_path link = sw_fd_path(path_fd, NULL);
    g_autofree char *real = g_file_read_link(link.text, error);
    g_autofree char *real_uri = real ? g_filename_to_uri(real, NULL, error) : NULL;
    if (!real_uri || !sw_transfer_allows(transfer, real_uri, error) ||
        !check_file(transfer, path_fd, error))
        return false;

    SW_AUTO_FD fd = sw_check(open(link.text, O_RDONLY | O_CLOEXEC));
    if (fd < 0 || lseek(fd, (off_t)transfer->offset, SEEK_SET) < 0)
        return fail(error, fd < 0 ? fd : -errno);
    return sw_transfer_append_from_fd(transfer, fd, error) && check_file(transfer, fd, error);
}

const struct sw_transport sw_local_transport = {run, .checks_itself = true};
