/* spillway restore: keeps what lost bricks had demoted without a name, and imports a tree at once.
 */
#include "cli/buffer/orphans.h"
#include "cli/buffer/pfs.h"
#include "cli/mount.h"
#include "cli/task.h"

#include <inttypes.h>

bool
command_restore(struct invocation *call, GError **error)
{
    g_autoptr(mounted_path_t) mount = call->arguments[0]
                                          ? mount_resolve(call->arguments[0], true, error)
                                          : mount_find(call->volume, error);
    g_autoptr(volume_t) volume = mount ? volume_load_buffer(mount->volume, error) : NULL;
    g_autoptr(json_t) bricks =
        volume ? task_run(call, volume, json_pack("{ss}", "goal", "drain"), error) : NULL;
    struct orphans orphans;
    uint64_t files = 0;

    if (!bricks || !orphans_find(call, volume, true, &orphans, error) ||
        !mount_refresh(mount, error) || !mount_import_tree(mount, &files, error))
        return false;
    print_result(call,
                 json_pack("{sI sI sI}", "files", (json_int_t)files, "copied_files", (json_int_t)0,
                           "unnamed_files", (json_int_t)orphans.kept_files),
                 "The volume shows %" PRIu64 " files that it found on the PFS.%s", files,
                 orphans.kept_files ? " Copies that had no name yet are in " SW_PFS_HIDDEN_DIRECTORY
                                      "/" SW_PFS_LOST " on the PFS."
                                    : "");
    return true;
}
