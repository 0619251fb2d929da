/* The interface between session.c and the transports, which read the schemes of schemes.h. */
#ifndef SW_RECOVERY_SOURCE_TRANSPORT_H
#define SW_RECOVERY_SOURCE_TRANSPORT_H

#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/schemes.h"
#include "lib/recovery/source/session.h"

#include <curl/curl.h>

struct sw_session {
    GArray *rules;
    bool enforced;
    CURL *curl; /* keeps connections open */
    char *segment;
    char *checked; /* the URI that last had a stat before a read, and when */
    uint64_t checked_ns;
    GHashTable *busy_servers; /* for each that has sent Retry-After, when that ends */
};

/* One stat, or one read. */
struct sw_transfer {
    struct sw_session *session;
    const char *uri;
    const char *credentials;
    const char *command;
    const struct sw_read_request *range; /* NULL for a stat */
    uint64_t offset;                     /* of the next byte */
    uint64_t end;

    uint64_t size; /* as the source says */
    char validator[SW_VALIDATOR_SIZE];
};

struct sw_transport {
    bool (*run)(struct sw_transfer *transfer, GError **error);
    bool checks_itself; /* a read also reports the size and validator, so needs no stat first */
};

#define SW_DECLARE_TRANSPORT(scheme, transport) extern const struct sw_transport transport;
SW_SOURCE_SCHEMES(SW_DECLARE_TRANSPORT)
extern const struct sw_transport sw_command_transport;

bool sw_transfer_allows(const struct sw_transfer *transfer, const char *uri, GError **error);

/* Records the source's size and validator. A read fails if they differ from the recorded ones. */
bool sw_transfer_set_attributes(struct sw_transfer *transfer, uint64_t size, const char *validator,
                                GError **error);

/* Appends bytes, and passes each complete segment to the sink. */
bool sw_transfer_append(struct sw_transfer *transfer, const char *bytes, size_t length,
                        GError **error);

/* The same for all that the descriptor gives, up to the transfer's end. */
bool sw_transfer_append_from_fd(struct sw_transfer *transfer, int fd, GError **error);

#endif
