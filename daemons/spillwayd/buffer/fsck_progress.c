#include "daemons/spillwayd/buffer/fsck_progress.h"

#include "lib/common/hex.h"
#include "lib/program/foreach.h"
#include "lib/program/rpc.h"

#define FORMAT_VERSION 1

static char *
path_of(const char *brick)
{
    return g_build_filename(brick, SW_BRICK_STATE, "fsck", NULL);
}

void
fsck_progress_load(struct fsck_progress *progress, const char *brick)
{
    g_autofree char *path = path_of(brick);
    g_autoptr(json_t) saved = json_load_file(path, 0, NULL);

    if (sw_json_count(saved, "version") != FORMAT_VERSION ||
        (progress->deep && !json_is_true(json_object_get(saved, "deep"))))
        return;
    progress->files = sw_json_count(saved, "files");
    SW_FOREACH_JSON (part, json_object_get(saved, "parts"))
        progress->is_done[(uint64_t)json_integer_value(part) % FSCK_PARTS] = true;
    SW_FOREACH_JSON (item, json_object_get(saved, "suspects")) {
        struct fsck_suspect suspect = {0};

        suspect.is_copy = sw_id_parse(sw_json_text(item, "copy"), &suspect.copy_id) != NULL;
        if (sw_gfid_parse(sw_json_text(item, "gfid"), &suspect.gfid))
            g_array_append_val(progress->suspects, suspect);
    }
}

void
fsck_progress_save(const struct fsck_progress *progress, const char *brick)
{
    json_t *parts = json_array();
    json_t *suspects = json_array();
    g_autoptr(json_t) saved =
        json_pack("{si sb sI so so}", "version", FORMAT_VERSION, "deep", progress->deep, "files",
                  (json_int_t)progress->files, "parts", parts, "suspects", suspects);

    for (int part = 0; part < FSCK_PARTS; part++) {
        if (progress->is_done[part])
            json_array_append_new(parts, json_integer(part));
    }
    SW_FOREACH_ELEMENT (const struct fsck_suspect, suspect, progress->suspects) {
        struct sw_id_text copy = sw_id_text(suspect->copy_id);

        json_array_append_new(suspects,
                              json_pack("{ss ss*}", "gfid", sw_gfid_text(suspect->gfid).text,
                                        "copy", suspect->is_copy ? copy.text : NULL));
    }
    g_autofree char *path = path_of(brick);
    g_autofree char *text = json_dumps(saved, JSON_COMPACT);
    (void)g_file_set_contents(path, text, -1, NULL);
}

void
fsck_progress_remove(const char *brick)
{
    g_autofree char *path = path_of(brick);

    (void)unlink(path);
}
