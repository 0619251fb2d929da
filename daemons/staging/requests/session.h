/*
 * A client's connection, and the requests on it. Each session has a thread. Its resources are
 * released when the connection ends, also if the client has crashed.
 */
#ifndef SW_DAEMONS_STAGING_REQUESTS_SESSION_H
#define SW_DAEMONS_STAGING_REQUESTS_SESSION_H

#include "daemons/staging/memory/memory.h"
#include "daemons/staging/volume/volume.h"

/* What a client holds between two requests: a buffer, a spooled put, or pieces that it reads. */
struct resource {
    uint64_t id;
    struct extent *extent;
    struct spool *spool;
    bool is_spill;   /* the put is spooled for lack of memory, and not to be durable */
    GPtrArray *held; /* of struct piece, with a reference each */
};

struct session {
    int fd;
    uint64_t number;
    uint32_t user;
    uint32_t group;
    uint64_t application; /* 0 until it has attached */
    char name[SPILLWAY_MAX_NAME + 1];
    GHashTable *resources;
    uint64_t last_resource_id;
};

/* A request, and the reply that its handler fills in. */
struct call {
    struct session *session;
    const struct sw_staging_request *request;
    struct key key;
    struct sw_staging_reply reply;
    GByteArray *payload;
    bool has_synced; /* it has run barrier_sync */
    int fd;          /* is sent with the reply, and then closed */
};

/* The handlers in put.c, get.c and admin.c. They are called without broker.lock. */
typedef bool call_handler(struct call *call, GError **error);
call_handler put_reserve, put_spool, put_part, put_commit;
call_handler get_box, get_next_version, get_description, get_flush;
call_handler admin_list, admin_delete, admin_retain, admin_protect;
call_handler admin_status, admin_backup, admin_restore;

/* For sw_server: answers requests until the connection ends. */
void session_serve(int fd, void *unused);

/* Adds an empty resource, and puts its id in the reply. */
struct resource *session_add_resource(struct call *call);
struct resource *session_find_resource(const struct call *call, GError **error);
void session_end_resource(struct session *session, uint64_t id); /* without broker.lock */

/* Fails unless the variable is the caller's. */
bool session_check_owner(const struct call *call, const struct metadata *metadata, GError **error);

/* Fails unless the request's type and dimensions are the variable's. */
bool session_check_shape(const struct call *call, const struct metadata *metadata, GError **error);

/* lookup_claim_variable for the request's variable, and then session_check_owner. */
bool session_claim_variable(const struct call *call, const struct metadata *wanted, bool sets_keep,
                            struct metadata *metadata, GError **error);

bool session_has_hung_up(const struct session *session);

/* With broker.lock: name, user, group and processes of each application that is attached. */
json_t *session_describe_all(void);

#endif
