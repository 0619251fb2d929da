/*
 * What the MPI-IO interposer and the preload library tell a file's brick about their reads. A hint
 * is the name of a virtual attribute, so sending one needs only permission to read the file. Every
 * answer begins with "-", and has no more unless the kind says so.
 */
#ifndef SW_LAYOUT_HINT_H
#define SW_LAYOUT_HINT_H

#include "lib/common/io.h"
#include "lib/layout/pattern.h"

#define SW_HINT_PREFIX "glusterfs.spillway.mpi.1"
#define SW_HINT_ANSWER_BYTES 1024
#define SW_READ_LEASE_NS (20 * SW_MILLISECOND_NS)

enum sw_hint_kind {
    /* An MPI-IO call. */
    SW_HINT_BEGIN, /* -> the names of a replica's parts, each after a space */
    SW_HINT_READ_FILE,
    SW_HINT_READ_PARTS,

    SW_HINT_PARTS_FAILED,

    /*
     * A run of small reads. If a replica's pattern begins with that of a LEASE, the answer has that
     * pattern, ";" and the names. The file then stays unchanged for SW_READ_LEASE_NS.
     */
    SW_HINT_LEASE,
    SW_HINT_RUN_READ_FILE,
    SW_HINT_RUN_READ_PARTS,
};

struct sw_hint {
    uint64_t kind;
    uint64_t group; /* the same for the ranks of one collective call; else 0 */
    uint64_t took_ns;
    struct sw_pattern pattern;
};

int sw_hint_format(const struct sw_hint *hint, char name[XATTR_NAME_MAX + 1]);
int sw_hint_parse(const char *name, struct sw_hint *hint);

/* Fails on a file system that takes no hints. */
int sw_hint_send(int fd, const struct sw_hint *hint, char answer[SW_HINT_ANSWER_BYTES]);

#endif
