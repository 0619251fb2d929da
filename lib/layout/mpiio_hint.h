/*
 * What the MPI-IO interposer tells a file's brick before and after a read. A note is the name of a
 * virtual attribute, so it takes leave to read the file, and no more. The answer to SW_NOTE_BEGIN
 * is "-" and then the names of a replica's parts, each after a space; any other answer is "-".
 */
#ifndef SW_LAYOUT_MPIIO_HINT_H
#define SW_LAYOUT_MPIIO_HINT_H

#include "lib/layout/pattern.h"

#include <linux/limits.h>

#define SW_NOTE_PREFIX "glusterfs.spillway.mpi.1"
#define SW_NOTE_ANSWER_BYTES 1024
#define SW_LEAST_BLOCKS 16 /* of a read that is worth a note, or a replica */

enum sw_note_kind {
    SW_NOTE_BEGIN,
    SW_NOTE_READ_FILE,
    SW_NOTE_READ_PARTS,
    SW_NOTE_PARTS_FAILED,
};

struct sw_note {
    uint64_t kind;
    uint64_t group; /* the same for the ranks of one collective call; else 0 */
    uint64_t took_ns;
    struct sw_pattern pattern;
};

int sw_note_format(const struct sw_note *note, char name[XATTR_NAME_MAX + 1]);
int sw_note_parse(const char *name, struct sw_note *note);

#endif
