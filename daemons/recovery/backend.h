/*
 * What the coordinator needs of a file system. A file's lost segments are written to a substitute,
 * a file on a healthy target that a reader uses only once the coordinator has named it. Calls may
 * block, may come from any thread, and fail with a negative errno.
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

/* The whole file, including objects that hold no bytes, as a small file's last ones do. */
#define ALL_OBJECTS ((struct extent){0, UINT64_MAX})

static inline struct extent
segment_extent(const struct input *input, uint64_t segment)
{
    return (struct extent){segment * SW_SEGMENT_BYTES, sw_segment_length(input->size, segment)};
}

typedef void input_visitor(struct sw_gfid file, const struct sw_dentry *dentry);

/* Returns whether the report has been handled, and is to be removed. */
typedef bool report_visitor(const struct sw_report *report);

struct backend {
    const char *targets; /* "bricks" or "OSTs", for messages */
    json_t *(*answer)(const json_t *request);
    char *(*name_of)(struct sw_gfid file);

    /* `start` returns the catalog's name. `begin` and `end` run the back end's thread, if any. */
    char *(*start)(const char *volume, GError **error);
    void (*begin)(void);
    void (*end)(void);
    int (*read_health)(struct sw_health *health);
    int (*write_label)(const struct sw_label *label);

    /* Layout. `inspect` fills in the record, owner, size and layout; -ENODATA if it is no input. */
    int (*inspect)(struct input *input, const struct sw_dentry *hint);
    int (*list_stripes)(struct input *input); /* sets stripe_gfids; -EIO if one is lost */
    int (*read)(const struct input *input, uint64_t segment, void *bytes);
    int (*is_lost)(const struct input *input, struct extent extent); /* 1 if any of it is */

    /* May be NULL. From a copy that the file system keeps, which need not have the right bytes. */
    int (*read_copy)(const struct input *input, uint64_t segment, void *bytes);

    /* Substitutes. -ESTALE if the substitute has been lost too, -ESRCH if the file is gone. */
    int (*create_substitute)(const struct input *input, struct sw_gfid *substitute);
    int (*patch)(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment,
                 const void *bytes, size_t length);
    int (*read_back)(struct sw_gfid file, struct sw_gfid substitute, uint64_t segment, void *bytes,
                     size_t length);
    int (*list_substitutes)(GArray *pairs); /* appends gfids: a file's, then its substitute's */
    int (*discard)(struct sw_gfid file, struct sw_gfid substitute);

    /*
     * Finalizing. On Lustre a complete substitute takes over for good, without waiting for the lost
     * target. On Gluster clients read the substitute until all targets are up, and each stripe file
     * is then restored. -EBADMSG if the substitute turns out to lack a segment.
     */
    int (*take_over)(const struct input *input, struct sw_gfid substitute);
    struct extent (*extent)(const struct input *input, uint64_t stripe);
    json_t *(*describe)(const struct input *input, uint64_t stripe);
    int (*restore)(const struct input *input, uint64_t stripe, struct sw_gfid substitute);
    void (*abandon)(const struct input *input);     /* removes partly restored stripe files */
    int (*restore_path)(const struct input *input); /* makes its directories again */

    /*
     * These visit each copy of the change reports that clients have stored, and every input in the
     * volume. Both fail if they missed a target. Where clients report no changes, both are NULL,
     * and the coordinator inspects the known inputs periodically.
     */
    int (*each_report)(report_visitor *visit);
    int (*each_input)(input_visitor *visit);
};

extern const struct backend gluster_backend;
extern const struct backend lustre_backend;

#endif
