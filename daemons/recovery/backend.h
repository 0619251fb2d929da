/*
 * What the coordinator needs of a file system. A file's lost stripes get a stand-in, a new home on
 * a healthy target that no reader sees until it is told of it. Calls may block, may come from any
 * thread, and fail with a negative errno.
 */
#ifndef SW_DAEMONS_RECOVERY_BACKEND_H
#define SW_DAEMONS_RECOVERY_BACKEND_H

#include "daemons/recovery/catalog.h"
#include "lib/recovery/label.h"
#include "lib/recovery/report.h"

/* Bytes of a file. */
struct extent {
    uint64_t offset;
    uint64_t length;
};

/* Also what has no bytes yet, such as the last objects of a small file. */
#define ALL_OBJECTS ((struct extent){0, UINT64_MAX})

static inline struct extent
stripe_extent(const struct input *input, uint64_t stripe)
{
    return (struct extent){stripe * SW_STRIPE_BYTES, sw_stripe_length(input->size, stripe)};
}

typedef void input_visitor(struct sw_gfid file, const struct sw_dentry *place);

/* Returns whether the report has served, and is to be removed. */
typedef bool report_visitor(const struct sw_report *report);

struct backend {
    const char *targets; /* what it calls them */
    json_t *(*answer)(const json_t *request);
    char *(*name_of)(struct sw_gfid file);

    /* Returns a name for the catalog. A thread of its own runs from `begin` to `end`, if any. */
    char *(*start)(const char *volume, GError **error);
    void (*begin)(void);
    void (*end)(void);
    int (*count)(struct sw_census *census);
    int (*announce)(const struct sw_label *stamp);

    /* Layout. `look` fills in the record, owner, size and layout; -ENODATA if it is no input. */
    int (*look)(struct input *input, const struct sw_dentry *hint);
    int (*sw_brick_list_files)(struct input *input); /* adds the pieces; -EIO if one is lost */
    int (*read)(const struct input *input, uint64_t stripe, void *bytes);
    int (*is_lost)(const struct input *input, struct extent extent); /* 1 if any of it is */

    /* Renew and patch. -ESTALE if the stand-in is lost in its turn, -ESRCH if the file is gone. */
    int (*renew)(const struct input *input, struct sw_gfid *stand_in);
    int (*patch)(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, const void *bytes,
                 size_t length);
    int (*read_back)(struct sw_gfid file, struct sw_gfid stand_in, uint64_t stripe, void *bytes,
                     size_t length);
    int (*list_stand_ins)(GArray *pairs); /* appends gfids: a file's, then its stand-in's */
    int (*discard)(struct sw_gfid file, struct sw_gfid stand_in);

    /*
     * Release. Either a complete stand-in takes over for good, and the lost target is not waited
     * for; or clients read from it until all targets are up, and each piece is then restored to
     * where it belongs. -EBADMSG if the stand-in turns out to lack something.
     */
    int (*take_over)(const struct input *input, struct sw_gfid stand_in);
    struct extent (*extent)(const struct input *input, uint64_t piece);
    json_t *(*describe)(const struct input *input, uint64_t piece);
    int (*restore)(const struct input *input, uint64_t piece, struct sw_gfid stand_in);
    void (*abandon)(const struct input *input);     /* removes what that left unfinished */
    int (*restore_path)(const struct input *input); /* the directories that lead to it */

    /*
     * Where clients report changes: the reports that they have stored, of which each copy is
     * visited; and finding all inputs. Both fail if they missed a target. Elsewhere these are NULL,
     * and the inputs are looked at again from time to time.
     */
    int (*each_report)(report_visitor *visit);
    int (*each_input)(input_visitor *visit);
};

extern const struct backend gluster_backend;
extern const struct backend lustre_backend;

#endif
