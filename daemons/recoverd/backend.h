/*
 * What the coordinator needs of a file system. A file's lost stripes get a stand-in, a new home on
 * a healthy target that no reader sees until it is told of it. Calls may block, may come from any
 * thread, and fail with a negative errno.
 */
#ifndef SW_BACKEND_H
#define SW_BACKEND_H

#include "daemons/recoverd/catalog.h"
#include "lib/recovery/stamp.h"

/* A part of a file that is lost as a whole. */
struct extent {
    uint64_t offset;
    uint64_t length;
};

typedef void input_visitor(struct sw_gfid file, const struct sw_place *place);
typedef void stand_in_visitor(struct sw_gfid file, struct sw_gfid stand_in, void *context);

struct backend {
    bool (*start)(const char *volume, GError **error);
    int (*count)(struct sw_census *census);
    int (*announce)(const struct sw_stamp *stamp);

    /* Layout. `look` fills in the record, owner, size and layout; -ENODATA if it is no input. */
    int (*look)(struct input *input, const struct sw_place *hint);
    int (*survey)(struct input *input); /* adds the pieces; -EIO if one is lost */
    int (*read)(const struct input *input, uint64_t stripe, void *bytes);
    struct extent (*extent)(const struct input *input, uint64_t piece);
    int (*is_lost)(const struct input *input, struct extent extent); /* 1 if any of it is */

    /* Renew and patch. */
    int (*renew)(struct sw_gfid file, struct sw_gfid *stand_in);
    int (*patch)(struct sw_gfid stand_in, uint64_t stripe, const void *bytes, size_t length);
    int (*read_back)(struct sw_gfid stand_in, uint64_t stripe, void *bytes, size_t length);

    /* Release: what a client needs to answer for a piece. */
    json_t *(*describe)(const struct input *input, uint64_t piece);

    /* With all targets up: gives a lost piece its bytes back, where they belong. */
    int (*restore)(const struct input *input, uint64_t piece, struct sw_gfid stand_in);
    void (*abandon)(const struct input *input);     /* removes what that left unfinished */
    int (*restore_path)(const struct input *input); /* the directories that lead to it */
    int (*each_stand_in)(stand_in_visitor *visit, void *context);
    int (*discard)(struct sw_gfid file, struct sw_gfid stand_in);

    /* Changes that clients could not report, as groups of files; and finding all inputs. */
    uint64_t (*untold)(void);
    void (*clear_untold)(uint64_t groups);
    bool (*is_untold)(uint64_t groups, struct sw_gfid file);
    int (*each_input)(input_visitor *visit);
};

extern const struct backend gluster_backend;

#endif
