/*
 * The whole tier translator, started on a temporary brick and PFS, with its timer stopped so that a
 * test makes each tick itself. Makefile.am wraps a few system calls: trusted.* xattrs become user.*
 * ones, which need no root, and the test chooses the SSD's free space and which calls fail.
 */
#ifndef SW_TESTS_UNIT_TIER_BRICK_H
#define SW_TESTS_UNIT_TIER_BRICK_H

#include "xlators/buffer/tier/file.h"

#include "tests/unit/translator.h"

#define ACTIVATION 7
#define SSD_BYTES (512 * SW_MIB)
#define FLOOR_BYTES (16 * SW_MIB) /* of such an SSD, which the translator never gives to writes */

struct test_brick {
    struct test_graph *graph;
    struct tier *tier;
    GPtrArray *inodes;

    _Atomic uint64_t free_bytes; /* what statvfs reports */
    int setxattr_error;          /* if not 0, writing a record fails with it */
    int fsync_error;
    void (*on_setxattr)(void); /* called before a record is written; or NULL */
    void (*on_fsync)(void);
    _Atomic unsigned fsyncs;
    _Atomic int write_error; /* if not 0, the next write to the brick fails with it */
};

extern struct test_brick brick;

/* For cmocka. */
int brick_setup(void **state);
int brick_teardown(void **state);

/* Creates a file of that many bytes of 'x', with the record unless that is NULL. It is not loaded.
 */
inode_t *brick_create(uint64_t size, const struct sw_record *record);

/* The inode keeps the reference. */
struct tier_file *brick_load(inode_t *inode);

/* The record that the brick's file has, whatever is in memory. */
struct sw_record brick_stored_record(const struct tier_file *file);

/* Whether the brick's file has any data blocks. */
bool brick_has_data(const struct tier_file *file);

#endif
