#include "client/preload/window.h"

#include "lib/buffer/lease/rdma.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* TCP moves about this much in the time that it takes to connect two helpers. */
#define WORTHWHILE_BYTES (64 * SW_MIB)

/* A fabric that fails can cost SW_RDMA_PATIENCE_NS each time. */
#define FAILURE_NS (600 * SW_SECOND_NS)

static enum {
    AUTO,
    OFF,
    ALWAYS
} mode;

static struct own_fd launcher = {-1};
static _Atomic uint64_t failed_until_ns;

void
window_configure(void)
{
    const char *given = getenv("SPILLWAY_PRELOAD_RDMA");

    if (!given || !*given || strcasecmp(given, "auto") == 0)
        return;
    mode = strcasecmp(given, "always") == 0 ? ALWAYS : OFF;
    if (mode == OFF && strcasecmp(given, "off") != 0)
        (void)fputs("spillway: SPILLWAY_PRELOAD_RDMA must be auto, off or always, so RDMA is off\n",
                    stderr);
}

/* A thread that finds another still launching does without. */
bool
window_prepare(void)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    static _Atomic bool is_launched;

    if (mode != OFF && !atomic_flag_test_and_set(&has_begun) &&
        (mode == ALWAYS || sw_rdma_has_device()))
        is_launched = own_fd_take(&launcher, sw_rdma_launch()) == 0;
    return is_launched;
}

static bool
ask_helper(const struct lease *lease, const void *message, size_t length)
{
    uint64_t deadline_ns = sw_now_ns() + SW_RDMA_PATIENCE_NS;
    int32_t result;

    if (sw_ipc_send(lease->helper.number, SW_IPC_BYTES(message, length), deadline_ns) == 0 &&
        sw_ipc_receive(lease->helper.number, &result, sizeof(result), NULL, deadline_ns) == 0 &&
        result == 0)
        return true;
    failed_until_ns = sw_now_ns() + FAILURE_NS;
    return false;
}

/* The two helpers start side by side. */
static bool
open_window(struct lease *lease)
{
    struct sw_rdma_setup setup = {.any_transport = mode == ALWAYS};
    struct sw_lease_request request = {SW_LEASE_OPEN_WINDOW, .any_transport = mode == ALWAYS};
    struct sw_lease_reply reply;
    struct sw_rdma_window window;

    return own_fd_is_intact(&launcher) &&
           own_fd_take(&lease->helper,
                       sw_rdma_start_helper(launcher.number, setup, &lease->window)) == 0 &&
           lease_ask(lease, request, &reply) && reply.error == 0 &&
           lease_receive(lease, &window, sizeof(window)) &&
           ask_helper(lease, &window, sizeof(window));
}

void
window_consider(struct lease *lease, size_t length)
{
    lease->sent_bytes += length;
    if (!lease->may_open_window || (mode != ALWAYS && lease->sent_bytes < WORTHWHILE_BYTES))
        return;
    lease->may_open_window = false;
    if (sw_now_ns() < failed_until_ns || open_window(lease))
        return;
    own_fd_close(&lease->helper);
    if (lease->window)
        (void)munmap(lease->window, SW_LEASE_WINDOW_BYTES);
    lease->window = NULL;
}

bool
window_copy(struct lease *lease, const struct sw_lease_request *piece, char *bytes)
{
    struct sw_rdma_copy copy = {
        lease->writes, (uint32_t)sw_lease_piece_start(piece->buffer, piece->offset), piece->bytes};

    if (lease->writes)
        memcpy(lease->window + copy.start, bytes, copy.bytes);
    if (!ask_helper(lease, &copy, sizeof(copy)))
        return false;
    if (!lease->writes)
        memcpy(bytes, lease->window + copy.start, copy.bytes);
    return true;
}
