#include "lib/recovery/gluster/attributes.h"

#include "lib/common/io.h"

#include <glusterfs/glusterfs-acl.h>

json_t *
sw_json_stat(const struct iatt *stat)
{
    return json_pack("{sI sI sI sI s[II] s[II] s[II]}", "mode",
                     (json_int_t)(st_mode_from_ia(stat->ia_prot, stat->ia_type) & ALLPERMS), "uid",
                     (json_int_t)stat->ia_uid, "gid", (json_int_t)stat->ia_gid, "links",
                     (json_int_t)stat->ia_nlink, "atime", (json_int_t)stat->ia_atime,
                     (json_int_t)stat->ia_atime_nsec, "mtime", (json_int_t)stat->ia_mtime,
                     (json_int_t)stat->ia_mtime_nsec, "ctime", (json_int_t)stat->ia_ctime,
                     (json_int_t)stat->ia_ctime_nsec);
}

static void
read_time(const json_t *object, const char *key, int64_t *seconds, uint32_t *ns)
{
    *seconds = json_integer_value(json_array_get(json_object_get(object, key), 0));
    *ns = (uint32_t)json_integer_value(json_array_get(json_object_get(object, key), 1));
}

struct iatt
sw_stat_from_json(const json_t *object, struct sw_gfid gfid, uint64_t size)
{
    struct iatt stat = {.ia_flags = IATT_TYPE | IATT_MODE | IATT_NLINK | IATT_UID | IATT_GID |
                                    IATT_ATIME | IATT_MTIME | IATT_CTIME | IATT_INO | IATT_SIZE |
                                    IATT_BLOCKS | IATT_GFID,
                        .ia_ino = gfid_to_ino(gfid.bytes),
                        .ia_size = size,
                        .ia_nlink = (uint32_t)sw_max(sw_json_count(object, "links"), 1),
                        .ia_uid = (uint32_t)sw_json_count(object, "uid"),
                        .ia_gid = (uint32_t)sw_json_count(object, "gid"),
                        .ia_blksize = SW_PAGE_BYTES,
                        .ia_blocks = sw_round_up(size, SW_PAGE_BYTES) / 512,
                        .ia_type = IA_IFREG,
                        .ia_prot = ia_prot_from_st_mode((mode_t)sw_json_count(object, "mode"))};

    gf_uuid_copy(stat.ia_gfid, gfid.bytes);
    read_time(object, "atime", &stat.ia_atime, &stat.ia_atime_nsec);
    read_time(object, "mtime", &stat.ia_mtime, &stat.ia_mtime_nsec);
    read_time(object, "ctime", &stat.ia_ctime, &stat.ia_ctime_nsec);
    return stat;
}

static int
add_xattr(dict_t *xattrs, char *key, data_t *value, void *object)
{
    static const char *const prefixes[] = {"user.", "security.", POSIX_ACL_ACCESS_XATTR,
                                           SW_SHARD_BLOCK_XATTR, GF_XATTR_SHARD_FILE_SIZE};

    for (size_t i = 0; i < SW_COUNT(prefixes); i++) {
        if (strncmp(key, prefixes[i], strlen(prefixes[i])) == 0)
            json_object_set_new(object, key, sw_json_hex(value->data, value->len));
    }
    return 0;
}

void
sw_json_add_xattrs(json_t *object, dict_t *xattrs)
{
    if (xattrs)
        dict_foreach(xattrs, add_xattr, object);
}

dict_t *
sw_xattrs_from_json(const json_t *object)
{
    dict_t *xattrs = dict_new();
    const char *key;
    const json_t *value;

    json_object_foreach ((json_t *)object, key, value) {
        size_t size = json_string_length(value) / 2;
        char *bytes = malloc(size + 1);

        if (!bytes || sw_json_unhex(value, bytes, size) < 0 ||
            sw_dict_set(xattrs, key, bytes, size) < 0)
            sw_dict_put(&xattrs);
        free(bytes);
    }
    return xattrs;
}
