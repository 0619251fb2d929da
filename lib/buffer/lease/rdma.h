/*
 * spillway-rdma, which runs UCX outside the brick and the program: see docs/design/preload.md.
 *
 * Each of the two starts one launcher, which forks a helper for each socket that it is sent. A
 * helper first receives an sw_rdma_setup, with a file of SW_LEASE_WINDOW_BYTES. Then:
 *
 *   at the brick   it sends an sw_rdma_window, and from then on only serves the network
 *   at the holder  it receives that window, and answers it and each sw_rdma_copy after it with an
 *                  int32_t: zero, or a negative errno
 *
 * Launchers and helpers end when their socket is closed.
 */
#ifndef SW_BUFFER_LEASE_RDMA_H
#define SW_BUFFER_LEASE_RDMA_H

#include "lib/buffer/lease/protocol.h"

/* How long a helper may take to start, or to make a copy. */
#define SW_RDMA_PATIENCE_NS (20 * SW_SECOND_NS)

struct sw_rdma_setup {
    uint8_t version;
    uint8_t is_brick;
    uint8_t any_transport;
};

/* Both blobs are UCX's. */
struct sw_rdma_window {
    uint64_t address;
    uint8_t key[512];
    uint8_t worker[7672];
};

/* Between the same places in the two ends' memory. */
struct sw_rdma_copy {
    uint32_t writes;
    uint32_t start;
    uint32_t bytes;
};

bool sw_rdma_has_device(void);

/*
 * Returns the socket of a new launcher, which is not the caller's child. Like any fork, this closes
 * a copy of each of the caller's descriptors. No function here uses the heap.
 */
int sw_rdma_launch(void);

/* Returns the socket of a new helper, and maps its memory, which a fork does not inherit. */
int sw_rdma_start_helper(int launcher, struct sw_rdma_setup setup, char **memory);

#endif
