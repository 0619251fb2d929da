/*
 * What the MPI-IO interposer tells a file's brick before and after a read. A hint is the name of a
 * virtual attribute, so sending one needs only permission to read the file. The answer to
 * SW_HINT_BEGIN is "-" and then the names of a replica's parts, each after a space; any other
 * answer is "-".
 */
#ifndef SW_LAYOUT_MPIIO_HINT_H
#define SW_LAYOUT_MPIIO_HINT_H

#include "lib/layout/pattern.h"

#include <linux/limits.h>

#define SW_HINT_PREFIX "glusterfs.spillway.mpi.1"
#define SW_HINT_ANSWER_BYTES 1024

enum sw_mpiio_hint_kind {
    SW_HINT_BEGIN,
    SW_HINT_READ_FILE,
    SW_HINT_READ_PARTS,
    SW_HINT_PARTS_FAILED,
};

struct sw_mpiio_hint {
    uint64_t kind;
    uint64_t group; /* the same for the ranks of one collective call; else 0 */
    uint64_t took_ns;
    struct sw_pattern pattern;
};

int sw_mpiio_hint_format(const struct sw_mpiio_hint *hint, char name[XATTR_NAME_MAX + 1]);
int sw_mpiio_hint_parse(const char *name, struct sw_mpiio_hint *hint);

#endif
