/* spillway slurm check and pool. */
#include "cli/buffer/plan.h"
#include "cli/slurm/job.h"
#include "lib/buffer/job.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <fcntl.h>

/* A symbolic link to "1 BYTES": the pool's last size, so that checking a script asks no server. */
#define LAST_POOL "/run/spillway-pool"

const struct option_row slurm_check_options[] = {
    {"N",
     "How many nodes the job asks for (1)",
     {"nodes", NULL, 0, "a number from 1 to 10000000", .parse = sw_parse_count, 1,
      SW_JOB_MAX_NODES}},
    {NULL},
};

bool
command_slurm_pool(struct invocation *call, GError **error)
{
    g_autoptr(mounted_path_t) root = slurm_job_root(&call->config, error);
    g_autoptr(volume_t) volume = root ? volume_load_buffer(root->volume, error) : NULL;
    bool calibrated = false;
    uint64_t bytes = 0;

    if (!volume || !plan_sustained_bytes(call, volume, &bytes, &calibrated, error))
        return false;
    bytes /= volume->replicas;
    g_autofree char *text = g_strdup_printf("1 %" G_GUINT64_FORMAT, bytes);
    (void)sw_replace_link(AT_FDCWD, LAST_POOL, text);
    print_result(call,
                 json_pack("{sI sb}", "pool_bytes", (json_int_t)bytes, "calibrated", calibrated),
                 "Jobs may ask for %s in all%s.", sw_size_text(bytes).text,
                 calibrated ? "" : ", and for more after `spillway calibrate`");
    return true;
}

/* A script can be checked without the settings. The job's first step reports what is wrong there.
 */
static const char *
library_to_preload(struct sw_config *config)
{
    if (!sw_config_load(config, NULL) || g_ascii_strcasecmp(config->slurm_preload, "off") == 0)
        return NULL;
    return *config->slurm_preload ? config->slurm_preload
                                  : SW_LIBRARY_DIRECTORY "/libspillway-preload.so";
}

bool
command_slurm_check(struct invocation *call, GError **error)
{
    uint64_t nodes = 1;
    g_autofree char *name = sw_printable(call->arguments[0]);
    g_autofree char *last = g_file_read_link(LAST_POOL, NULL);
    uint64_t pool = UINT64_MAX;

    call->misused = !read_options(call, &nodes, error);
    g_autoptr(directives_t) directives =
        call->misused ? NULL : directives_load(call->arguments[0], name, error);
    if (!directives)
        return false;

    uint64_t bytes = directives_capacity(directives, nodes);
    if (last && last[0] == '1' && sw_parse_field(last + 1, INT64_MAX, &pool) && bytes > pool)
        return sw_fail(error,
                       "%s: the job asks for %s, but the buffer can take only %s in a period", name,
                       sw_size_text(bytes).text, sw_size_text(pool).text);
    for (guint i = 0; i < directives->notes->len; i++)
        g_printerr("note: %s\n", (char *)directives->notes->pdata[i]);
    print_result(call,
                 json_pack("{si sI ss?}", "directives", (int)directives->count, "capacity_bytes",
                           (json_int_t)bytes, "preload", library_to_preload(&call->config)),
                 "%s has %u valid directive%s, and asks for %s.", name, directives->count,
                 directives->count == 1 ? "" : "s", sw_size_text(bytes).text);
    return true;
}
