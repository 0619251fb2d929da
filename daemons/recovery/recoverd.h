/* spillway-recoverd, the coordinator of one volume. See docs/design/recovery.md. */
#ifndef SW_DAEMONS_RECOVERY_RECOVERD_H
#define SW_DAEMONS_RECOVERY_RECOVERD_H

#include "lib/program/config.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"
#include "lib/recovery/label.h"
#include "lib/recovery/source/record.h"

struct recoverd {
    struct sw_config config;
    const struct backend *backend;
};

/* Set before any thread starts. */
extern struct recoverd recoverd;

/* Opens the catalog called `name`, and starts every thread of the coordinator but the server's. */
bool recoverd_start(const char *name, const struct sw_label *label, GError **error);

/* The first wakes all threads that pause. The caller then stops the server and the target monitor,
 * and the second stops the rest. */
void recoverd_begin_stop(void);
void recoverd_finish_stop(void);

/* Returns false, at once, when the daemon is stopping. */
bool recoverd_pause(uint64_t ns);
bool recoverd_is_stopping(void);

/* Replies to requests. An error's message is shown to users, and logged by clients. */
json_t *reply_error(int error, const char *format, ...) G_GNUC_PRINTF(2, 3);
json_t *reply_again(void);
json_t *reply_unsupported(void);

#endif
