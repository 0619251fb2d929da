#include "daemons/recovery/recoverd.h"

struct recoverd recoverd;

static GMutex lock;
static GCond stopped;
static _Atomic bool stopping;

bool
recoverd_pause(uint64_t ns)
{
    gint64 until = g_get_monotonic_time() + (gint64)(ns / 1000);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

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
recoverd_stop(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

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
