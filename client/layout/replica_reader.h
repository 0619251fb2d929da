/* The interposer's own handle on a file: it sends hints to the brick, and reads replicas' parts. */
#ifndef SW_CLIENT_LAYOUT_REPLICA_READER_H
#define SW_CLIENT_LAYOUT_REPLICA_READER_H

#include "lib/layout/hint.h"

struct replica_reader {
    int fd;
    char *parts_directory;
};

/* False unless the path is a file on a FUSE mount. Either way it must be closed. */
bool replica_reader_open(struct replica_reader *reader, const char *path);
void replica_reader_close(struct replica_reader *reader);

/* Whether the path still names the file that was opened. */
bool replica_reader_has_name(const struct replica_reader *reader, const char *path);

/* Only SW_HINT_BEGIN has an answer of use. False if the volume does not take hints. */
bool replica_reader_send_hint(const struct replica_reader *reader, const struct sw_hint *hint,
                              char answer[SW_HINT_ANSWER_BYTES]);

/* Reads the parts that the answer names, in parallel. -EXDEV if this mount cannot reach them. */
int replica_reader_read_parts(const struct replica_reader *reader, char *answer, void *buffer,
                              uint64_t bytes);

#endif
