/*
 * How a Lustre client reaches the coordinator, with no translator in between.
 *
 * The control directory is /.spillway on the file system. Anyone who has that mounted can read its
 * label, so the key does not identify a user. A proof does: a file with a random name, which the
 * client creates in the control directory, and whose owner the coordinator looks up. A proof is
 * never opened, so it has no objects, and this works whichever OSTs are lost.
 */
#ifndef SW_RECOVERY_LUSTRE_CLIENT_AUTH_H
#define SW_RECOVERY_LUSTRE_CLIENT_AUTH_H

#include "lib/recovery/label.h"

#include <sys/stat.h>

#define SW_CLIENT_AUTH_DIRECTORY ".spillway"
#define SW_CLIENT_AUTH_PROOFS "proofs"
#define SW_CLIENT_AUTH_PROOF_MODE (S_IFREG | S_ISVTX) /* which no file has by chance */
#define SW_CLIENT_AUTH_XATTR "user.spillway.stamp"

bool sw_is_on_lustre(const char *path);

/*
 * Opens the control directory of a mounted Lustre: of the one that holds `path`, or has `name`, or
 * with neither of the only one that has an control directory. -ENODATA if there is none, -ENOTUNIQ
 * if several.
 */
int sw_client_auth_open(const char *path, const char *name);

/* -ENODATA if no coordinator has ever run. */
int sw_client_auth_read_label(int control_fd, struct sw_label *label);

/* Adds a proof to the request, and sends it. -ESRCH if the coordinator does not answer. */
int sw_client_auth_ask(int control_fd, json_t *request, json_t **reply);

/* For the coordinator: finds who made the request's proof, and removes it, so it works once. */
int sw_client_auth_verify(int control_fd, const json_t *request, uint32_t *uid);

/* Removes the proofs that were made before that time, and left by a crash. */
void sw_client_auth_remove_old_proofs(int control_fd, uint64_t before_unix_ns);

#endif
