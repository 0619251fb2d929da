/*
 * What a translator needs that offloads some of a file's bytes and leaves holes on the brick in
 * their place. The tier and resilience translators both do, and each defines sw_offload_ops.
 *
 *   data_fops.c, held_call.c   fops on a file's bytes, held in call stubs
 *   fallocate.c                refuses a fallocate that may have been meant to zero its range
 *   attribute_fops.c           fops that could reveal the holes, or return their zeros as data
 *   xattrop.c                  the counters of replication and sharding
 *   file.c, file_lock.c        each file's state in memory, and its reader-writer lock
 */
#ifndef SW_XLATORS_OFFLOAD_OFFLOAD_OPS_H
#define SW_XLATORS_OFFLOAD_OFFLOAD_OPS_H

#include "xlators/common/calls.h"
#include "xlators/offload/file.h"

struct sw_offload_ops {
    const char *xattr; /* the translator's record, which clients can neither see nor touch */
    const char *(*brick)(const xlator_t *this);

    size_t file_size; /* of its per-file structure, which starts with an sw_file */
    void (*load)(xlator_t *this, struct sw_file *file); /* zeroed, and with its mutex */
    void (*unload)(struct sw_file *file);

    /* Takes the stub of an operation on a regular file's bytes, and always replies in the end. */
    int (*submit)(inode_t *inode, call_stub_t *stub);

    /* Adds the blocks that are elsewhere: cp, rebalance and self-heal skip what looks sparse. */
    void (*add_blocks)(xlator_t *this, struct iatt *status);

    /* Sees any object first, and returns whether it has counted its links and blocks; or NULL. */
    bool (*correct_status)(xlator_t *this, struct iatt *status);

    /* Adds to the xattrs that come with an object's attributes; or NULL. */
    void (*complete_xattrs)(xlator_t *this, const struct iatt *status, dict_t *xattrs);

    /* Whether the layers below have all of the file's bytes. See sw_offload_note_resident. */
    bool (*is_whole)(xlator_t *this, struct sw_gfid gfid);

    /* If the name is of a virtual attribute: replies, now or later, and returns true. */
    bool (*answer)(call_frame_t *frame, const inode_t *inode, const char *name);
};

/* Each translator that links with this defines it. */
extern const struct sw_offload_ops sw_offload_ops;

/* The stub's own resume function is never called. */
#define SW_SUBMIT(fop, inode, ...)                                                                 \
    ({                                                                                             \
        call_stub_t *stub = fop_##fop##_stub(frame, default_##fop##_resume, __VA_ARGS__);          \
        stub ? sw_offload_ops.submit(inode, stub) : default_##fop##_failure_cbk(frame, ENOMEM);    \
    })

/* The operations that are the same in every offloading translator, as sw_fop_NAME. */
/* clang-format off */
#define SW_EACH_OFFLOAD_FOP(X) \
    /* data_fops.c, fallocate.c */ \
    X(readv) X(writev) X(fsync) X(ftruncate) X(fallocate) X(discard) X(zerofill) \
    X(seek) X(rchecksum) \
    /* attribute_fops.c, xattrop.c */ \
    X(stat) X(getxattr) X(fgetxattr) X(xattrop) X(fxattrop)
/* clang-format on */

#define SW_DECLARE_OFFLOAD_FOP(fop) SW_FOP(fop) sw_fop_##fop;
#define SW_OFFLOAD_FOP_ENTRY(fop) .fop = sw_fop_##fop,
#define SW_OFFLOAD_FOPS                                                                            \
    .put = sw_fop_put, .copy_file_range = sw_fop_copy_file_range,                                  \
    SW_EACH_OFFLOAD_FOP(SW_OFFLOAD_FOP_ENTRY)
SW_EACH_OFFLOAD_FOP(SW_DECLARE_OFFLOAD_FOP)

/* A translator uses these, or its own, which reply through these callbacks and this cookie. */
SW_FOP(fstat) sw_fop_fstat;
SW_FOP(truncate) sw_fop_truncate;
SW_FOP(lookup) sw_fop_lookup;
SW_FOP(readdirp) sw_fop_readdirp;
SW_CALLBACK(lookup) sw_lookup_cbk;
SW_CALLBACK(readdirp) sw_readdirp_cbk;
void *sw_lookup_cookie(void);

/* For the xdata of a stat or a readdirp, whose reply must not have the file's content. */
dict_t *sw_without_content(dict_t *xdata);

/* Ends a create, as sw_truncate_created does, and corrects the block count. */
SW_CALLBACK(create) sw_create_cbk;

/* Callbacks for the other fops that report attributes. They correct the block count. */
SW_CALLBACK(setattr) sw_setattr_cbk;
SW_CALLBACK(setxattr) sw_xattr_cbk;
SW_CALLBACK(link) sw_entry_cbk;
SW_CALLBACK(rename) sw_rename_cbk;

/* Removes the record from a dictionary, on its way in either direction. Returns the dictionary. */
dict_t *sw_hide_record(dict_t *dict);

/* Whether the record is the xattr of this name or, without a name, is among those in `dict`. */
bool sw_touches_record(const char *name, dict_t *dict);

void sw_offload_add_blocks(xlator_t *this, struct iatt *status);

/* To be called just before a file becomes resident again, so that racing lookups drop content. */
void sw_offload_note_resident(void);

#endif
