/* Lustre's name for an inode. It is kept in a gfid: sequence, object and version, big-endian. */
#ifndef SW_RECOVERY_LUSTRE_FID_H
#define SW_RECOVERY_LUSTRE_FID_H

#include "lib/common/gfid.h"

/* As Lustre's calls take it. */
struct sw_fid {
    uint64_t sequence;
    uint32_t object;
    uint32_t version;
};

struct sw_fid_text {
    char text[sizeof("[0x0123456789abcdef:0x01234567:0x01234567]")];
};

struct sw_gfid sw_fid_pack(struct sw_fid fid);
struct sw_fid sw_fid_unpack(struct sw_gfid file);

/* As `lfs path2fid` prints it. */
struct sw_fid_text sw_fid_text(struct sw_gfid file);

/* Reads that form at the start of text. Returns what follows it, or NULL. */
const char *sw_fid_parse(const char *text, struct sw_gfid *file);

/* Needs no OST. The path is as for openat, or "" for the descriptor. -ENOTTY if not on Lustre. */
int sw_fid_of(int fd, const char *path, struct sw_gfid *file);

#endif
