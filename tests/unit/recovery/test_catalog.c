#include "daemons/recovery/catalog.h"
#include "tests/unit/unit.h"

#include <sqlite3.h>

static const struct sw_gfid directory = {{0xdd}};
static char *path;

static int
open_catalog(void **state)
{
    SW_AUTO_FD fd = g_file_open_tmp("catalog.XXXXXX", &path, NULL);

    return fd >= 0 && catalog_open(path, NULL) ? 0 : -1;
}

static int
remove_catalog(void **state)
{
    catalog_close();
    int rc = unlink(path);
    g_free(path);
    return rc;
}

static int
run_sql(const char *sql)
{
    sqlite3 *database;

    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    int rc = sqlite3_exec(database, sql, NULL, NULL, NULL);
    sqlite3_close(database);
    return rc;
}

static struct sw_dentry
dentry_of(const char *name)
{
    struct sw_dentry dentry = {0};

    assert_int_equal(sw_dentry_set(&dentry, directory, name), 0);
    return dentry;
}

static struct input *
put(unsigned id, const char *name, const char *sums)
{
    struct input *input = input_new((struct sw_gfid){{id & 0xff, id >> 8}});
    struct sw_dentry dentry = dentry_of(name);

    input->record = g_strdup("record");
    input->owner = UINT32_MAX - 1;
    input->size = SW_INPUT_MAX_BYTES;
    input->version = g_strdup("7.0");
    input->layout = json_pack("{si}", "piece_bytes", 4096);
    input->sums = sums ? g_bytes_new(sums, strlen(sums)) : NULL;
    g_array_append_val(input->dentries, dentry);
    catalog_put(input);
    return input;
}

static void
an_input_outlives_the_daemon(void **state)
{
    g_autoptr(input_t) stored = put(1, "not UTF-8: \xff", "sums");

    catalog_close();
    assert_true(catalog_open(path, NULL));
    g_autoptr(input_t) input = catalog_get(stored->file);
    assert_string_equal(input->record, "record");
    assert_string_equal(input->version, "7.0");
    assert_int_equal(input->owner, UINT32_MAX - 1);
    assert_int_equal(input->size, SW_INPUT_MAX_BYTES);
    assert_true(json_equal(input->layout, stored->layout) &&
                g_bytes_equal(input->sums, stored->sums));
    assert_true(!input->problem && !input->stripe_gfids);
    assert_int_equal(input_find_dentry(input, (struct sw_dentry *)stored->dentries->data), 0);
}

static void
an_empty_file_with_its_checksums_does_not_count_as_unchecked(void **state)
{
    g_autoptr(input_t) empty = put(1, "empty", "");
    g_autoptr(input_t) unchecked = put(2, "unchecked", NULL);
    g_autoptr(GArray) files = catalog_files(true);

    assert_int_equal(catalog_count(), 2);
    assert_int_equal(files->len, 1);
    assert_memory_equal(files->data, &unchecked->file, sizeof(unchecked->file));
}

static void
a_name_belongs_to_the_file_that_took_it_last(void **state)
{
    const struct sw_dentry name = dentry_of("name");
    g_autoptr(input_t) replaced = put(1, "name", NULL);
    g_autoptr(input_t) input = put(2, "name", NULL);
    struct sw_gfid found;

    catalog_remove(replaced->file);
    assert_null(catalog_get(replaced->file));
    assert_true(catalog_find(&name, &found) && sw_gfid_equal(found, input->file));
    input_unref(put(2, "renamed", NULL));
    assert_false(catalog_find(&name, &found));
}

static void
a_long_directory_is_listed_in_pages(void **state)
{
    for (unsigned i = 1; i <= 260; i++) {
        g_autofree char *name = g_strdup_printf("%u", i);
        input_unref(put(i, name, NULL));
    }
    g_autoptr(json_t) first = catalog_list(directory, 0);
    g_autoptr(json_t) rest =
        catalog_list(directory, sw_json_count(json_array_get(first, 255), "position"));
    g_autoptr(json_t) elsewhere = catalog_list(sw_root_gfid, 0);
    struct sw_dentry next;

    assert_int_equal(json_array_size(first), 256);
    assert_int_equal(json_array_size(rest), 4);
    assert_int_equal(json_array_size(elsewhere), 0);
    assert_int_equal(sw_dentry_from_json(json_object_get(json_array_get(rest, 0), "place"), &next),
                     0);
    assert_string_equal(next.name, "257");
}

static void
a_search_that_is_requested_during_another_is_kept(void **state)
{
    uint64_t at_start = catalog_pending_searches();

    assert_int_equal(at_start, 1);
    catalog_request_search();
    catalog_complete_searches(at_start);
    assert_int_equal(catalog_pending_searches(), 1);
}

static void
an_older_catalog_is_upgraded_and_a_newer_one_refused(void **state)
{
    g_autoptr(GError) error = NULL;

    input_unref(put(1, "name", NULL));
    assert_int_equal(run_sql("SELECT * FROM inputs"), SQLITE_BUSY);
    catalog_close();
    assert_int_equal(run_sql("DROP TABLE searches; PRAGMA user_version = 1"), SQLITE_OK);
    assert_true(catalog_open(path, NULL));
    assert_true(catalog_count() == 1 && catalog_pending_searches() == 1);

    catalog_close();
    assert_int_equal(run_sql("PRAGMA user_version = 3"), SQLITE_OK);
    assert_false(catalog_open(path, &error));
    assert_true(g_str_has_suffix(error->message, "is of a newer Spillway"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_catalog, remove_catalog)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_input_outlives_the_daemon),
        TEST(an_empty_file_with_its_checksums_does_not_count_as_unchecked),
        TEST(a_name_belongs_to_the_file_that_took_it_last),
        TEST(a_long_directory_is_listed_in_pages),
        TEST(a_search_that_is_requested_during_another_is_kept),
        TEST(an_older_catalog_is_upgraded_and_a_newer_one_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
