#include "daemons/spillwayd/daemon.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/program/foreach.h"

#include <fcntl.h>

#define DRAINING SW_RUN_DIRECTORY "/draining"
#define PAUSED SW_RUN_DIRECTORY "/paused"

static GMutex lock;
static GCond stopped;
static bool stopping;
static _Atomic bool is_draining;
static _Atomic bool is_paused;
static struct sw_config current;
static GSList *bricks;

/* Held while attaching or detaching, which may wait for a brick. `lock` is never held that long. */
static GMutex discovery_lock;

struct sw_config
daemon_config(void)
{
    LOCK_SCOPE(&lock);
    return current;
}

void
daemon_configure(const struct sw_config *config)
{
    LOCK_SCOPE(&lock);
    current = *config;
    is_draining = g_file_test(DRAINING, G_FILE_TEST_IS_SYMLINK);
    is_paused = g_file_test(PAUSED, G_FILE_TEST_IS_SYMLINK);
    throttle_set_rate(config->demotion_bytes_per_second);
}

bool
daemon_is_draining(void)
{
    return is_draining;
}

static int
set_flag(const char *path, _Atomic bool *flag, bool on)
{
    LOCK_SCOPE(&lock);
    int rc = on ? sw_replace_link(AT_FDCWD, path, "1") : sw_check(unlink(path));

    *flag = g_file_test(path, G_FILE_TEST_IS_SYMLINK);
    return *flag == on ? 0 : rc;
}

int
daemon_set_draining(bool draining)
{
    return set_flag(DRAINING, &is_draining, draining);
}

bool
daemon_is_paused(void)
{
    return is_paused && !is_draining;
}

int
daemon_set_paused(bool paused)
{
    return set_flag(PAUSED, &is_paused, paused);
}

bool
daemon_pause(uint64_t ns)
{
    gint64 deadline = g_get_monotonic_time() + (gint64)(ns / 1000);

    LOCK_SCOPE(&lock);
    while (!stopping && g_cond_wait_until(&stopped, &lock, deadline))
        continue;
    return !stopping;
}

void
daemon_stop(void)
{
    LOCK_SCOPE(&lock);
    stopping = true;
    g_cond_broadcast(&stopped);
}

GPtrArray *
daemon_bricks(const char *volume)
{
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)brick_unref);

    LOCK_SCOPE(&lock);
    for (const GSList *item = bricks; item; item = item->next) {
        struct brick *brick = item->data;
        if (!volume || strcmp(volume, brick->self.volume) == 0)
            g_ptr_array_add(found, brick_ref(brick));
    }
    return found;
}

static int
attach_if_new(int directory_fd, const char *name, void *context)
{
    char path[SW_BRICK_PATH_MAX];
    g_autoptr(GPtrArray) known = daemon_bricks(NULL);

    if (sw_read_link(directory_fd, name, path, sizeof(path)) < 0)
        return 0;
    for (guint i = 0; i < known->len; i++) {
        if (strcmp(((struct brick *)known->pdata[i])->self.brick, path) == 0)
            return 0;
    }

    struct brick *brick = brick_attach(path);
    LOCK_SCOPE(&lock);
    if (brick)
        bricks = g_slist_append(bricks, brick);
    return 0;
}

static void
detach_bricks(bool all)
{
    g_autoptr(GPtrArray) known = daemon_bricks(NULL);

    SW_FOREACH_POINTER (struct brick, brick, known) {
        if (!all && brick_is_alive(brick))
            continue;
        g_mutex_lock(&lock);
        bricks = g_slist_remove(bricks, brick);
        g_mutex_unlock(&lock);
        brick_detach(brick);
    }
}

void
daemon_find_bricks(void)
{
    LOCK_SCOPE(&discovery_lock);
    detach_bricks(false);
    if (daemon_pause(0))
        (void)sw_each_name(AT_FDCWD, SW_RUN_BRICKS, attach_if_new, NULL);
}

void
daemon_drop_bricks(void)
{
    LOCK_SCOPE(&discovery_lock);
    detach_bricks(true);
}
