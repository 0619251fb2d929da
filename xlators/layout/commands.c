/* The layout builder's requests, each on the thread of its connection. */
#include "xlators/common/queries.h"
#include "xlators/layout/build.h"
#include "xlators/layout/trace.h"

#define QUERY_TIMEOUT_NS (60 * SW_SECOND_NS)

struct session {
    struct layout *polled; /* set on the connection that polls */
    struct build build;
    char *listing; /* a copy of the trace or the replicas, sent page by page */
    size_t listing_bytes;
};

static void
expire_queries(const struct layout *layout)
{
    sw_queries_expire(layout->queries, sw_sub_sat(sw_now_ns(), QUERY_TIMEOUT_NS));
}

static void
make_report(struct layout *layout, struct sw_layout_report *report)
{
    const struct store_totals *totals = store_totals(layout->store);

    *report = (struct sw_layout_report){.brick_id = layout->brick->id,
                                        .activation = layout->activation,
                                        .automatic = layout->automatic,
                                        .unused_ns = layout->unused_ns,
                                        .budget_bytes = space_limits(layout).budget_bytes,
                                        .used_bytes = totals->used_bytes,
                                        .served_bytes = layout->served_bytes,
                                        .drops = totals->drops,
                                        .shortages = layout->shortages};
    memcpy(report->volume, layout->brick->volume, sizeof(report->volume));
    trace_report(layout->trace, report);
    expire_queries(layout);
    report->query_count = sw_queries_collect(layout->queries, report->queries);
}

static int
send_page(struct layout *layout, struct session *session, const struct sw_layout_request *request,
          struct sw_layout_reply *reply)
{
    bool of_trace = request->op == SW_LAYOUT_TRACE;
    size_t count;

    if (request->number == 0) {
        free(session->listing);
        session->listing = of_trace ? (char *)trace_copy(layout->trace, request->gfid, &count)
                                    : (char *)store_list(layout->store, request->gfid, &count);
        session->listing_bytes =
            count * (of_trace ? sizeof(struct sw_access) : sizeof(struct sw_replica_state));
    }
    if (!session->listing || request->number > session->listing_bytes)
        return -ENOMEM;
    reply->length = sw_min(session->listing_bytes - request->number, sizeof(reply->page));
    memcpy(reply->page, session->listing + request->number, reply->length);
    return 0;
}

static int
execute(struct layout *layout, struct session *session, const struct sw_layout_request *request,
        size_t length, struct sw_layout_reply *reply)
{
    switch (request->op) {
    case SW_LAYOUT_POLL:
        session->polled = layout;
        layout->free_percent = request->number;
        reply->length = sizeof(reply->report);
        make_report(layout, &reply->report);
        return 0;
    case SW_LAYOUT_ANSWER:
        sw_query_answer(layout->queries, request->number, (const char *)(request + 1),
                        length - sizeof(*request));
        return 0;
    case SW_LAYOUT_TRACE:
    case SW_LAYOUT_LIST:
        return send_page(layout, session, request, reply);
    case SW_LAYOUT_BEGIN:
        return build_begin(&session->build, layout, request->gfid, request->number);
    case SW_LAYOUT_COPY:
        return build_copy(&session->build, request->number);
    case SW_LAYOUT_COMMIT:
        return build_end(&session->build, true);
    case SW_LAYOUT_DROP:
        if (request->number == 0)
            trace_forget(layout->trace, request->gfid);
        return store_drop(layout->store, request->gfid, request->number);
    case SW_LAYOUT_CALIBRATE:
        reply->length = sizeof(reply->device);
        return calibration_time_device(layout, &reply->device);
    default:
        return -EPROTO;
    }
}

static size_t
answer(xlator_t *this, void *session, const void *message, size_t length, void *buffer)
{
    const struct sw_layout_request *request = message;
    struct sw_layout_reply *reply = buffer;

    reply->version = SW_LAYOUT_VERSION;
    reply->length = 0;
    reply->error = length >= sizeof(*request) && request->version == SW_LAYOUT_VERSION
                       ? execute(this->private, session, request, length, reply)
                       : -EPROTO;
    return offsetof(struct sw_layout_reply, page) + reply->length;
}

static void
idle(void *any)
{
    const struct session *session = any;

    if (session->polled)
        expire_queries(session->polled);
}

static void
end(void *any)
{
    struct session *session = any;

    if (session->polled)
        sw_queries_close(session->polled->queries);
    (void)build_end(&session->build, false);
    free(session->listing);
}

const struct sw_protocol commands_protocol = {
    .socket = SW_LAYOUT_SOCKET,
    .session_size = sizeof(struct session),
    .request_size = sizeof(struct sw_layout_request) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_layout_reply),
    .answer = answer,
    .idle = idle,
    .end = end,
};
