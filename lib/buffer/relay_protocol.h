/*
 * A user cannot reach a server, so a spillwayd runs the user's command: as `spillway relay`, with
 * the uid that the brick saw. The user's side talks to it in queries on the mount's root.
 *
 *   relay                      -> {"brick": ID}
 *   @ID.put.CALL.OFFSET.DATA   adds to the request, a JSON object. DATA is in base64url
 *   @ID.run.CALL.0             starts the command
 *   @ID.get.CALL.OFFSET        -> {"text": its output from there on, "done": whether that is all}
 *
 * The output is ASCII, with an object on each line: {"progress"}, and last {"reply"} or {"error"}.
 * An answer is {"busy": true} while the user, or the daemon, has too many calls.
 */
#ifndef SW_BUFFER_RELAY_PROTOCOL_H
#define SW_BUFFER_RELAY_PROTOCOL_H

#define SW_RELAY_QUESTION "relay"
#define SW_RELAY_PUT_BYTES 120
#define SW_RELAY_MAX_REQUEST_BYTES (1 << 20)

#endif
