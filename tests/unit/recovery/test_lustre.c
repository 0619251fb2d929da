/* What of the Lustre back end needs no Lustre. */
#include "lib/common/io.h"
#include "lib/recovery/lustre/client_auth.h"
#include "lib/recovery/lustre/fid.h"
#include "lib/recovery/lustre/striping.h"
#include "tests/unit/unit.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static void
an_object_holds_the_bytes_that_round_robin_gives_it(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 20000; round++) {
        struct sw_object object = {below(random, 40), below(random, 200), 1 + below(random, 7),
                                   1 + (uint32_t)below(random, 6)};
        uint64_t start = below(random, 150);
        uint64_t end = start + below(random, 30);
        bool expected = false;

        object.slot = (uint32_t)below(random, object.count);
        for (uint64_t byte = 0, slot = 0, left = object.stripe_bytes; byte < end; byte++) {
            expected |=
                slot == object.slot && byte >= MAX(start, object.start) && byte < object.end;
            if (--left == 0) {
                left = object.stripe_bytes;
                slot = slot + 1 == object.count ? 0 : slot + 1;
            }
        }
        assert_int_equal(sw_object_holds(&object, start, end), expected);
    }
    const struct sw_object last = {0, UINT64_MAX, SW_MIB, 4, 3};
    assert_true(sw_object_holds(&last, UINT64_MAX - 1, UINT64_MAX));
    assert_false(sw_object_holds(&last, 0, 3 * SW_MIB));
}

