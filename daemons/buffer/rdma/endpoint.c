#include "daemons/buffer/rdma/endpoint.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* UCX does not signal every event, such as room in a queue, so a wait for a request is short. */
#define REQUEST_POLL_MS 1

static int
check(ucs_status_t status)
{
    return status == UCS_OK ? 0 : -EIO;
}

/* UCX's queues are sized for the messages of thousands of peers, and would take 60 MiB. */
static int
configure(bool any_transport)
{
    static const char *const defaults[][2] = {
        {"UCX_IB_ALLOC", "mmap,heap"},  {"UCX_IB_RX_QUEUE_LEN", "128"},
        {"UCX_IB_RX_BUFS_GROW", "160"}, {"UCX_IB_TX_QUEUE_LEN", "128"},
        {"UCX_IB_TX_BUFS_GROW", "32"},  {"UCX_UD_RX_QUEUE_LEN_INIT", "64"},
    };
    /* UCX's own TCP is slower than the lease's socket. */
    int rc = any_transport ? 0 : sw_check(setenv("UCX_TLS", "rc", true));

    for (size_t i = 0; rc == 0 && i < SW_COUNT(defaults); i++)
        rc = sw_check(setenv(defaults[i][0], defaults[i][1], false));
    return rc;
}

int
endpoint_start(struct endpoint *endpoint, bool any_transport)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                             .features = UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP};
    ucp_mem_map_params_t window = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = endpoint->memory,
                                   .length = SW_LEASE_WINDOW_BYTES};

    int rc = configure(any_transport);
    rc = rc < 0 ? rc : check(ucp_init(&features, NULL, &endpoint->context));
    rc = rc < 0 ? rc
                : check(ucp_worker_create(endpoint->context, &(ucp_worker_params_t){0},
                                          &endpoint->worker));
    rc = rc < 0 ? rc : check(ucp_worker_get_efd(endpoint->worker, &endpoint->events_fd));
    return rc < 0 ? rc : check(ucp_mem_map(endpoint->context, &window, &endpoint->registration));
}

int
endpoint_describe(struct endpoint *endpoint, struct sw_rdma_window *window)
{
    void *key;
    ucp_address_t *worker;
    size_t key_bytes;
    size_t worker_bytes;

    if (ucp_rkey_pack(endpoint->context, endpoint->registration, &key, &key_bytes) != UCS_OK ||
        ucp_worker_get_address(endpoint->worker, &worker, &worker_bytes) != UCS_OK)
        return -EIO;
    if (key_bytes > sizeof(window->key) || worker_bytes > sizeof(window->worker))
        return -EMSGSIZE;
    *window = (struct sw_rdma_window){(uintptr_t)endpoint->memory};
    memcpy(window->key, key, key_bytes);
    memcpy(window->worker, worker, worker_bytes);
    ucp_rkey_buffer_release(key);
    ucp_worker_release_address(endpoint->worker, worker);
    return 0;
}

/* Does what UCX has to do, or else waits for that. Returns whether the socket can be read. */
static bool
make_progress(struct endpoint *endpoint, int timeout_ms)
{
    struct pollfd events[] = {{endpoint->socket, POLLIN}, {endpoint->events_fd, POLLIN}};
    bool is_idle = ucp_worker_progress(endpoint->worker) == 0 &&
                   ucp_worker_arm(endpoint->worker) != UCS_ERR_BUSY;

    return poll(events, SW_COUNT(events), is_idle ? timeout_ms : 0) > 0 && events[0].revents != 0;
}

int
endpoint_await_message(struct endpoint *endpoint)
{
    while (!endpoint->has_failed && !make_progress(endpoint, -1))
        continue;
    return endpoint->has_failed ? -ENOTCONN : 0;
}

/* The holder says nothing while it waits for us, so it has given up if the socket can be read. */
static int
await_request(struct endpoint *endpoint, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return check(UCS_PTR_STATUS(request));

    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        if (make_progress(endpoint, REQUEST_POLL_MS) || endpoint->has_failed)
            return -ENOTCONN;
    }
    ucp_request_free(request);
    return check(status);
}

static int
flush(struct endpoint *endpoint)
{
    return await_request(endpoint, ucp_ep_flush_nbx(endpoint->brick, &(ucp_request_param_t){0}));
}

static void
on_failure(void *endpoint, ucp_ep_h brick, ucs_status_t status)
{
    ((struct endpoint *)endpoint)->has_failed = true;
}

int
endpoint_connect(struct endpoint *endpoint, const struct sw_rdma_window *window)
{
    ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                  .address = (const ucp_address_t *)window->worker,
                                  .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                  .err_handler = {on_failure, endpoint}};
    int rc = check(ucp_ep_create(endpoint->worker, &parameters, &endpoint->brick));

    endpoint->address = window->address;
    rc = rc < 0 ? rc : check(ucp_ep_rkey_unpack(endpoint->brick, window->key, &endpoint->key));
    return rc < 0 ? rc : flush(endpoint);
}

int
endpoint_copy(struct endpoint *endpoint, struct sw_rdma_copy copy)
{
    if ((uint64_t)copy.start + copy.bytes > SW_LEASE_WINDOW_BYTES)
        return -EINVAL;

    char *bytes = endpoint->memory + copy.start;
    uint64_t address = endpoint->address + copy.start;
    ucp_request_param_t plain = {0};
    if (!copy.writes)
        return await_request(endpoint, ucp_get_nbx(endpoint->brick, bytes, copy.bytes, address,
                                                   endpoint->key, &plain));

    int rc = await_request(
        endpoint, ucp_put_nbx(endpoint->brick, bytes, copy.bytes, address, endpoint->key, &plain));
    return rc < 0 ? rc : flush(endpoint);
}
