/* What session.c shares with the three kinds of source. */
#ifndef SW_RECOVERY_SOURCE_TRANSPORT_H
#define SW_RECOVERY_SOURCE_TRANSPORT_H

#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/session.h"

#include <curl/curl.h>

struct sw_session {
    GArray *rules;
    bool enforced;
    CURL *curl; /* keeps connections open */
    char *stripe;
    char *checked; /* the URI that last had a stat before a read, and when */
    uint64_t checked_ns;
};

/* One stat, or one read. */
struct sw_transfer {
    struct sw_session *session;
    const char *uri;
    const char *credentials;
    const char *command;
    const struct sw_request_range *range; /* NULL for a stat */
    uint64_t offset;                      /* of the next byte */
    uint64_t end;

    uint64_t size; /* as the source says */
    char validator[SW_VALIDATOR_SIZE];
};

struct sw_transport {
    bool (*run)(struct sw_transfer *transfer, GError **error);
    bool checks_itself; /* a read also finds the size and the validator */
};

extern const struct sw_transport sw_local_transport;
extern const struct sw_transport sw_http_transport;
extern const struct sw_transport sw_ftp_transport; /* and sftp */
extern const struct sw_transport sw_command_transport;

bool sw_transfer_allows(const struct sw_transfer *transfer, const char *uri, GError **error);

/* Notes what the source says of itself. A read fails if that is not what was recorded. */
bool sw_transfer_found(struct sw_transfer *transfer, uint64_t size, const char *validator,
                       GError **error);

/* Hands the next bytes on, once they make a stripe. */
bool sw_transfer_take(struct sw_transfer *transfer, const char *bytes, size_t length,
                      GError **error);

/* Takes all that the descriptor gives, up to the transfer's end. */
bool sw_transfer_drain(struct sw_transfer *transfer, int fd, GError **error);

#endif
