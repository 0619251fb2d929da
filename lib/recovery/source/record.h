/* A staged file's record of where it came from. docs/reference/formats.md has its text. */
#ifndef SW_RECOVERY_SOURCE_RECORD_H
#define SW_RECOVERY_SOURCE_RECORD_H

#include "lib/program/error.h"
#include "lib/recovery/protocol.h"

#define SW_MAX_MIRRORS 8
#define SW_RECORD_MAX_BYTES 3072 /* with Gluster's xattrs, it must fit in one ext4 block */
#define SW_VALIDATOR_SIZE 128

/* Why a file is no longer protected, as users are told. */
#define SW_CAUSE_MODIFIED "it was modified after staging"
#define SW_CAUSE_UNCHECKED "it was damaged before its checksums were read"

/* SHA-256: of a segment, or of the list of a file's. */
struct sw_sum {
    unsigned char bytes[32];
};

struct sw_mirror {
    char *uri;
    char validator[SW_VALIDATOR_SIZE]; /* changes when the source does; may be empty */
};

typedef struct sw_source {
    uint64_t size;
    struct sw_sum sums;
    char *credentials; /* a file's path, or NULL */
    size_t mirror_count;
    struct sw_mirror mirrors[SW_MAX_MIRRORS];
} sw_source_t;

void sw_source_clear(struct sw_source *source);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sw_source_t, sw_source_clear)

/* Fills a zeroed source, which must be cleared whatever the result. */
bool sw_source_parse(const char *text, struct sw_source *source, GError **error);
char *sw_source_format(const struct sw_source *source, GError **error);

struct sw_sum sw_sum_of(const void *bytes, size_t length);
struct sw_sum sw_sum_of_file(const struct sw_sum *segment_sums, uint64_t size);
bool sw_sum_equal(struct sw_sum a, struct sw_sum b);

#endif
