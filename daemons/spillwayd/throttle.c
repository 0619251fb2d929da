#include "daemons/spillwayd/throttle.h"

#include "daemons/spillwayd/daemon.h"
#include "lib/common/io.h"

#include <inttypes.h>
#include <libcgroup.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define MIN_BYTES_PER_SECOND SW_MIB /* a mover holds file locks while it waits for a read */

struct device {
    char *number;  /* MAJOR:MINOR */
    uint64_t rate; /* the controller's, or 0 */
};

static GMutex lock; /* libcgroup is not thread-safe */
static char *name;
static const char *controller; /* NULL if there is no cgroup */
static GSList *devices;
static uint64_t rate;
static char *problem;
static const struct device *problem_device; /* NULL if the problem is not about one device */

static void
set_problem(const char *action, int code)
{
    problem_device = NULL;
    g_free(problem);
    problem = g_strdup_printf("demotion is not throttled: cannot %s in cgroup %s: %s", action, name,
                              cgroup_strerror(code));
    g_warning("%s", problem);
}

/* libcgroup writes back every value that a handle holds, so each use gets a fresh one. */
static struct cgroup *
new_handle(struct cgroup_controller **settings)
{
    struct cgroup *group = cgroup_new_cgroup(name);

    *settings = group ? cgroup_add_controller(group, controller) : NULL;
    if (!*settings)
        g_error("out of memory");
    return group;
}

static bool
is_mounted(const char *candidate)
{
    g_autofree char *mount_point = NULL;

    return cgroup_get_subsys_mount_point(candidate, &mount_point) == 0;
}

void
throttle_start(const char *cgroup)
{
    struct cgroup_controller *settings;

    LOCK_SCOPE(&lock);
    name = g_strdup(cgroup);
    int code = cgroup_init();
    if (code == 0) {
        controller = is_mounted("blkio") ? "blkio" : "io";
        code = is_mounted(controller) ? 0 : ECGROUPSUBSYSNOTMOUNTED;
    }
    if (code == 0) { /* libcgroup 3 gives no handle for a controller that is missing */
        struct cgroup *group = new_handle(&settings);
        code = cgroup_create_cgroup(group, 1);
        cgroup_free(&group);
    }
    if (code != 0) {
        controller = NULL;
        set_problem("use the blkio or io controller", code);
    }
}

void
throttle_stop(void)
{
    struct cgroup_controller *settings;

    LOCK_SCOPE(&lock);
    if (controller) {
        struct cgroup *group = new_handle(&settings);
        (void)cgroup_delete_cgroup_ext(group, CGFLAG_DELETE_EMPTY_ONLY);
        cgroup_free(&group);
    }
    controller = NULL;
}

static void
apply_limit(gpointer item, gpointer unused)
{
    const struct device *device = item;
    uint64_t least = rate && device->rate ? sw_min(rate, device->rate) : sw_max(rate, device->rate);
    struct cgroup_controller *settings;
    struct cgroup *group = new_handle(&settings);
    bool v1 = strcmp(controller, "blkio") == 0;
    g_autofree char *number = v1 || least ? g_strdup_printf("%" PRIu64, least) : g_strdup("max");
    g_autofree char *value = g_strconcat(device->number, v1 ? " " : " rbps=", number, NULL);

    int code =
        cgroup_add_value_string(settings, v1 ? "blkio.throttle.read_bps_device" : "io.max", value);
    code = code != 0 ? code : cgroup_modify_cgroup(group);
    cgroup_free(&group);
    if (code != 0) {
        g_autofree char *action = g_strconcat("limit device ", device->number, NULL);
        set_problem(action, code);
        problem_device = device;
    } else if (problem_device == device) {
        g_clear_pointer(&problem, g_free);
    }
}

/* The kernel throttles whole disks, not partitions. */
static char *
disk_of(dev_t device)
{
    g_autofree char *number = g_strdup_printf("%u:%u", major(device), minor(device));
    g_autofree char *partition = g_strdup_printf("/sys/dev/block/%s/partition", number);
    g_autofree char *parent = g_strdup_printf("/sys/dev/block/%s/../dev", number);
    char *disk = NULL;

    if (g_file_test(partition, G_FILE_TEST_EXISTS) &&
        g_file_get_contents(parent, &disk, NULL, NULL))
        return g_strstrip(disk);
    return g_steal_pointer(&number);
}

static int
compare_number(gconstpointer device, gconstpointer number)
{
    return strcmp(((const struct device *)device)->number, number);
}

/* With the lock. NULL if nothing can be limited. */
static struct device *
device_of(const char *path)
{
    struct stat status;

    if (!controller || stat(path, &status) < 0)
        return NULL;
    g_autofree char *disk = disk_of(status.st_dev);
    const GSList *known = g_slist_find_custom(devices, disk, compare_number);
    if (known)
        return known->data;

    struct device *device = g_new0(struct device, 1);
    device->number = g_steal_pointer(&disk);
    devices = g_slist_prepend(devices, device);
    return device;
}

void
throttle_add_device(const char *path)
{
    LOCK_SCOPE(&lock);
    struct device *device = device_of(path);

    if (device)
        apply_limit(device, NULL);
}

void
throttle_set_device(const char *path, uint64_t bytes_per_second)
{
    LOCK_SCOPE(&lock);
    struct device *device = device_of(path);

    if (device) {
        device->rate = bytes_per_second ? sw_max(bytes_per_second, MIN_BYTES_PER_SECOND) : 0;
        apply_limit(device, NULL);
    }
}

void
throttle_set_rate(uint64_t bytes_per_second)
{
    LOCK_SCOPE(&lock);
    rate = bytes_per_second;
    if (controller)
        g_slist_foreach(devices, apply_limit, NULL);
}

void
throttle_add_process(pid_t pid)
{
    struct cgroup_controller *settings;

    LOCK_SCOPE(&lock);
    if (!controller)
        return;
    struct cgroup *group = new_handle(&settings);
    int code = cgroup_attach_task_pid(group, pid);
    cgroup_free(&group);
    if (code != 0)
        set_problem("put a process", code);
}

char *
throttle_problem(void)
{
    LOCK_SCOPE(&lock);
    return rate > 0 ? g_strdup(problem) : NULL;
}
