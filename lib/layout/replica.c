#include "lib/layout/replica.h"

#include "lib/common/crc.h"
#include "lib/common/hash.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\1swlayo"

_Static_assert(sizeof(struct sw_replica_header) == 104 && sizeof(struct sw_pattern) == 80 &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the structures are the format");

static size_t
patterns_size(const struct sw_replica *replica)
{
    return replica->header.patterns * sizeof(*replica->patterns);
}

static uint32_t
checksum(const struct sw_replica *replica)
{
    struct sw_replica_header header = replica->header;

    header.crc = 0;
    return sw_crc(sw_crc(0, &header, sizeof(header)), replica->patterns, patterns_size(replica));
}

int
sw_replica_write(int fd, struct sw_replica *replica)
{
    memcpy(replica->header.magic, MAGIC, sizeof(MAGIC));
    replica->header.crc = checksum(replica);

    int rc = sw_write_all(fd, &replica->header, sizeof(replica->header), 0);
    return rc < 0 ? rc
                  : sw_write_all(fd, replica->patterns, patterns_size(replica),
                                 sizeof(replica->header));
}

static bool
is_valid(const struct sw_replica *replica)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < replica->header.patterns; i++) {
        if (!sw_pattern_is_valid(&replica->patterns[i]) ||
            (bytes += sw_pattern_bytes(&replica->patterns[i])) > SW_REPLICA_MAX_BYTES)
            return false;
    }
    return replica->header.crc == checksum(replica);
}

int
sw_replica_read(int fd, struct sw_replica *replica)
{
    const struct sw_replica_header *header = &replica->header;
    int rc = sw_read_padded(fd, &replica->header, sizeof(*header), 0);

    replica->patterns = NULL;
    if (rc < 0)
        return rc;
    if (memcmp(header->magic, MAGIC, sizeof(MAGIC)) != 0 || header->patterns == 0 ||
        header->patterns > (header->parts ? 1 : SW_REPLICA_MAX_PATTERNS) ||
        header->parts > SW_MAX_PARTS)
        return -EBADMSG;
    replica->patterns = malloc(patterns_size(replica));
    rc = replica->patterns
             ? sw_read_padded(fd, replica->patterns, patterns_size(replica), sizeof(*header))
             : -ENOMEM;
    if (rc == 0 && is_valid(replica))
        return 0;
    free(replica->patterns);
    replica->patterns = NULL;
    return rc < 0 ? rc : -EBADMSG;
}

uint64_t
sw_replica_data_offset(const struct sw_replica *replica)
{
    return sw_round_up(sizeof(replica->header) + patterns_size(replica), SW_PAGE_BYTES);
}

uint64_t
sw_replica_data_bytes(const struct sw_replica *replica)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < replica->header.patterns; i++)
        bytes += sw_pattern_bytes(&replica->patterns[i]);
    return bytes;
}

uint64_t
sw_replica_footprint(const struct sw_replica *replica)
{
    return sw_replica_data_offset(replica) +
           sw_round_up(sw_replica_data_bytes(replica), SW_PAGE_BYTES) +
           replica->header.parts * SW_PAGE_BYTES;
}

uint64_t
sw_replica_key(const struct sw_replica *replica)
{
    return sw_hash(replica->header.parts > 0, replica->patterns, patterns_size(replica));
}

struct sw_replica_name
sw_replica_name(struct sw_gfid gfid, uint64_t id, bool is_unfinished)
{
    struct sw_replica_name name;

    (void)sw_format(name.text, sizeof(name.text), "%s.%016" PRIx64 "%s", sw_gfid_text(gfid).text,
                    id, is_unfinished ? SW_REPLICA_UNFINISHED_SUFFIX : "");
    return name;
}

int
sw_replica_name_parse(const char *text, struct sw_gfid *gfid, uint64_t *id)
{
    text = sw_gfid_parse(text, gfid);
    text = text && *text == '.' ? sw_id_parse(text + 1, id) : NULL;
    return text && !*text ? 0 : -EINVAL;
}

struct sw_replica_name
sw_part_name(uint64_t brick_id, uint64_t id, unsigned salt)
{
    struct sw_replica_name name;

    (void)sw_format(name.text, sizeof(name.text), "%016" PRIx64 ".%016" PRIx64 ".%u", brick_id, id,
                    salt);
    return name;
}

int
sw_part_name_parse(const char *text, uint64_t *brick_id, uint64_t *id)
{
    text = sw_id_parse(text, brick_id);
    text = text && *text == '.' ? sw_id_parse(text + 1, id) : NULL;
    return text && *text == '.' ? 0 : -EINVAL;
}
