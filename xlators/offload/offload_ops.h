/*
 * The stub mechanism: what a translator needs that keeps some of a file's bytes elsewhere, and
 * leaves holes on the brick in their place. Such a translator is a keeper.
 *
 *   data.c, relay.c    operations on bytes, held in call stubs until the keeper is done with them
 *   allocate.c         the one of those that may have been meant to zero its range
 *   veil.c             operations that could give the holes away, or leak their zeros
 *   file.c, gate.c     state for each file, and turns on it
 */
#ifndef SW_XLATORS_OFFLOAD_OFFLOAD_OPS_H
#define SW_XLATORS_OFFLOAD_OFFLOAD_OPS_H

#include "xlators/common/calls.h"
#include "xlators/offload/file.h"

struct sw_offload_ops {
    const char *xattr; /* its record, which clients can neither see nor touch */

    size_t file_size; /* its own structure, with an sw_file first */
    void (*load)(xlator_t *this, struct sw_file *file); /* zeroed, and under its lock */
    void (*unload)(struct sw_file *file);

    /* Takes the stub of an operation on a regular file's bytes, and always replies in the end. */
    int (*submit)(inode_t *inode, call_stub_t *stub);

    /* Adds the blocks that are elsewhere: cp, rebalance and self-heal skip what looks sparse. */
    void (*add_blocks)(xlator_t *this, struct iatt *status);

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

/* The operations that are the same in every keeper, as sw_fop_NAME. */
/* clang-format off */
#define SW_EACH_OFFLOAD_FOP(X) \
    /* data.c, allocate.c */ \
    X(readv) X(writev) X(fsync) X(truncate) X(ftruncate) X(fallocate) X(discard) X(zerofill) \
    X(seek) X(rchecksum) \
    /* veil.c */ \
    X(lookup) X(stat) X(fstat) X(readdirp) X(getxattr) X(fgetxattr) X(xattrop) X(fxattrop)
/* clang-format on */

#define SW_DECLARE_OFFLOAD_FOP(fop) SW_FOP(fop) sw_fop_##fop;
#define SW_OFFLOAD_FOP_ENTRY(fop) .fop = sw_fop_##fop,
#define SW_OFFLOAD_FOPS                                                                            \
    .put = sw_fop_put, .copy_file_range = sw_fop_copy_file_range,                                  \
    SW_EACH_OFFLOAD_FOP(SW_OFFLOAD_FOP_ENTRY)
SW_EACH_OFFLOAD_FOP(SW_DECLARE_OFFLOAD_FOP)

/* As sw_truncate_created. */
SW_CALLBACK(create) sw_create_cbk;

/* These end other operations that report attributes. */
SW_CALLBACK(setattr) sw_setattr_cbk;
SW_CALLBACK(setxattr) sw_xattr_cbk;
SW_CALLBACK(link) sw_entry_cbk;
SW_CALLBACK(rename) sw_rename_cbk;

/* Removes the record from a dictionary, on its way in either direction. Returns the dictionary. */
dict_t *sw_hide_record(dict_t *dict);

/* Whether an operation on the attribute of this name, or else on those in `dict`, would touch it.
 */
bool sw_touches_record(const char *name, dict_t *dict);

void sw_offload_add_blocks(xlator_t *this, struct iatt *status);

/* To be called just before a file becomes whole again. */
void sw_offload_note_resident(void);

#endif
