/* A client. Whatever it holds is given back when its connection ends, however that comes about. */
#ifndef SW_DAEMONS_STAGING_SESSION_H
#define SW_DAEMONS_STAGING_SESSION_H

#include "daemons/staging/catalog.h"
#include "daemons/staging/spool.h"

/* One of: memory that is being filled, files that are, or pieces that are being read. */
struct ticket {
    uint64_t number;
    struct extent *extent;
    struct spool *spool;
    bool is_spill; /* it is spooled only for lack of memory */
    GPtrArray *held;
};

struct session {
    int fd;
    uint64_t number;
    uint32_t user;
    uint32_t group;
    uint64_t application; /* 0 until it has attached */
    char name[SPILLWAY_MAX_NAME + 1];
    GHashTable *tickets;
    uint64_t last_ticket;
};

/* A request, and the reply in the making. */
struct call {
    struct session *session;
    const struct sw_staging_request *request;
    struct key key;
    struct sw_staging_reply reply;
    GByteArray *payload;
    bool has_synced;
    int fd; /* to pass on, and close */
};

typedef bool call_handler(struct call *call, GError **error);

/* Takes the descriptor. */
void session_start(int fd);

/* An empty one, whose number is in the reply. */
struct ticket *ticket_issue(struct call *call);
struct ticket *ticket_find(const struct call *call, GError **error);

/* Without staged.lock. */
void ticket_end(struct session *session, uint64_t number);

bool session_has_hung_up(const struct session *session);

/* With staged.lock: name, user, group and processes of each application that is attached. */
json_t *sessions_describe(void);

#endif
