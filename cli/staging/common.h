/* What the `spillway staging` commands share. They are ordinary clients of the node's broker. */
#ifndef SW_CLI_STAGING_COMMON_H
#define SW_CLI_STAGING_COMMON_H

#include "cli/cli.h"
#include "client/staging/export.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(spillway_staging, spillway_staging_detach)

spillway_staging *staging_attach(GError **error);

/* Turns the library's result into an error. */
bool staging_check(int rc, GError **error);

/* With `may_be_latest`, that word gives SPILLWAY_ALL_VERSIONS. */
bool staging_version(struct invocation *call, const char *text, bool may_be_latest,
                     uint64_t *version, GError **error);

json_t *staging_box_json(const struct spillway_box *box);

#endif
