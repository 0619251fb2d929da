/* Scoped references to libglusterfs's objects, for code that makes blocking calls on a volume. */
#ifndef SW_COMMON_GLUSTER_OBJECTS_H
#define SW_COMMON_GLUSTER_OBJECTS_H

#include <glusterfs/xlator.h>

#define SW_AUTO_DICT __attribute__((cleanup(sw_dict_put))) dict_t
#define SW_AUTO_INODE __attribute__((cleanup(sw_inode_put))) inode_t
#define SW_AUTO_LOC __attribute__((cleanup(loc_wipe))) loc_t

static inline void
sw_dict_put(dict_t **dict)
{
    if (*dict)
        dict_unref(*dict);
    *dict = NULL;
}

static inline void
sw_inode_put(inode_t **inode)
{
    if (*inode)
        inode_unref(*inode);
    *inode = NULL;
}

/* Copies the bytes. */
static inline int
sw_dict_set(dict_t *dict, const char *key, const void *bytes, size_t length)
{
    char *copy = dict ? GF_CALLOC(1, length + 1, gf_common_mt_char) : NULL;

    if (copy && dict_set_dynptr(dict, (char *)key, memcpy(copy, bytes, length), length) == 0)
        return 0;
    GF_FREE(copy);
    return -ENOMEM;
}

static inline bool
sw_dict_has(dict_t *dict, const char *key)
{
    return dict && dict_get(dict, (char *)key);
}

static inline bool
sw_is_dot_entry(const gf_dirent_t *entry)
{
    return strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
}

#endif
