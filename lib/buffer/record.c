#include "lib/buffer/record.h"

#include "lib/common/io.h"

#include <isa-l/crc.h>
#include <sys/xattr.h>

#define FLAG_RELEASED 1U /* read and ignored */
#define FLAG_INLINE_SUM 2U

/* By version. The second adds the two spans, and the third what a foreign copy needs. */
static const size_t sizes[] = {0, 51, 83, SW_RECORD_MAX_SIZE};

const char *
sw_state_name(enum sw_state state)
{
    static const char *const names[SW_STATE_COUNT] = {"dirty", "clean", "stub", "direct"};

    return state < SW_STATE_COUNT ? names[state] : "unknown";
}

static void
put(unsigned char **cursor, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *(*cursor)++ = (unsigned char)(value >> (8 * i));
}

static uint64_t
get(const unsigned char **cursor, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)(*(*cursor)++) << (8 * i);
    return value;
}

static uint32_t
checksum(const unsigned char *bytes, size_t length)
{
    return crc32_iscsi((unsigned char *)bytes, (int)length - 4, UINT32_MAX);
}

static unsigned
version_of(const struct sw_record *record)
{
    bool has_span =
        record->state == SW_DIRECT &&
        (record->unsynced.from > 0 || record->unsynced.to < SW_SPAN_END || sw_has_overlay(record));

    return sw_is_foreign_copy(record->copy_id) ? 3 : has_span ? 2 : 1;
}

size_t
sw_record_encode(const struct sw_record *record, unsigned char bytes[SW_RECORD_MAX_SIZE])
{
    unsigned version = version_of(record);
    size_t length = sizes[version];
    unsigned char *cursor = bytes;

    put(&cursor, version, 1);
    put(&cursor, record->state, 1);
    put(&cursor, record->sum_is_inline ? FLAG_INLINE_SUM : 0, 1);
    put(&cursor, record->inline_sum, 4);
    put(&cursor, record->activation, 4);
    put(&cursor, record->session, 4);
    put(&cursor, record->copy_id, 8);
    put(&cursor, record->spill_id, 8);
    put(&cursor, record->local_bytes, 8);
    put(&cursor, record->blocks, 8);
    if (version >= 2) {
        put(&cursor, record->unsynced.from, 8);
        put(&cursor, record->unsynced.to, 8);
        put(&cursor, record->inherited.from, 8);
        put(&cursor, record->inherited.to, 8);
    }
    if (version >= 3) {
        put(&cursor, record->stamp, 8);
        put(&cursor, record->link_count, 4);
    }
    put(&cursor, checksum(bytes, length), 4);
    return length;
}

bool
sw_record_is_valid(const struct sw_record *record)
{
    if (sw_is_imported(record) && !sw_is_drained(record->state))
        return false;
    if (sw_has_overlay(record) && (record->copy_id == 0 || record->spill_id == 0 ||
                                   record->local_bytes > 0 || record->inherited.to > INT64_MAX))
        return false;
    if (record->state == SW_DIRECT)
        return sw_backing_id(record) != 0 && record->local_bytes <= INT64_MAX &&
               record->unsynced.from <= record->unsynced.to && record->unsynced.to <= SW_SPAN_END;
    return record->state < SW_STATE_COUNT && record->spill_id == 0 && record->local_bytes == 0 &&
           (record->state == SW_DIRTY || record->copy_id != 0);
}

int
sw_record_decode(const unsigned char *bytes, size_t length, struct sw_record *record)
{
    const unsigned char *cursor = bytes;
    struct sw_record decoded = {0};
    uint64_t version = length > 0 ? get(&cursor, 1) : 1;

    if (version == 0 || version >= SW_COUNT(sizes))
        return -EPROTONOSUPPORT;
    if (length != sizes[version])
        return -EBADMSG;
    decoded.state = (enum sw_state)get(&cursor, 1);
    uint64_t flags = get(&cursor, 1);
    decoded.sum_is_inline = flags & FLAG_INLINE_SUM;
    decoded.inline_sum = (uint32_t)get(&cursor, 4);
    decoded.activation = (uint32_t)get(&cursor, 4);
    decoded.session = (uint32_t)get(&cursor, 4);
    decoded.copy_id = get(&cursor, 8);
    decoded.spill_id = get(&cursor, 8);
    decoded.local_bytes = get(&cursor, 8);
    decoded.blocks = get(&cursor, 8);
    if (decoded.state == SW_DIRECT)
        decoded.unsynced.to = SW_SPAN_END;
    if (version >= 2) {
        decoded.unsynced.from = get(&cursor, 8);
        decoded.unsynced.to = get(&cursor, 8);
        decoded.inherited.from = get(&cursor, 8);
        decoded.inherited.to = get(&cursor, 8);
    }
    if (version >= 3) {
        decoded.stamp = get(&cursor, 8);
        decoded.link_count = (uint32_t)get(&cursor, 4);
    }
    if (get(&cursor, 4) != checksum(bytes, length) || version != version_of(&decoded) ||
        flags > (FLAG_RELEASED | FLAG_INLINE_SUM) || !sw_record_is_valid(&decoded))
        return -EBADMSG;
    *record = decoded;
    return 0;
}

int
sw_record_read(const char *path, struct sw_record *record)
{
    unsigned char bytes[256];
    int length = sw_check((int)lgetxattr(path, SW_RECORD_XATTR, bytes, sizeof(bytes)));

    *record = (struct sw_record){.state = SW_DIRTY};
    if (length < 0)
        return length == -ENODATA ? 0 : length;
    return sw_record_decode(bytes, (size_t)length, record);
}

int
sw_record_write(const char *path, const struct sw_record *record)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    size_t length = sw_record_encode(record, bytes);

    return sw_check(lsetxattr(path, SW_RECORD_XATTR, bytes, length, 0));
}

int
sw_record_write_fd(int fd, const struct sw_record *record)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    size_t length = sw_record_encode(record, bytes);

    return sw_check(fsetxattr(fd, SW_RECORD_XATTR, bytes, length, 0));
}
