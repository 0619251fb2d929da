/* Reading sources, with the rights of the calling process. One thread uses a session at a time. */
#ifndef SW_RECOVERY_SOURCE_SESSION_H
#define SW_RECOVERY_SOURCE_SESSION_H

#include "lib/recovery/source/record.h"

/* Errors of other domains count as SW_SOURCE_REFUSED. */
#define SW_SOURCE_ERROR g_quark_from_static_string("spillway-source")
enum sw_source_error {
    SW_SOURCE_REFUSED, /* this mirror cannot be used */
    SW_SOURCE_BUSY,    /* it may work later */
    SW_SOURCE_CHANGED,
    SW_SOURCE_STOPPED, /* by the sink, so no other mirror is tried */
};

/* Sets the error, from a code and a format, and gives false. */
#define sw_source_fail(error, ...)                                                                 \
    ({                                                                                             \
        g_set_error(error, SW_SOURCE_ERROR, __VA_ARGS__);                                          \
        false;                                                                                     \
    })

typedef struct sw_session sw_session_t;

/* The rules name the admin's commands. With `enforced`, no source outside them is read. */
struct sw_session *sw_session_create(GArray *rules, bool enforced);
void sw_session_destroy(struct sw_session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sw_session_t, sw_session_destroy)

/* Of a source that does not tell its size. Any read of it gives all of its segments. */
#define SW_UNKNOWN_SIZE UINT64_MAX

/* Finds the source's size, and fills in the mirror's validator. */
bool sw_session_stat(struct sw_session *session, struct sw_mirror *mirror, const char *credentials,
                     uint64_t *size, GError **error);

/* Takes whole segments, in order. */
typedef bool sw_sink(uint64_t segment, const void *bytes, size_t length, void *context,
                     GError **error);

struct sw_read_request {
    const struct sw_source *source;
    size_t mirror;
    uint64_t first; /* segment */
    uint64_t count;
    sw_sink *sink;
    void *context;
};

/* If the server ignores ranges, the sink gets every segment of the file. */
bool sw_session_read(struct sw_session *session, const struct sw_read_request *range,
                     GError **error);

/*
 * Calls `attempt` for each mirror in turn, from *mirror on, until one succeeds, and leaves that one
 * there. Busy ones are tried again, with growing pauses, for `retry_ns`.
 */
typedef bool sw_attempt(size_t mirror, void *context, GError **error);
bool sw_source_try_mirrors(const struct sw_source *source, size_t *mirror, uint64_t retry_ns,
                           sw_attempt *attempt, void *context, GError **error);

#endif
