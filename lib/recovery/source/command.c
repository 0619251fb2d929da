/* Sources that an admin's command reads. etc/sources says what it is given and must do. */
#include "lib/common/units.h"
#include "lib/recovery/source/transport.h"

#include <sys/wait.h>
#include <sysexits.h>

static bool
read_answer(struct sw_transfer *transfer, int fd, GError **error)
{
    char text[512];
    size_t length = 0;
    ssize_t count;
    uint64_t size;

    while ((count = read(fd, text + length, sizeof(text) - 1 - length)) > 0)
        length += (size_t)count;
    text[length] = '\0';
    g_auto(GStrv) words = g_strsplit_set(g_strstrip(text), " \t", 2);
    if (!words[0] || sw_parse_count(words[0], &size) < 0)
        return sw_source_fail(error, SW_SOURCE_REFUSED, "%s did not print a size",
                              transfer->command);
    return sw_transfer_set_attributes(transfer, size, words[1] ? words[1] : "", error);
}

static bool
run(struct sw_transfer *transfer, GError **error)
{
    g_autofree char *offset = g_strdup_printf("%" G_GUINT64_FORMAT, transfer->offset);
    g_autofree char *length =
        g_strdup_printf("%" G_GUINT64_FORMAT, transfer->end - transfer->offset);
    const char *arguments[] = {transfer->command,
                               transfer->range ? "read" : "stat",
                               transfer->uri,
                               transfer->range ? offset : NULL,
                               length,
                               NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "SPILLWAY_CREDENTIALS",
                         transfer->credentials ? transfer->credentials : "", TRUE);
    g_autoptr(GError) cause = NULL;
    SW_AUTO_FD fd = -1;
    int status = 0;
    GPid child;

    /* The command's standard error is discarded, since it could show credentials. */
    if (!g_spawn_async_with_pipes("/", (char **)arguments, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                                  NULL, &child, NULL, &fd, NULL, error))
        return false;
    bool taken = transfer->range ? sw_transfer_append_from_fd(transfer, fd, &cause)
                                 : read_answer(transfer, fd, &cause);
    sw_close(&fd);
    (void)waitpid(child, &status, 0);

    if (status != 0 && (taken || !transfer->range))
        return sw_source_fail(
            error, WEXITSTATUS(status) == EX_TEMPFAIL ? SW_SOURCE_BUSY : SW_SOURCE_REFUSED,
            "%s failed with status %d", transfer->command,
            WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    if (!taken)
        g_propagate_error(error, g_steal_pointer(&cause));
    return taken;
}

const struct sw_transport sw_command_transport = {run};
