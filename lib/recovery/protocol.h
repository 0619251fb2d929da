/*
 * What clients, `spillway` and spillway-recoverd agree on. docs/reference/formats.md has the
 * attributes.
 *
 * A request is a JSON object with an "op". A reply may have "error", an errno, with a "message"; or
 * "again", when the answer is not ready and the request should be repeated. Some members keep older
 * names: "piece" is a stripe's number, "place" a dentry, and "holder" a substitute.
 *
 *   find      {file, piece} or {place}: describes a stripe file of an input, lost or not. With a
 *             "reader", it also gives a range that has been patched, as "read" does
 *   read      {file, piece, offset, length, reader}: the same, and where those bytes can be read:
 *             from "holder" between "from" and "to", or without one from the stripe file itself.
 *             "failed" names a substitute that the client could not read
 *   list      {directory, after}: the inputs' names in it
 *   changing  {file}: its bytes are about to change, so it must be restored, and then forgotten
 *   mend      {file}: its name or attributes are about to change, so it must be restored
 *   remove    {file, place}: a name of a lost file is being removed
 *   changed   {file, place}: its names, attributes or record have changed
 *   show, recover, status   {file, uid}: queries from the `spillway` command
 *   lost      {file, ost, out, offset, length, reader, waited_ns}: from spillway-upcall. The reply
 *             comes once those bytes can be read. Lustre's clients have only this and the queries
 *   patch     to a helper: fetch the segment "stripe", and write it to the substitute "stand_in"
 */
#ifndef SW_RECOVERY_PROTOCOL_H
#define SW_RECOVERY_PROTOCOL_H

#include "lib/common/io.h"

#define SW_SOURCE_XATTR "user.spillway.source"
#define SW_MODIFIED_XATTR "user.spillway.modified"
#define SW_UNFINISHED_XATTR "trusted.spillway.unfinished" /* on a stripe file being restored */

/* A getxattr of this prefix and a query's name is answered by the client's translator. */
#define SW_RECOVERY_ASK_PREFIX "user.spillway.recovery."

/* The unit of checksums and of fetching. It is part of the record's format. */
#define SW_SEGMENT_BYTES SW_MIB
#define SW_INPUT_MAX_BYTES (16384 * SW_GIB)

/* The coordinator replies within this time, unless a brick is silent. */
#define SW_REPLY_NS (2 * SW_SECOND_NS)

static inline uint64_t
sw_segment_count(uint64_t size)
{
    return sw_round_up(size, SW_SEGMENT_BYTES) / SW_SEGMENT_BYTES;
}

static inline size_t
sw_segment_length(uint64_t size, uint64_t segment)
{
    return sw_min(sw_sub_sat(size, segment * SW_SEGMENT_BYTES), SW_SEGMENT_BYTES);
}

#endif