static void
a_fid_reads_as_lustre_prints_it(void **state)
{
    static const char *const wrong[] = {
        "",
        "0x1:0x2:0x0",
        "[0x1:0x2]",
        "[0x1:0x2:0x0",
        "[1:2:0]",
        "[0x:0x2:0x0]",
        "[0x1:0x100000000:0x0]",
        "[0x1:0x-2:0x0]",
        "[0x10000000000000000:0x2:0x0]",
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct sw_gfid file;
    struct sw_gfid again;

    assert_string_equal(sw_fid_parse("[0x200000401:0x1A:0x0].new", &file), ".new");
    assert_string_equal(sw_gfid_text(file).text, "00000002-0000-0401-0000-001a00000000");
    assert_string_equal(sw_fid_text(file).text, "[0x200000401:0x1a:0x0]");
    for (size_t i = 0; i < SW_COUNT(wrong); i++)
        assert_null(sw_fid_parse(wrong[i], &file));
    for (int round = 0; round < 1000; round++) {
        fill(random, file.bytes, sizeof(file.bytes));
        assert_non_null(sw_fid_parse(sw_fid_text(file).text, &again));
        assert_true(sw_gfid_equal(file, again));
    }
    assert_int_equal(sw_fid_of(AT_FDCWD, ".", &file), -ENOTTY);
}

struct control_directory {
    char *path;
    int fd;
    int listener;
    struct sw_label label;
};

static int
make_control_directory(void **state)
{
    struct control_directory *control_directory = *state = g_new0(struct control_directory, 1);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    char text[SW_LABEL_TEXT_SIZE];

    control_directory->path = g_mkdtemp(g_strdup("control.XXXXXX"));
    control_directory->fd = open(control_directory->path, O_RDONLY | O_DIRECTORY);
    control_directory->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(mkdirat(control_directory->fd, SW_CLIENT_AUTH_PROOFS, S_IRWXU), 0);
    assert_int_equal(bind(control_directory->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(control_directory->listener, (struct sockaddr *)&address, &size),
                     0);
    assert_int_equal(sw_client_auth_read_label(control_directory->fd, &control_directory->label),
                     -ENODATA);
    control_directory->label =
        (struct sw_label){.port = ntohs(address.sin_port), .host = "127.0.0.1"};
    sw_label_format(&control_directory->label, text);
    return fsetxattr(control_directory->fd, SW_CLIENT_AUTH_XATTR, text, strlen(text), 0);
}

/* It fails if a proof has been left behind. */
static int
remove_control_directory(void **state)
{
    g_autofree struct control_directory *control_directory = *state;
    g_autofree char *path = control_directory->path;
    SW_AUTO_FD fd = control_directory->fd;

    sw_close(&control_directory->listener);
    return unlinkat(fd, SW_CLIENT_AUTH_PROOFS, AT_REMOVEDIR) | rmdir(path);
}

static gpointer
answer_once(gpointer context)
{
    const struct control_directory *control_directory = context;
    SW_AUTO_FD fd = accept(control_directory->listener, NULL, NULL);
    struct sw_channel channel;
    json_t *request = NULL;
    uint32_t uid = UINT32_MAX;

    if (sw_channel_accept(&channel, fd, &control_directory->label.key) == 0 &&
        sw_channel_receive(&channel, 60 * SW_SECOND_NS, &request) == 0) {
        (void)sw_client_auth_verify(control_directory->fd, request, &uid);
        sw_json_set_count(request, "uid", uid);
        sw_json_set_count(request, "second",
                          (uint64_t)-sw_client_auth_verify(control_directory->fd, request, &uid));
        (void)sw_channel_send(&channel, request);
    }
    json_decref(request);
    return NULL;
}

static void
a_request_proves_its_maker_once(void **state)
{
    struct control_directory *control_directory = *state;
    json_t *request = json_pack("{ss si}", "op", "status", "uid", 4321);
    json_t *reply = NULL;

    assert_int_equal(sw_client_auth_ask(control_directory->fd, request, &reply), -ESRCH);
    assert_int_equal(listen(control_directory->listener, 1), 0);
    GThread *coordinator = g_thread_new("coordinator", answer_once, control_directory);
    assert_int_equal(sw_client_auth_ask(control_directory->fd, request, &reply), 0);
    g_thread_join(coordinator);
    assert_string_equal(sw_json_text(reply, "op"), "status");
    assert_int_equal(sw_json_count(reply, "uid"), geteuid());
    assert_int_equal(sw_json_count(reply, "second"), EACCES);
    json_decref(request);
    json_decref(reply);
}

#define PROOF "000102030405060708090a0b0c0d0e0f"

static int
redeem(const struct control_directory *control_directory, const char *proof)
{
    json_t *request = json_pack("{ss*}", "proof", proof);
    int rc = sw_client_auth_verify(control_directory->fd, request, &(uint32_t){0});

    json_decref(request);
    return rc;
}

static void
nothing_else_is_a_proof(void **state)
{
    static const mode_t modes[] = {S_IFREG, SW_CLIENT_AUTH_PROOF_MODE | S_IRUSR, S_IFIFO | S_ISVTX};
    const struct control_directory *control_directory = *state;
    const char *path = SW_CLIENT_AUTH_PROOFS "/" PROOF;

    assert_int_equal(redeem(control_directory, NULL), -EACCES);
    assert_int_equal(redeem(control_directory, "../" PROOF), -EACCES);
    assert_int_equal(redeem(control_directory, PROOF), -EACCES);
    for (size_t i = 0; i < SW_COUNT(modes); i++) {
        assert_int_equal(mknodat(control_directory->fd, path, modes[i], 0), 0);
        assert_int_equal(redeem(control_directory, PROOF), -EACCES);
        sw_client_auth_remove_old_proofs(control_directory->fd, sw_unix_ns() + SW_DAY_NS);
    }

    assert_int_equal(mknodat(control_directory->fd, "other", SW_CLIENT_AUTH_PROOF_MODE, 0), 0);
    assert_int_equal(linkat(control_directory->fd, "other", control_directory->fd, path, 0), 0);
    assert_int_equal(redeem(control_directory, PROOF), -EACCES);
    assert_int_equal(unlinkat(control_directory->fd, "other", 0), 0);
    sw_client_auth_remove_old_proofs(control_directory->fd, sw_unix_ns() - SW_DAY_NS);
    assert_int_equal(redeem(control_directory, PROOF), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_holds_the_bytes_that_round_robin_gives_it),
        cmocka_unit_test(a_fid_reads_as_lustre_prints_it),
        cmocka_unit_test_setup_teardown(a_request_proves_its_maker_once, make_control_directory,
                                        remove_control_directory),
        cmocka_unit_test_setup_teardown(nothing_else_is_a_proof, make_control_directory,
                                        remove_control_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
