#include "daemons/recovery/lustre/api.h"

#include "lib/common/io.h"

#include <dlfcn.h>

#define LIBRARY "liblustreapi.so.1"
#define AT(name) "llapi_" #name, (void **)&llapi.name

struct lustre_api llapi;

static const struct {
    const char *name;
    void **function;
    bool is_ours;
} symbols[] = {
    {AT(get_fsname_instance)},
    {AT(obd_fstatfs)},
    {AT(open_by_fid_at)},
    {AT(fd2parent)},
    {AT(file_fget_mdtidx)},
    {AT(get_lum_file_fd)},
    {AT(ladvise)},
    {AT(lease_acquire)},
    {AT(fswap_layouts_grouplock)},
    {AT(layout_get_by_xattr)},
    {AT(layout_free)},
    {AT(layout_is_composite)},
    {AT(layout_mirror_count_get)},
    {AT(layout_comp_use)},
    {AT(layout_comp_extent_get)},
    {AT(layout_pattern_get)},
    {AT(layout_stripe_size_get)},
    {AT(layout_stripe_count_get)},
    {AT(layout_ost_index_get)},
    {AT(renew_supported), true},
    {AT(writers_watch), true},
    {AT(writers_absent), true},
    {AT(object_renew), true},
    {AT(object_revert), true},
    {AT(patch_missing), true},
    {AT(patch_write), true},
};

bool
lustre_api_load(GError **error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);

    if (!library)
        return sw_fail(error, "cannot load Lustre's library: %s", dlerror());
    bool is_patched = dlsym(library, "llapi_renew_supported") != NULL;
    for (size_t i = 0; i < SW_COUNT(symbols); i++) {
        if ((is_patched || !symbols[i].is_ours) &&
            !(*symbols[i].function = dlsym(library, symbols[i].name)))
            return sw_fail(error, LIBRARY " has no %s: %s", symbols[i].name,
                           symbols[i].is_ours ? "apply all of lustre-patches" : "use Lustre 2.17");
    }
    return true;
}
