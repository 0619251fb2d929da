/* The Gluster back end's parts. It is a client of the volume, and works below sharding. */
#ifndef SW_DAEMONS_RECOVERY_GLUSTER_GLUSTER_H
#define SW_DAEMONS_RECOVERY_GLUSTER_GLUSTER_H

#include "lib/recovery/gluster/attributes.h"
#include "lib/recovery/gluster/labels.h"

#include "daemons/recovery/backend.h"

struct visit {
    struct sw_volume volume;
    xlator_t *graph;
};

/* Declares `volume`, valid until the end of the scope even if the volume is reconfigured. */
#define VISIT_VOLUME()                                                                             \
    __attribute__((cleanup(gluster_leave))) struct visit own_visit = gluster_enter();              \
    const struct sw_volume *volume = &own_visit.volume

struct visit gluster_enter(void);
void gluster_leave(struct visit *visit);

/* Calls `visit` for each entry but . and .., until it returns other than zero. */
typedef int entry_visitor(const struct sw_volume *volume, inode_t *directory,
                          const gf_dirent_t *entry, void *context);
int gluster_list(const struct sw_volume *volume, inode_t *directory, entry_visitor *visit,
                 void *context);
int gluster_each_entry(const struct sw_volume *volume, struct sw_gfid directory,
                       entry_visitor *visit, void *context);

/* layout.c. A hole has no gfid. */
struct sw_gfid layout_piece_gfid(const struct input *input, uint64_t piece);
int layout_look(struct input *input, const struct sw_dentry *hint);
int layout_survey(struct input *input);
int layout_read(const struct input *input, uint64_t stripe, void *bytes);
struct extent layout_extent(const struct input *input, uint64_t piece);
int layout_is_lost(const struct input *input, struct extent extent);
json_t *layout_describe(const struct input *input, uint64_t piece);
int layout_each_input(input_visitor *visit);

/* stand_in.c */
int stand_in_renew(const struct input *input, struct sw_gfid *stand_in);
int stand_in_patch(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, const void *bytes,
                   size_t length);
int stand_in_read(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, void *bytes,
                  size_t length);
int stand_in_list(GArray *pairs);
int stand_in_discard(struct sw_gfid file, struct sw_gfid stand_in);

/* reports.c */
int reports_each(report_visitor *visit);

/* restore.c */
int restore_piece(const struct input *input, uint64_t piece, struct sw_gfid stand_in);
int restore_directories(const struct input *input);
void restore_abandon(const struct input *input);

#endif
