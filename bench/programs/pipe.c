/*
 * pipe DIRECTORY ADDRESS NETWORK_NAMESPACE WRITERS MEBIBYTES
 *
 * The most that a remote brick could take. Each writer sends 1 MiB at a time by TCP, and waits for
 * its receiver to have written that with direct I/O. The receivers listen at ADDRESS in the other
 * namespace, and sync in the end. Prints MiB/s.
 */
#include "lib/common/io.h"
#include "lib/common/mapping.h"
#include "lib/common/units.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_WRITERS 64

struct stream {
    int sender;
    int receiver;
    int file;
    uint64_t blocks;
    pthread_t threads[2];
};

static int
require(int result, const char *what)
{
    if (result < 0) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
    return result;
}

static void
require_count(ssize_t count, size_t wanted, const char *what)
{
    (void)require(count == (ssize_t)wanted ? 0 : -1, what);
}

static void *
send_blocks(void *argument)
{
    const struct stream *stream = argument;
    char *block = memset(sw_map_huge_page(), 0, SW_MIB);
    char done;

    for (uint64_t i = 0; i < stream->blocks; i++) {
        require_count(send(stream->sender, block, SW_MIB, 0), SW_MIB, "send");
        require_count(recv(stream->sender, &done, 1, 0), 1, "recv");
    }
    return NULL;
}

static void *
receive_blocks(void *argument)
{
    const struct stream *stream = argument;
    char *block = sw_map_huge_page();

    for (uint64_t i = 0; i < stream->blocks; i++) {
        require_count(recv(stream->receiver, block, SW_MIB, MSG_WAITALL), SW_MIB, "recv");
        require_count(write(stream->file, block, SW_MIB), SW_MIB, "write");
        require_count(send(stream->receiver, "", 1, 0), 1, "send");
    }
    (void)require(fsync(stream->file), "fsync");
    return NULL;
}

int
main(int argc, char **argv)
{
    static struct stream streams[MAX_WRITERS];
    struct sockaddr_in address = {AF_INET};
    uint64_t writers;
    uint64_t blocks;

    if (argc != 6 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1 ||
        sw_parse_count(argv[4], &writers) < 0 || writers > MAX_WRITERS ||
        sw_parse_count(argv[5], &blocks) < 0) {
        (void)fputs("usage: pipe DIRECTORY ADDRESS NETWORK_NAMESPACE WRITERS MEBIBYTES\n", stderr);
        return 2;
    }
    for (uint64_t i = 0; i < writers; i++)
        streams[i].sender = require(socket(AF_INET, SOCK_STREAM, 0), "socket");
    (void)require(setns(require(open(argv[3], O_RDONLY), argv[3]), CLONE_NEWNET), "setns");
    int listener = require(socket(AF_INET, SOCK_STREAM, 0), "socket");
    (void)require(bind(listener, (struct sockaddr *)&address, sizeof(address)), "bind");
    (void)require(listen(listener, MAX_WRITERS), "listen");
    (void)getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});

    uint64_t start_ns = sw_now_ns();
    for (struct stream *stream = streams; stream < streams + writers; stream++) {
        (void)setsockopt(stream->sender, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        (void)require(connect(stream->sender, (struct sockaddr *)&address, sizeof(address)),
                      "connect");
        stream->receiver = require(accept(listener, NULL, NULL), "accept");
        stream->file = require(open(argv[1], O_WRONLY | O_TMPFILE | O_DIRECT, 0600), argv[1]);
        stream->blocks = blocks;
        (void)require(-pthread_create(&stream->threads[0], NULL, send_blocks, stream), "thread");
        (void)require(-pthread_create(&stream->threads[1], NULL, receive_blocks, stream), "thread");
    }
    for (uint64_t i = 0; i < 2 * writers; i++)
        pthread_join(streams[i / 2].threads[i % 2], NULL);
    (void)printf("%.0f\n", (double)(writers * blocks) / sw_seconds(sw_now_ns() - start_ns));
    return EXIT_SUCCESS;
}
