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
an_object_holds_what_dealing_the_bytes_out_gives_it(void **state)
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

struct office {
    char *path;
    int fd;
    int listener;
    struct sw_label stamp;
};

static int
make_office(void **state)
{
    struct office *office = *state = g_new0(struct office, 1);
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    char text[SW_STAMP_TEXT_SIZE];

    office->path = g_mkdtemp(g_strdup("office.XXXXXX"));
    office->fd = open(office->path, O_RDONLY | O_DIRECTORY);
    office->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(mkdirat(office->fd, SW_CLIENT_AUTH_PROOFS, S_IRWXU), 0);
    assert_int_equal(bind(office->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(office->listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(sw_client_auth_stamp(office->fd, &office->stamp), -ENODATA);
    office->stamp = (struct sw_label){.port = ntohs(address.sin_port), .host = "127.0.0.1"};
    sw_label_format(&office->stamp, text);
    return fsetxattr(office->fd, SW_CLIENT_AUTH_XATTR, text, strlen(text), 0);
}

/* It fails if a proof has been left behind. */
static int
remove_office(void **state)
{
    g_autofree struct office *office = *state;
    g_autofree char *path = office->path;
    SW_AUTO_FD fd = office->fd;

    sw_close(&office->listener);
    return unlinkat(fd, SW_CLIENT_AUTH_PROOFS, AT_REMOVEDIR) | rmdir(path);
}

static gpointer
answer_once(gpointer context)
{
    const struct office *office = context;
    SW_AUTO_FD fd = accept(office->listener, NULL, NULL);
    struct sw_channel channel;
    json_t *request = NULL;
    uint32_t uid = UINT32_MAX;

    if (sw_channel_accept(&channel, fd, &office->stamp.key) == 0 &&
        sw_channel_receive(&channel, 60 * SW_SECOND_NS, &request) == 0) {
        (void)sw_client_auth_redeem(office->fd, request, &uid);
        sw_json_set_count(request, "uid", uid);
        sw_json_set_count(request, "second",
                          (uint64_t)-sw_client_auth_redeem(office->fd, request, &uid));
        (void)sw_channel_send(&channel, request);
    }
    json_decref(request);
    return NULL;
}

static void
a_request_proves_its_maker_once(void **state)
{
    struct office *office = *state;
    json_t *request = json_pack("{ss si}", "op", "status", "uid", 4321);
    json_t *reply = NULL;

    assert_int_equal(sw_client_auth_ask(office->fd, request, &reply), -ESRCH);
    assert_int_equal(listen(office->listener, 1), 0);
    GThread *coordinator = g_thread_new("coordinator", answer_once, office);
    assert_int_equal(sw_client_auth_ask(office->fd, request, &reply), 0);
    g_thread_join(coordinator);
    assert_string_equal(sw_json_text(reply, "op"), "status");
    assert_int_equal(sw_json_count(reply, "uid"), geteuid());
    assert_int_equal(sw_json_count(reply, "second"), EACCES);
    json_decref(request);
    json_decref(reply);
}

#define PROOF "000102030405060708090a0b0c0d0e0f"

static int
redeem(const struct office *office, const char *proof)
{
    json_t *request = json_pack("{ss*}", "proof", proof);
    int rc = sw_client_auth_redeem(office->fd, request, &(uint32_t){0});

    json_decref(request);
    return rc;
}

static void
nothing_else_is_a_proof(void **state)
{
    static const mode_t modes[] = {S_IFREG, SW_CLIENT_AUTH_PROOF_MODE | S_IRUSR, S_IFIFO | S_ISVTX};
    const struct office *office = *state;
    const char *path = SW_CLIENT_AUTH_PROOFS "/" PROOF;

    assert_int_equal(redeem(office, NULL), -EACCES);
    assert_int_equal(redeem(office, "../" PROOF), -EACCES);
    assert_int_equal(redeem(office, PROOF), -EACCES);
    for (size_t i = 0; i < SW_COUNT(modes); i++) {
        assert_int_equal(mknodat(office->fd, path, modes[i], 0), 0);
        assert_int_equal(redeem(office, PROOF), -EACCES);
        sw_client_auth_tidy(office->fd, sw_unix_ns() + SW_DAY_NS);
    }

    assert_int_equal(mknodat(office->fd, "other", SW_CLIENT_AUTH_PROOF_MODE, 0), 0);
    assert_int_equal(linkat(office->fd, "other", office->fd, path, 0), 0);
    assert_int_equal(redeem(office, PROOF), -EACCES);
    assert_int_equal(unlinkat(office->fd, "other", 0), 0);
    sw_client_auth_tidy(office->fd, sw_unix_ns() - SW_DAY_NS);
    assert_int_equal(redeem(office, PROOF), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_holds_what_dealing_the_bytes_out_gives_it),
        cmocka_unit_test(a_fid_reads_as_lustre_prints_it),
        cmocka_unit_test_setup_teardown(a_request_proves_its_maker_once, make_office,
                                        remove_office),
        cmocka_unit_test_setup_teardown(nothing_else_is_a_proof, make_office, remove_office),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
