/* A file as the interposer sees it, beside the MPI library: notes to its brick, and its replicas'
 * parts. */
#ifndef SW_CLIENT_LAYOUT_REPLICA_READER_H
#define SW_CLIENT_LAYOUT_REPLICA_READER_H

#include "lib/layout/mpiio_hint.h"

struct sw_source {
    int fd;
    char *parts_directory;
};

/* False unless the path is a file on a FUSE mount. Either way it must be closed. */
bool sw_source_open(struct sw_source *source, const char *path);
void sw_source_close(struct sw_source *source);

bool sw_source_has_name(const struct sw_source *source, const char *path);

/* The answer is wanted for SW_NOTE_BEGIN. False if the volume takes no notes. */
bool sw_source_tell(const struct sw_source *source, const struct sw_note *note,
                    char answer[SW_NOTE_ANSWER_BYTES]);

/* Reads the parts that the answer names, side by side. -EXDEV if this mount cannot reach them. */
int sw_source_read_parts(const struct sw_source *source, char *answer, void *buffer,
                         uint64_t bytes);

#endif
