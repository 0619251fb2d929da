/*
 * spillway-upcall. A patched Lustre client runs it for a call that has met lost data, and repeats
 * the call once it has exited with 0. It links little, since a reader waits while it starts.
 */
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/process.h"
#include "lib/recovery/lustre/client_auth.h"
#include "lib/recovery/lustre/fid.h"

#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#define RETRY_US 200000
#define USAGE                                                                                      \
    "Usage: spillway-upcall FSNAME FID OST out|unpatched OFFSET LENGTH PID SECONDS\n\n"            \
    "Lustre runs this, once it is named in llite.*.recovery_upcall.\n"

static json_t *
make_request(char **words, uint64_t *seconds)
{
    uint64_t ost;
    uint64_t offset;
    uint64_t length;
    uint64_t pid;
    struct sw_gfid file;
    char host[HOST_NAME_MAX + 1] = "";
    const char *rest = sw_fid_parse(words[0], &file);

    if (!rest || *rest || sw_parse_count(words[1], &ost) < 0 ||
        (strcmp(words[2], "out") != 0 && strcmp(words[2], "unpatched") != 0) ||
        sw_parse_count(words[3], &offset) < 0 || sw_parse_count(words[4], &length) < 0 ||
        sw_parse_count(words[5], &pid) < 0 || sw_parse_count(words[6], seconds) < 0 ||
        *seconds > UINT32_MAX || gethostname(host, sizeof(host) - 1) < 0)
        return NULL;
    return json_pack("{ss ss sI sb sI sI s{ss sI}}", "op", "lost", "file", sw_gfid_text(file).text,
                     "ost", (json_int_t)ost, "out", strcmp(words[2], "out") == 0, "offset",
                     (json_int_t)offset, "length", (json_int_t)length, "reader", "host", host,
                     "pid", (json_int_t)pid);
}

/* Repeats the request until the bytes can be read. *reply is the last reply, if there was one. */
static int
await(int control_fd, json_t *request, uint64_t limit_ns, json_t **reply)
{
    uint64_t began_ns = sw_now_ns();
    uint64_t answered_ns = began_ns;
    struct sw_label label;
    int rc = sw_client_auth_read_label(control_fd, &label);

    while (rc == 0) {
        json_decref(*reply);
        *reply = NULL;
        sw_json_set_count(request, "waited_ns", sw_now_ns() - began_ns);
        rc = sw_client_auth_ask(control_fd, request, reply);
        if (rc == 0 && !json_object_get(*reply, "again"))
            return json_object_get(*reply, "error") ? -EIO : 0;
        if (rc == 0) {
            answered_ns = sw_now_ns();
        } else if (rc == -ESRCH && sw_now_ns() - answered_ns < label.patience_ns) {
            (void)usleep(RETRY_US);
            rc = 0;
        }
        rc = rc == 0 && sw_now_ns() - began_ns > limit_ns ? -ETIMEDOUT : rc;
    }
    return rc;
}

int
main(int argc, char **argv)
{
    uint64_t seconds = 0;
    json_t *request = argc == 9 ? make_request(argv + 2, &seconds) : NULL;
    json_t *reply = NULL;

    if (!request) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;

        (void)fputs(USAGE, asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : SW_EXIT_USAGE;
    }
    SW_AUTO_FD control_fd = sw_client_auth_open(NULL, argv[1]);
    int rc =
        control_fd < 0 ? control_fd : await(control_fd, request, seconds * SW_SECOND_NS, &reply);

    openlog("spillway-upcall", LOG_PERROR, LOG_DAEMON);
    if (rc < 0)
        syslog(LOG_WARNING, "%s %s is not recovered: %s", argv[1], argv[2],
               json_object_get(reply, "message") ? sw_json_text(reply, "message")
               : rc == -ENODATA ? "spillway-recoverd has never run on this file system"
               : rc == -ESRCH   ? "spillway-recoverd does not answer"
                                : strerror(-rc));
    json_decref(request);
    json_decref(reply);
    return rc < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
