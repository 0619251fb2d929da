/* The Gluster back end's parts. It is a client of the volume, and works below sharding. */
#ifndef SW_DAEMONS_RECOVERY_GLUSTER_GLUSTER_H
#define SW_DAEMONS_RECOVERY_GLUSTER_GLUSTER_H

#include "lib/recovery/gluster/attributes.h"
#include "lib/recovery/gluster/labels.h"

#include "daemons/recovery/backend.h"

struct graph_ref {
    struct sw_volume volume;
    xlator_t *graph;
};

/* Declares `volume`, valid until the end of the scope even if the volume is reconfigured. */
#define USE_VOLUME()                                                                               \
    __attribute__((cleanup(gluster_leave))) struct graph_ref own_graph = gluster_enter();          \
    const struct sw_volume *volume = &own_graph.volume

struct graph_ref gluster_enter(void);
void gluster_leave(struct graph_ref *ref);

/* Calls `visit` for each entry but . and .., until it returns other than zero. */
typedef int entry_visitor(const struct sw_volume *volume, inode_t *directory,
                          const gf_dirent_t *entry, void *context);
int gluster_list(const struct sw_volume *volume, inode_t *directory, entry_visitor *visit,
                 void *context);
int gluster_each_entry(const struct sw_volume *volume, struct sw_gfid directory,
                       entry_visitor *visit, void *context);

int gluster_path_of(const struct sw_volume *volume, struct sw_gfid gfid, char path[PATH_MAX]);

/* pfs_copy.c */
int pfs_copy_read(const struct input *input, uint64_t segment, void *bytes);

/* layout.c. A hole has no gfid. */
struct sw_gfid layout_stripe_gfid(const struct input *input, uint64_t stripe);
int layout_inspect(struct input *input, const struct sw_dentry *hint);
int layout_list_stripes(struct input *input);
int layout_read(const struct input *input, uint64_t segment, void *bytes);
struct extent layout_extent(const struct input *input, uint64_t stripe);
int layout_is_lost(const struct input *input, struct extent extent);
json_t *layout_describe(const struct input *input, uint64_t stripe);
int layout_each_input(input_visitor *visit);

/* substitute.c */
int substitute_create(const struct input *input, struct sw_gfid *substitute);
int substitute_patch(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment,
                     const void *bytes, size_t length);
int substitute_read(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment, void *bytes,
                    size_t length);
int substitute_list(GArray *pairs);
int substitute_discard(struct sw_gfid file, struct sw_gfid substitute);

/* reports.c */
int reports_each(report_visitor *visit);

/* restore.c */
int restore_stripe(const struct input *input, uint64_t stripe, struct sw_gfid substitute);
int restore_directories(const struct input *input);
void restore_abandon(const struct input *input);

#endif
