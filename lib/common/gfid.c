#include "lib/common/gfid.h"

#include "lib/common/io.h"

#include <string.h>
#include <uuid/uuid.h>

const struct sw_gfid sw_root_gfid = {.bytes[15] = 1};
const struct sw_gfid sw_hidden_directory = {{0x5b, 0x11, 0x1d, 0xa7, 0x2e, 0xc0, 0x4f, 0x3e, 0x8a,
                                             0x61, 0x90, 0x3c, 0x57, 0xd2, 0x0e, 0x14}};

struct sw_gfid
sw_gfid_from(const unsigned char bytes[16])
{
    struct sw_gfid gfid;

    memcpy(gfid.bytes, bytes, sizeof(gfid.bytes));
    return gfid;
}

struct sw_gfid_text
sw_gfid_text(struct sw_gfid gfid)
{
    struct sw_gfid_text result;

    uuid_unparse_lower(gfid.bytes, result.text);
    return result;
}

bool
sw_gfid_equal(struct sw_gfid a, struct sw_gfid b)
{
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

uint32_t
sw_gfid_hash(struct sw_gfid gfid)
{
    uint32_t hash;

    memcpy(&hash, gfid.bytes + 12, sizeof(hash)); /* random in every gfid but the root's */
    return hash;
}

const char *
sw_gfid_parse(const char *text, struct sw_gfid *gfid)
{
    char head[SW_GFID_TEXT_LENGTH + 1] = "";

    memcpy(head, text, strnlen(text, SW_GFID_TEXT_LENGTH));
    return uuid_parse(head, gfid->bytes) == 0 ? text + SW_GFID_TEXT_LENGTH : NULL;
}

int
sw_dentry_set(struct sw_dentry *dentry, struct sw_gfid parent, const char *name)
{
    if (!name || !*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return -EINVAL;
    dentry->parent = parent;
    return sw_format(dentry->name, sizeof(dentry->name), "%s", name);
}

bool
sw_dentry_equal(const struct sw_dentry *a, const struct sw_dentry *b)
{
    return sw_gfid_equal(a->parent, b->parent) && strcmp(a->name, b->name) == 0;
}

int
sw_dentry_parse(const char *text, struct sw_dentry *dentry)
{
    struct sw_gfid parent;
    const char *rest = sw_gfid_parse(text, &parent);

    return rest && *rest == '/' ? sw_dentry_set(dentry, parent, rest + 1) : -EINVAL;
}

void
sw_dentry_format(const struct sw_dentry *dentry, char text[SW_DENTRY_TEXT_SIZE])
{
    (void)sw_format(text, SW_DENTRY_TEXT_SIZE, "%s/%s", sw_gfid_text(dentry->parent).text,
                    dentry->name);
}

unsigned
sw_gfid_key_hash(const void *key)
{
    return sw_gfid_hash(*(const struct sw_gfid *)key);
}

int
sw_gfid_key_equal(const void *a, const void *b)
{
    return sw_gfid_equal(*(const struct sw_gfid *)a, *(const struct sw_gfid *)b);
}
