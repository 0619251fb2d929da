/* The arranger's requests, each on the thread of its connection. */
#include "xlators/common/queries.h"
#include "xlators/layout/builder.h"
#include "xlators/layout/store.h"
#include "xlators/layout/trace.h"

#define QUESTION_NS (60 * SW_SECOND_NS)

struct session {
    struct layout *polled;
    struct draft draft;
    char *listing; /* that is being sent, page by page */
    size_t listing_bytes;
};

static void
expire_questions(const struct layout *layout)
{
    sw_queries_expire(layout->queries, sw_sub_sat(sw_now_ns(), QUESTION_NS));
}

static void
report(struct layout *layout, struct sw_layout_news *news)
{
    *news = (struct sw_layout_news){.brick_id = layout->brick_id,
                                    .epoch = layout->epoch,
                                    .automatic = layout->automatic,
                                    .unused_ns = layout->unused_ns,
                                    .served_bytes = layout->served_bytes};
    memcpy(news->volume, layout->volume, sizeof(news->volume));
    store_report(layout, news);
    trace_report(layout->trace, news);
    expire_questions(layout);
    news->query_count = sw_queries_collect(layout->queries, news->queries);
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
                                    : (char *)store_list(layout, request->gfid, &count);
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
obey(struct layout *layout, struct session *session, const struct sw_layout_request *request,
     size_t length, struct sw_layout_reply *reply)
{
    switch (request->op) {
    case SW_LAYOUT_POLL:
        session->polled = layout;
        layout->free_percent = request->number;
        reply->length = sizeof(reply->news);
        report(layout, &reply->news);
        return 0;
    case SW_LAYOUT_ANSWER:
        sw_query_answer(layout->queries, request->number, (const char *)(request + 1),
                        length - sizeof(*request));
        return 0;
    case SW_LAYOUT_TRACE:
    case SW_LAYOUT_LIST:
        return send_page(layout, session, request, reply);
    case SW_LAYOUT_BEGIN:
        return draft_begin(&session->draft, layout, request->gfid, request->number);
    case SW_LAYOUT_COPY:
        return draft_copy(&session->draft, request->number);
    case SW_LAYOUT_COMMIT:
        return draft_end(&session->draft, true);
    case SW_LAYOUT_DROP:
        if (request->number == 0)
            trace_forget(layout->trace, request->gfid);
        return store_drop(layout, request->gfid, request->number);
    case SW_LAYOUT_PROBE:
        reply->length = sizeof(reply->device);
        return layout_probe(layout, &reply->device);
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
                       ? obey(this->private, session, request, length, reply)
                       : -EPROTO;
    return offsetof(struct sw_layout_reply, page) + reply->length;
}

static void
idle(void *any)
{
    const struct session *session = any;

    if (session->polled)
        expire_questions(session->polled);
}

static void
end(void *any)
{
    struct session *session = any;

    if (session->polled)
        sw_queries_close(session->polled->queries);
    (void)draft_end(&session->draft, false);
    free(session->listing);
}

const struct sw_protocol layout_protocol = {
    .socket = SW_LAYOUT_SOCKET,
    .session_size = sizeof(struct session),
    .request_size = sizeof(struct sw_layout_request) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_layout_reply),
    .answer = answer,
    .idle = idle,
    .end = end,
};
