/*
 * How a Lustre client reaches the coordinator, with no translator in between.
 *
 * The office is a directory at the root of the file system. Its stamp can be read by anyone who has
 * the file system mounted, so the key shows only that. Who is asking is shown by a proof: a file
 * with a random name, which the asker makes in the office, and whose owner the coordinator looks
 * up. It is never opened, so it has no objects, and all this works whichever OSTs are lost.
 */
#ifndef SW_RECOVERY_LUSTRE_CLIENT_AUTH_H
#define SW_RECOVERY_LUSTRE_CLIENT_AUTH_H

#include "lib/recovery/label.h"

#include <sys/stat.h>

#define SW_CLIENT_AUTH ".spillway"
#define SW_CLIENT_AUTH_PROOFS "proofs"
#define SW_CLIENT_AUTH_PROOF_MODE (S_IFREG | S_ISVTX) /* which no file has by chance */
#define SW_CLIENT_AUTH_XATTR "user.spillway.stamp"

bool sw_is_on_lustre(const char *path);

/*
 * Opens the office of a mounted Lustre: of the one that holds `path`, or has `name`, or with
 * neither of the only one that has an office. -ENODATA if there is none, -ENOTUNIQ if several.
 */
int sw_client_auth_open(const char *path, const char *name);

/* -ENODATA if no coordinator has ever run. */
int sw_client_auth_stamp(int office_fd, struct sw_label *stamp);

/* Adds a proof to the request, and sends it. -ESRCH if the coordinator does not answer. */
int sw_client_auth_ask(int office_fd, json_t *request, json_t **reply);

/* For the coordinator. A proof is good once. */
int sw_client_auth_redeem(int office_fd, const json_t *request, uint32_t *uid);

/* Removes the proofs that were made before that time, and left by a crash. */
void sw_client_auth_tidy(int office_fd, uint64_t before_unix_ns);

#endif
