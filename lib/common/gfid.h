/* Gluster's name for an inode, as a value type. */
#ifndef SW_COMMON_GFID_H
#define SW_COMMON_GFID_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define SW_GFID_TEXT_LENGTH 36

struct sw_gfid {
    unsigned char bytes[16];
};

struct sw_gfid_text {
    char text[SW_GFID_TEXT_LENGTH + 1];
};

/* A directory entry. It stays valid when the directory, or one above it, is renamed. */
struct sw_dentry {
    struct sw_gfid parent;
    char name[NAME_MAX + 1];
};

#define SW_DENTRY_TEXT_SIZE (SW_GFID_TEXT_LENGTH + 1 + NAME_MAX + 1)

extern const struct sw_gfid sw_root_gfid;

/* Input recovery's directory, at the top of the volume. */
#define SW_HIDDEN_NAME ".spillway-recovery"
extern const struct sw_gfid sw_hidden_directory;

struct sw_gfid sw_gfid_from(const unsigned char bytes[16]);
struct sw_gfid_text sw_gfid_text(struct sw_gfid gfid);
bool sw_gfid_equal(struct sw_gfid a, struct sw_gfid b);
uint32_t sw_gfid_hash(struct sw_gfid gfid);

/* For hash tables whose keys point to gfids. */
unsigned sw_gfid_key_hash(const void *key);
int sw_gfid_key_equal(const void *a, const void *b);

/* Reads the gfid at the start of text. Returns what follows it, or NULL. */
const char *sw_gfid_parse(const char *text, struct sw_gfid *gfid);

/* Refuses, with -EINVAL, a name that could lead out of its directory. */
int sw_dentry_set(struct sw_dentry *dentry, struct sw_gfid parent, const char *name);

bool sw_dentry_equal(const struct sw_dentry *a, const struct sw_dentry *b);

/* The text form is PARENT/NAME, as in Gluster's gfid2path attributes. */
int sw_dentry_parse(const char *text, struct sw_dentry *dentry);
void sw_dentry_format(const struct sw_dentry *dentry, char text[SW_DENTRY_TEXT_SIZE]);

#endif
