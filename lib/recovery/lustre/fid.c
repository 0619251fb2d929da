#include "lib/recovery/lustre/fid.h"

#include "lib/common/io.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LUSTRE_HANDLE_TYPE 0x97

struct sw_gfid
sw_fid_pack(struct sw_fid fid)
{
    fid = (struct sw_fid){htobe64(fid.sequence), htobe32(fid.object), htobe32(fid.version)};
    return sw_gfid_from((const unsigned char *)&fid);
}

struct sw_fid
sw_fid_unpack(struct sw_gfid file)
{
    struct sw_fid fid;

    memcpy(&fid, file.bytes, sizeof(fid));
    return (struct sw_fid){be64toh(fid.sequence), be32toh(fid.object), be32toh(fid.version)};
}

struct sw_fid_text
sw_fid_text(struct sw_gfid file)
{
    struct sw_fid fid = sw_fid_unpack(file);
    struct sw_fid_text result;

    (void)sw_format(result.text, sizeof(result.text), "[0x%" PRIx64 ":0x%" PRIx32 ":0x%" PRIx32 "]",
                    fid.sequence, fid.object, fid.version);
    return result;
}

static const char *
parse_part(const char *text, char before, size_t max_digits, uint64_t *value)
{
    if (!text || text[0] != before || strncmp(text + 1, "0x", 2) != 0)
        return NULL;
    char *end;
    size_t digits = strspn(text + 3, "0123456789abcdefABCDEF");

    *value = strtoull(text + 1, &end, 16);
    return digits > 0 && digits <= max_digits ? end : NULL;
}

const char *
sw_fid_parse(const char *text, struct sw_gfid *file)
{
    uint64_t parts[3] = {0};

    text = parse_part(text, '[', 16, &parts[0]);
    text = parse_part(text, ':', 8, &parts[1]);
    text = parse_part(text, ':', 8, &parts[2]);
    *file = sw_fid_pack((struct sw_fid){parts[0], (uint32_t)parts[1], (uint32_t)parts[2]});
    return text && *text == ']' ? text + 1 : NULL;
}

int
sw_fid_of(int fd, const char *path, struct sw_gfid *file)
{
    union {
        struct file_handle handle;
        char space[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } found = {.handle.handle_bytes = MAX_HANDLE_SZ};
    struct sw_fid fid;
    int mount;
    int rc = sw_check(
        name_to_handle_at(fd, path, &found.handle, &mount, AT_EMPTY_PATH | AT_SYMLINK_FOLLOW));

    if (rc < 0 || found.handle.handle_type != LUSTRE_HANDLE_TYPE)
        return rc < 0 && rc != -EOPNOTSUPP ? rc : -ENOTTY;
    memcpy(&fid, found.space + sizeof(found.handle), sizeof(fid));
    *file = sw_fid_pack(fid);
    return 0;
}
