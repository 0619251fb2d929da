/* The claimed file's bytes, wherever they are; and comparing them with a file on the PFS. */
#ifndef SW_DAEMONS_BUFFER_SOURCE_H
#define SW_DAEMONS_BUFFER_SOURCE_H

#include "daemons/buffer/volume.h"

struct source {
    struct mover *mover;
    struct sw_copy copy;   /* the brick's file, without checksums; or a stub's copy */
    glfs_object_t *object; /* in place of that, if the file has spilled */
    int resilience_fd;     /* or this, if it is coded: the volume might read another replica */
};

#define AUTO_SOURCE __attribute__((cleanup(source_close))) struct source

int source_open(struct source *source, struct mover *mover);
void source_close(struct source *source);

/* Calls `visit` for [from, to) in steps of whole blocks, which are zero past the file's end. */
typedef int source_visitor(const char *bytes, size_t length, uint64_t offset, void *context);
int source_each(const struct source *source, uint64_t from, uint64_t to, source_visitor *visit,
                void *context);

/* Whether the copy has those bytes in [from, to), and passes its checksums; or an error. */
int source_equals(const struct source *source, const struct sw_copy *copy, uint64_t from,
                  uint64_t to);

/* Whether [from, to) of an open file reads as zeros; or an error. */
int source_is_zero(int fd, uint64_t from, uint64_t to);

#endif
