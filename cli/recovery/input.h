/* What the commands on job input share. They work through a mount, as whoever runs them. */
#ifndef SW_CLI_RECOVERY_INPUT_H
#define SW_CLI_RECOVERY_INPUT_H

#include "cli/cli.h"
#include "lib/recovery/source/session.h"

#include <sys/stat.h>

/* Where files come from: the source, its mirrors and the credentials, as the options give them. */
typedef struct origin {
    GPtrArray *uris;
    char *credentials;
    GArray *rules;
    uint64_t retry_ns;
} origin_t;

/* clang-format off */
#define ORIGIN_OPTIONS                                                                             \
    {"URI", "Another place with the same bytes; may be repeated", {"mirror"}},                     \
    {"FILE", "A netrc file, or for sftp a private key. Only its path is kept", {"credentials"}}
/* clang-format on */

bool origin_init(struct origin *origin, struct invocation *call, const char *source,
                 GError **error);
void origin_clear(struct origin *origin);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(origin_t, origin_clear)

/*
 * Describes the source, except for its checksums, of the file at the relative path `below`, which
 * is "" if the origin is one file. Mirrors that do not answer are left out.
 */
bool origin_stat(const struct origin *origin, struct sw_session *session, const char *below,
                 struct sw_source *source, GError **error);

/* Reads only the first mirror, since nothing shows yet that the others have the same bytes. */
bool origin_read(const struct origin *origin, struct sw_session *session,
                 const struct sw_read_request *range, GError **error);

/* -ENODATA if the file has no record. */
int input_read_record(const char *path, char text[SW_RECORD_MAX_BYTES + 1], bool *modified);
bool input_write_record(const char *path, const struct sw_source *source, GError **error);

/* The same in fewer calls, for a file that has never had one. */
bool input_write_new_record(const char *path, const struct stat *status,
                            const struct sw_source *source, GError **error);

bool input_sum_segments(int fd, uint64_t size, uint64_t count, struct sw_sum *sums, GError **error);

/* Asks spillway-recoverd. A volume without the translator gives NULL and no error. */
json_t *input_ask(const char *path, const char *query, GError **error);

/* NULL if the file is protected. With `waits`, it first waits for the checksums to be read. */
char *input_why_unprotected(const char *path, bool waits);

/* Waits until each file is protected, and warns of those that are not. Returns how many are. */
unsigned input_await_protection(const GPtrArray *paths);

/* Records the source of files that are already there, and appends their paths. */
bool source_set(const struct origin *origin, const char *path, GPtrArray *done, GError **error);

/* What `spillway recover --status` shows. */
json_t *recovery_status(const char *mount, GError **error);
void recovery_print_status(const json_t *status);

#endif
