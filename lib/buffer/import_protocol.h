/*
 * How a brick and its importer talk. The translator and spillwayd send requests over a socket in
 * the brick. The importer acts as a client of the volume, and bricks know its calls by their pid.
 */
#ifndef SW_BUFFER_IMPORT_PROTOCOL_H
#define SW_BUFFER_IMPORT_PROTOCOL_H

#include "lib/common/gfid.h"

#define SW_IMPORT_PROTOCOL_VERSION 1
#define SW_IMPORTER_SOCKET "importer"
#define SW_IMPORTER_PID (-65)
#define SW_IMPORTER_NAME "spillway-import"
#define SW_IMPORTER_CLIENT_NAME "gfapi." SW_IMPORTER_NAME /* from the thread that connects */

/*
 * Virtual: a replica answers if it has a change of the object that the PFS may lack. Any other
 * fails the call, so that AFR passes it on.
 */
#define SW_UNSETTLED_XATTR "glusterfs.spillway.unsettled"

/* Virtual, on a directory of any mount: reading it makes the bricks check everything anew. */
#define SW_REFRESH_XATTR "glusterfs.spillway.refresh"

/* In the xdata of the importer's mknod and mkdir. */
#define SW_IMPORT_STATUS_KEY "spillway.import.status" /* an iatt */
#define SW_IMPORT_XATTRS_KEY "spillway.import.xattrs" /* as in struct sw_attributes */
#define SW_IMPORT_TARGET_KEY "spillway.import.target"

/* In that of its unlink and rmdir. */
#define SW_IMPORT_GFID_KEY "spillway.import.gfid"
#define SW_IMPORT_REASON_KEY "spillway.import.reason"

/* In the replies to its lookup and readdirp, if the object is settled. */
#define SW_IMPORT_IS_IMPORTED_KEY "spillway.import.is-imported"
#define SW_IMPORT_ACLS_KEY "spillway.import.acls"
#define SW_IMPORT_OTHERS_KEY "spillway.import.others"

/* Its setxattr of this, to a directory's stamp, says that the volume has all of its names. */
#define SW_IMPORT_LISTED_KEY "trusted.spillway.listed"

/* Why an object leaves the volume, while the PFS stays as it is. */
enum sw_drop_reason {
    SW_DROP_CHANGED, /* the PFS no longer has it */
    SW_DROP_COLD,    /* to free its inode, unless it is open or pinned */
    SW_DROP_ASKED,   /* by a command, unless it is open for writing */
};

enum sw_import_op {
    SW_IMPORT_NAME,      /* dentry: the volume gets what the PFS has there */
    SW_IMPORT_DIRECTORY, /* gfid: likewise for that directory, even if it has been forgotten */
    SW_IMPORT_LIST,      /* gfid: likewise for all names in it */
    SW_IMPORT_FORGET,    /* gfid, reason: drops an object of this brick, under all its names */

    /* These change nothing, and answer yes or no. */
    SW_IMPORT_CONFIRM_NAME,       /* gfid, dentry: the volume has it there */
    SW_IMPORT_CONFIRM_ATTRIBUTES, /* gfid: no other replica has a change of them that this one lacks
                                   */

    /* Like SW_IMPORT_NAME, but any file other than `gfid` will do that is imported meanwhile. */
    SW_IMPORT_NAME_ONCE,
};

struct sw_import_request {
    uint8_t version;
    uint8_t op;
    uint8_t reason;
    struct sw_gfid gfid;
    struct sw_dentry dentry;
};

/*
 * Returns whether the volume has changed, or an error: -ESRCH if the brick has no importer. The
 * deadline is on the clock of sw_now_ns.
 */
int sw_import_call(const char *brick, struct sw_import_request request, uint64_t deadline_ns);

#endif
