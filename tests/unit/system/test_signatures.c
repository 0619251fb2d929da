#include "daemons/spillwayd/buffer/jobs/heartbeat.h"
#include "daemons/spillwayd/challenges.h"
#include "lib/program/signature.h"
#include "tests/unit/unit.h"

#include <string.h>

#define SERVER "0a1b2c3d-0000-4000-8000-00000000000f"
#define DIGITS "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

static void
a_secret_is_read_only_if_it_is_whole_and_of_this_version(void **state)
{
    struct sw_secret secret;

    assert_true(sw_secret_parse("1 " SERVER " " DIGITS, &secret));
    assert_int_equal(secret.bytes[31], 31);
    assert_false(sw_secret_parse("2 " SERVER " " DIGITS, &secret));
    assert_false(sw_secret_parse("1 " SERVER " " DIGITS "00", &secret));
    assert_false(sw_secret_parse("1 " SERVER " 00", &secret));
    assert_false(sw_secret_parse("", &secret));
}

static void
any_change_invalidates_a_signature(void **state)
{
    struct sw_secret secret;

    assert_true(sw_secret_parse("1 " SERVER " " DIGITS, &secret));
    g_autofree char *value = sw_sign(&secret, "key", "a text");
    assert_string_equal(sw_verify(&secret, "key", value), "a text");
    for (size_t i = 0; value[i]; i++) {
        g_autofree char *cut = g_strndup(value, i);

        assert_null(sw_verify(&secret, "key", cut));
        value[i] ^= 1;
        assert_null(sw_verify(&secret, "key", value));
        value[i] ^= 1;
    }
    assert_null(sw_verify(&secret, "key2", value));
    assert_null(sw_verify(&secret, "key", NULL));
    secret.bytes[31] ^= 1;
    assert_null(sw_verify(&secret, "key", value));
}

static void
a_challenge_expires_before_a_request_is_forgotten(void **state)
{
    g_autoptr(challenges_t) challenges = challenges_create();
    g_autofree char *first = g_strdup(challenges_issue(challenges, 0));

    assert_true(challenges_note_request(challenges, "id", 0));
    assert_string_not_equal(challenges_issue(challenges, CHALLENGE_LIFE_NS - 1), first);
    assert_true(challenges_is_recent(challenges, first, CHALLENGE_LIFE_NS - 1));
    assert_false(challenges_is_recent(challenges, first, CHALLENGE_LIFE_NS));
    assert_false(challenges_is_recent(challenges, SERVER, 0));
    (void)challenges_issue(challenges, 2 * CHALLENGE_LIFE_NS);
    assert_false(challenges_note_request(challenges, "id", 2 * CHALLENGE_LIFE_NS));
}

static void
a_heartbeat_of_another_version_is_refused(void **state)
{
    struct heartbeat beat;

    assert_true(heartbeat_parse("2 20 10 0 1 7 " DIGITS, &beat));
    assert_int_equal(beat.known_ns, 10);
    assert_true(beat.all_jobs && !beat.wants_resend);
    assert_false(heartbeat_parse("3 20 10 0 1 7 " DIGITS, &beat));
    assert_false(heartbeat_parse("1700000000 1700000000 00000000000000ff", &beat));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_read_only_if_it_is_whole_and_of_this_version),
        cmocka_unit_test(any_change_invalidates_a_signature),
        cmocka_unit_test(a_challenge_expires_before_a_request_is_forgotten),
        cmocka_unit_test(a_heartbeat_of_another_version_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
