#include "daemons/recovery/standby.h"

#include "daemons/recovery/backend.h"
#include "lib/common/hex.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define RETRY_NS (250 * SW_MILLISECOND_NS)
#define ANSWER_NS (2 * SW_SECOND_NS)

static char holder_path[PATH_MAX];
static char holder[32]; /* the target of that link while this process is the coordinator */

/* The lock is held until the process ends. */
static int
await_lock(const char *path, const sigset_t *signals)
{
    SW_AUTO_FD fd = sw_check(open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));

    for (bool has_said = false; fd >= 0; has_said = true) {
        if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return sw_steal(&fd);
        if (errno != EAGAIN && errno != EACCES)
            return -errno;
        if (!has_said)
            g_message("standing by, since another spillway-recoverd has %s", path);
        if (sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = RETRY_NS}) > 0)
            return -ECANCELED;
    }
    return fd;
}

static bool
answers(const struct sw_label *label)
{
    g_autoptr(json_t) request = json_pack("{ss}", "op", "status");
    g_autoptr(json_t) reply = NULL;
    struct sw_channel channel;
    int rc = sw_channel_connect(&channel, label->host, label->port, &label->key);

    rc = rc < 0 ? rc : sw_channel_send(&channel, request);
    rc = rc < 0 ? rc : sw_channel_receive(&channel, ANSWER_NS, &reply);
    sw_close(&channel.fd);
    return rc == 0;
}

/* Its catalog would differ, and clients would be sent to and fro. */
static bool
check_for_rival(const struct sw_label *own, GError **error)
{
    struct sw_health health;
    const struct sw_label *found = &health.label;

    if (recoverd.backend->read_health(&health) < 0 || health.labelled == 0 ||
        (found->port == own->port && strcmp(found->host, own->host) == 0) || !answers(found))
        return true;
    return sw_fail(error,
                   "spillway-recoverd already runs at %s:%" PRIu64 ". To stand by for it, "
                   "share its recovery-state, on a file system whose locks hold across hosts",
                   found->host, found->port);
}

bool
standby_await_turn(const char *name, const struct sw_label *own, const sigset_t *signals,
                   GError **error)
{
    const char *directory = recoverd.config.recovery_state;
    g_autofree char *path = g_strdup_printf("%s/%s.lock", directory, name);

    if (g_mkdir_with_parents(directory, S_IRWXU) < 0)
        return sw_fail(error, "cannot make %s: %s", directory, g_strerror(errno));
    int rc = await_lock(path, signals);
    if (rc < 0)
        return rc != -ECANCELED && sw_fail(error, "cannot lock %s: %s", path, g_strerror(-rc));
    if (!check_for_rival(own, error))
        return false;

    (void)sw_format(holder, sizeof(holder), "1 %s", sw_id_text(sw_random_id()).text);
    rc = sw_format(holder_path, sizeof(holder_path), "%s/%s.holder", directory, name);
    rc = rc < 0 ? rc : sw_replace_link(AT_FDCWD, holder_path, holder);
    return rc >= 0 || sw_fail(error, "cannot write to %s: %s", directory, g_strerror(-rc));
}

void
standby_check_turn(void)
{
    char found[sizeof(holder)];

    if (sw_read_link(AT_FDCWD, holder_path, found, sizeof(found)) < 0 || strcmp(found, holder) == 0)
        return;
    g_warning("another spillway-recoverd has taken over");
    _exit(EXIT_FAILURE);
}
