#include "client/preload/gfapi.h"

#include "lib/common/io.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define TYPE " - fuse.glusterfs "
#define GLUSTERD_PORT 24007

/*
 * HOST:VOLUME or HOST:/VOLUME/SUBDIRECTORY, which the caller frees. Linking libmount for this would
 * load it and its dependencies into every preloaded process.
 */
static char *
find_source(dev_t device)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char numbers[32];
    char *source = NULL;
    char *line = NULL;
    size_t size = 0;

    (void)sw_format(numbers, sizeof(numbers), " %u:%u ", major(device), minor(device));
    while (mounts && !source && getline(&line, &size, mounts) > 0) {
        const char *type = strstr(line, TYPE);

        if (type && strstr(line, numbers))
            source = strndup(type + strlen(TYPE), strcspn(type + strlen(TYPE), " "));
    }
    free(line);
    if (mounts)
        (void)fclose(mounts);
    return source;
}

static bool
load(struct gfapi *gfapi)
{
    void *library = dlopen("libgfapi.so.0", RTLD_NOW | RTLD_LOCAL);
    bool loaded = library;

#define LOOK_UP(name)                                                                              \
    loaded = loaded && (gfapi->name = (__typeof__(gfapi->name))dlsym(library, #name));
    GFAPI_CALLS(LOOK_UP)
    return loaded;
}

static bool
start(struct gfapi *gfapi, const char *host, const char *volume)
{
    static const char *const options[][3] = {
        {"*-write-behind", "pass-through", "on"}, {"*-read-ahead", "pass-through", "on"},
        {"*-io-cache", "pass-through", "on"},     {"*-open-behind", "pass-through", "on"},
        {"*-md-cache", "pass-through", "on"},     {"*-io-threads", "pass-through", "on"},
        {"*-quick-read", "max-file-size", "0"},   {"*-client-*", "event-threads", "1"},
    };

    gfapi->volume = gfapi->glfs_new(volume);
    if (!gfapi->volume)
        return false;
    for (size_t i = 0; i < SW_COUNT(options); i++) {
        if (gfapi->glfs_set_xlator_option(gfapi->volume, options[i][0], options[i][1],
                                          options[i][2]) != 0)
            return false;
    }
    return gfapi->glfs_set_logging(gfapi->volume, "/dev/null", 0) == 0 &&
           gfapi->glfs_set_volfile_server(gfapi->volume, "tcp", host, GLUSTERD_PORT) == 0 &&
           gfapi->glfs_init(gfapi->volume) == 0;
}

bool
gfapi_connect(struct gfapi *gfapi, dev_t device)
{
    char *source = find_source(device);
    char *volume = source ? strrchr(source, ':') : NULL;

    if (volume) {
        *volume++ = '\0';
        volume += *volume == '/';
        volume[strcspn(volume, "/")] = '\0';
    }
    bool connected = volume && load(gfapi) && start(gfapi, source, volume);
    free(source);
    return connected;
}
