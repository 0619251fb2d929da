/* spillway slurm node. It never touches the volume, so it cannot delay jobs that do not use it. */
#include "cli/cli.h"
#include "cli/slurm/job.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <sys/stat.h>

bool
command_slurm_node(struct invocation *call, GError **error)
{
    const char *id = g_getenv("SLURM_JOB_ID");
    const char *user = g_getenv("SLURM_JOB_USER");
    const char *node = g_getenv("SLURMD_NODENAME");
    uint64_t number;

    if ((call->misused = !id || !user || !node || sw_parse_count(id, &number) < 0))
        return sw_fail(error, "this is for slurmd's Prolog and Epilog");
    if (!*call->config.slurm_directory)
        return sw_fail(error, "set slurm-directory in %s", sw_config_path());

    g_autofree char *link = g_strconcat(SLURM_NODE_LINKS "/", id, NULL);
    g_autofree char *target =
        g_strdup_printf("%s/%s/job.%s/node.%s", call->config.slurm_directory, user, id, node);
    (void)umask(S_IWGRP | S_IWOTH);
    int rc = sw_ensure_directory(AT_FDCWD, SLURM_NODE_LINKS, ACCESSPERMS);
    if (rc == 0)
        rc = g_strcmp0(g_getenv("SLURM_SCRIPT_CONTEXT"), "epilog_slurmd") == 0
                 ? sw_check(unlink(link))
                 : sw_replace_link(AT_FDCWD, link, target);
    return rc == 0 || rc == -ENOENT || sw_fail(error, "%s: %s", link, g_strerror(-rc));
}
