/* A partial replica's file: a header, patterns and their bytes. See docs/reference/formats.md. */
#ifndef SW_LAYOUT_REPLICA_H
#define SW_LAYOUT_REPLICA_H

#include "lib/common/brick.h"
#include "lib/layout/pattern.h"

#define SW_BRICK_LAYOUTS SW_BRICK_STATE "/layouts"
#define SW_MIN_TRACED_BYTES (UINT64_C(1) << 20) /* of a file */
#define SW_REPLICA_UNFINISHED_SUFFIX ".new"
#define SW_REPLICA_MAX_PATTERNS 65536
#define SW_REPLICA_MAX_BYTES (UINT64_C(1) << 36)
#define SW_REPLICA_WINDOW_BYTES (UINT64_C(2) << 20) /* read from the device at a time */

/* A replica for a hinted access has one pattern. Its bytes are in parts: files in the volume,
 * under: */
#define SW_PARTS_DIRECTORY ".spillway-layout"
#define SW_MAX_PARTS 16

struct sw_replica_header {
    char magic[8];
    uint32_t crc;
    uint32_t activation;
    uint64_t file_bytes;
    uint64_t baseline_bytes; /* reading these from the file took baseline_ns */
    uint64_t baseline_ns;
    uint64_t predicted_before_ns; /* this and the next are for all concurrent readers */
    uint64_t predicted_after_ns;
    uint64_t predicted_saving_ns; /* for its own reader */
    uint32_t patterns;
    uint32_t parts;
    uint16_t salts[SW_MAX_PARTS]; /* in the parts' names, to put each on its brick */
};

struct sw_replica {
    struct sw_replica_header header;
    struct sw_pattern *patterns;
};

/* Completes the header, and writes it with the patterns. */
int sw_replica_write(int fd, struct sw_replica *replica);

/* -EBADMSG if it is damaged, or of another version. The caller frees the patterns. */
int sw_replica_read(int fd, struct sw_replica *replica);

uint64_t sw_replica_data_offset(const struct sw_replica *replica);
uint64_t sw_replica_data_bytes(const struct sw_replica *replica);

/* What counts against the budget. */
uint64_t sw_replica_footprint(const struct sw_replica *replica);

/* A hash of the patterns, by which a replica is recognised when it is proposed again. */
uint64_t sw_replica_key(const struct sw_replica *replica);

struct sw_replica_name {
    char text[64];
};
struct sw_replica_name sw_replica_name(struct sw_gfid gfid, uint64_t id, bool is_unfinished);
int sw_replica_name_parse(const char *text, struct sw_gfid *gfid, uint64_t *id);

struct sw_replica_name sw_part_name(uint64_t brick_id, uint64_t id, unsigned salt);
int sw_part_name_parse(const char *text, uint64_t *brick_id, uint64_t *id);

/* Where a part begins in the replica's bytes. With part == parts, where the last one ends. */
static inline uint64_t
sw_part_start(uint64_t bytes, unsigned parts, unsigned part)
{
    return part == parts ? bytes : bytes / parts * part;
}

#endif
