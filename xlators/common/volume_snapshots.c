#include "xlators/common/volume_snapshots.h"

#include "lib/common/io.h"
#include "lib/resilience/protocol.h"
#include "xlators/common/options.h"

#include <stdarg.h>

#define ORIGIN_LINK "origin"
#define ORIGIN_SIZE (SW_BRICK_PATH_MAX + 64)

/* Gluster never unloads a brick's translators, and all barrier translators have this same function.
 */
static event_notify_fn_t notify_barrier;

static int
refuse_barrier(xlator_t *barrier, int event, void *data, ...)
{
    if (event == GF_EVENT_TRANSLATOR_OP && dict_get_str_boolean(data, "barrier", 0) == 1) {
        gf_msg("spillway", GF_LOG_ERROR, 0, SW_LOG_SNAPSHOT_REFUSED,
               "refusing the barrier for a snapshot: it would lack the data that Spillway keeps on "
               "the PFS or in shards. Run `spillway disable` first");
        return -1;
    }
    va_list arguments;
    va_start(arguments, data);
    void *more = va_arg(arguments, void *);
    va_end(arguments);
    return notify_barrier(barrier, event, data, more);
}

/* glusterd has no hook for snapshots, and its request goes straight to the barrier translator. */
void
sw_refuse_snapshots(xlator_t *this)
{
    for (xlator_t *other = this->graph->first; other; other = other->next) {
        if (strcmp(other->type, "features/barrier") == 0 && other->notify != refuse_barrier) {
            notify_barrier = other->notify;
            other->notify = refuse_barrier;
        }
    }
}

static bool
has_data_elsewhere(int state_fd)
{
    return faccessat(state_fd, "needs-tier", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
           faccessat(state_fd, "needs-resilience", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* For a copy that has no origin recorded: whether a brick with its id is registered elsewhere. */
static bool
has_registered_duplicate(const char *brick, char duplicate[ORIGIN_SIZE])
{
    static const char *const directories[] = {SW_RUN_BRICKS, SW_RUN_ENCODERS};
    uint64_t id = 0;

    for (size_t i = 0; i < SW_COUNT(directories) && sw_brick_id(brick, &id) == 0; i++) {
        char link[PATH_MAX];

        (void)sw_format(link, sizeof(link), "%s/%016" PRIx64, directories[i], id);
        if (sw_read_link(AT_FDCWD, link, duplicate, ORIGIN_SIZE) == 0 &&
            strcmp(duplicate, brick) != 0 && access(duplicate, F_OK) == 0)
            return true;
    }
    return false;
}

/* A snapshot or clone has another volume id, and the brick of a restored one has another path. */
int
sw_check_brick_origin(xlator_t *this)
{
    const char *brick = sw_posix_option(this, "directory");
    char own[ORIGIN_SIZE];
    char found[ORIGIN_SIZE] = "";
    int rc = brick[0] == '/'
                 ? sw_format(own, sizeof(own), "1 %s %s", sw_posix_option(this, "volume-id"), brick)
                 : -EINVAL;
    SW_AUTO_FD state_fd = rc < 0 ? rc : sw_brick_open_state(brick);

    rc = state_fd < 0 ? state_fd : sw_read_link(state_fd, ORIGIN_LINK, found, sizeof(found));
    if (rc == 0 && strcmp(found, own) == 0)
        return 0;
    if (state_fd >= 0 && has_data_elsewhere(state_fd) &&
        (rc != -ENOENT || has_registered_duplicate(brick, found))) {
        sw_log(this, CRITICAL, SW_LOG_BRICK_IS_COPY,
               "%s is a snapshot or copy of another brick (%s), and would act on that one's data. "
               "If it is that very brick, moved, remove its " SW_BRICK_STATE "/" ORIGIN_LINK,
               brick, found);
        return -ENOTUNIQ;
    }
    rc = state_fd < 0 ? state_fd : sw_replace_link(state_fd, ORIGIN_LINK, own);
    return rc < 0 ? rc : sw_check(fsync(state_fd));
}
