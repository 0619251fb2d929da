#include "daemons/recovery/recoverd.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/hook.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/patch.h"
#include "daemons/recovery/target_monitor.h"

struct recoverd recoverd;

static GMutex lock;
static GCond stopped;
static _Atomic bool stopping;

bool
recoverd_start(const char *name, const struct sw_label *label, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.catalog", recoverd.config.recovery_state, name);

    if (!catalog_open(path, error))
        return false;
    recovery_table_create();
    inputs_start();
    hook_start();
    if (recoverd.backend->begin)
        recoverd.backend->begin();
    target_monitor_start(label);
    fetch_workers_start();
    return true;
}

void
recoverd_finish_stop(void)
{
    fetch_workers_stop();
    if (recoverd.backend->end)
        recoverd.backend->end();
    hook_stop();
    inputs_stop();
    recovery_table_destroy();
    catalog_close();
}

bool
recoverd_pause(uint64_t ns)
{
    gint64 until = g_get_monotonic_time() + (gint64)(ns / 1000);
    LOCK_SCOPE(&lock);

    while (!stopping && g_cond_wait_until(&stopped, &lock, until))
        continue;
    return !stopping;
}

bool
recoverd_is_stopping(void)
{
    return stopping;
}

void
recoverd_begin_stop(void)
{
    LOCK_SCOPE(&lock);

    stopping = true;
    g_cond_broadcast(&stopped);
}

json_t *
reply_error(int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    return json_pack("{si ss}", "error", error, "message", valid);
}

json_t *
reply_again(void)
{
    return json_pack("{sb}", "again", true);
}

json_t *
reply_unsupported(void)
{
    return reply_error(EOPNOTSUPP, "spillway-recoverd does not know this request: upgrade it");
}
