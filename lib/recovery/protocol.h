/*
 * What clients, `spillway` and spillway-recoverd agree on. docs/reference/formats.md has the
 * attributes.
 *
 * A request is a JSON object with an "op". A reply may have "error", an errno, with a "message"; or
 * "again", when the answer is still being worked on and the request should be repeated.
 *
 *   find      {file, piece} or {place}: describes a piece of an input, whether or not it is lost.
 *             With a "reader", it also says where that has been patched, as the next does
 *   read      {file, piece, offset, length, reader}: that, and where those bytes of it can be read:
 *             from "holder" between "from" and "to", or with no holder from the piece itself.
 *             "failed" names a holder that was tried in vain
 *   list      {directory, after}: the inputs' names in it
 *   changing  {file}: its bytes are about to change, so it must be whole, and then be forgotten
 *   mend      {file}: its name or attributes are about to change, so it must be whole
 *   remove    {file, place}: a name of a lost file is being removed
 *   changed   {file, place}: its names, attributes or record have changed
 *   show, recover, status   {file, uid}: users' questions
 *   lost      {file, ost, out, offset, length, reader, waited_ns}: from spillway-upcall. The reply
 *             comes once those bytes can be read. Lustre's clients have only this and the questions
 *   patch     to a helper: fetch one stripe, and write it
 */
#ifndef SW_RECOVERY_PROTOCOL_H
#define SW_RECOVERY_PROTOCOL_H

#include "lib/common/io.h"

#define SW_SOURCE_XATTR "user.spillway.source"
#define SW_MODIFIED_XATTR "user.spillway.modified"

/* A getxattr of this and a question's name is answered by the client's translator. */
#define SW_RECOVERY_ASK_PREFIX "user.spillway.recovery."

/* What is checksummed, fetched and released at a time. It is part of the record's format. */
#define SW_STRIPE_BYTES SW_MIB
#define SW_INPUT_MAX_BYTES (16384 * SW_GIB)

/* The coordinator replies within this time, unless a brick is silent. */
#define SW_REPLY_NS (2 * SW_SECOND_NS)

static inline uint64_t
sw_stripes(uint64_t size)
{
    return sw_round_up(size, SW_STRIPE_BYTES) / SW_STRIPE_BYTES;
}

static inline size_t
sw_stripe_length(uint64_t size, uint64_t stripe)
{
    return sw_min(sw_sub_sat(size, stripe * SW_STRIPE_BYTES), SW_STRIPE_BYTES);
}

#endif
