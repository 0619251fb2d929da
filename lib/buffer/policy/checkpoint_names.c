#include "lib/buffer/policy/checkpoint_names.h"

#include "lib/common/hash.h"
#include "lib/common/io.h"

#include <limits.h>
#include <string.h>

#define VERSION_FIELD "{version}"
#define DIGITS "0123456789"
#define SEPARATORS "._-"
#define WORD_MAX 16

/* Words, each between two bars. The first four are looked for just before a number. */
static const char rank_words[] = "|rank|r|proc|process|processor|pe|node|task|thread|worker|shard|"
                                 "part|data|of|level|d|dom|domain|layer|block|";
static const char step_words[] = "|step|timestep|iter|iteration|epoch|cycle|";
static const char checkpoint_words[] = "|checkpoint|ckpt|chk|restart|"; /* steps, in a directory */
static const char format_words[] = "|h|hdf|nc|bp|fp|bf|";
static const char backup_words[] = "|prev|bak|old|";
static const char temporary_words[] = "|tmp|temp|tempstate|partial|incomplete|";
static const char pointer_words[] = "|latest|last|newest|current|rpointer|";

static bool
is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static size_t
letters_at(const char *text)
{
    size_t length = 0;

    while (is_letter(text[length]))
        length++;
    return length;
}

static bool
is_among(const char *words, const char *text, size_t length)
{
    char word[WORD_MAX + 3] = "|";

    if (length == 0 || length > WORD_MAX)
        return false;
    for (size_t i = 0; i < length; i++)
        word[i + 1] = (char)(text[i] | ('a' - 'A'));
    word[length + 1] = '|';
    return strstr(words, word) != NULL;
}

/* Removes the words that mark a name as temporary or as a backup, with a number that follows. */
static void
strip_marks(char *name, struct sw_checkpoint_name *result)
{
    for (char *at = name; *at;) {
        size_t length = letters_at(at);
        bool leads = at == name;
        bool temporary = is_among(temporary_words, at, length);
        bool backup = !leads && is_among(backup_words, at, length);
        char *end = at + sw_max(length, 1);

        /* In front, only as in tmp-checkpoint-5: temp.100 is a temperature. */
        if (leads)
            temporary =
                temporary && length == 3 && *end && strchr(SEPARATORS, *end) && is_letter(end[1]);
        if ((!temporary && !backup) || (!leads && !strchr(SEPARATORS, at[-1]))) {
            at = end;
            continue;
        }
        size_t separator = *end && strchr(SEPARATORS, *end);
        if (leads || strspn(end + separator, DIGITS) > 0)
            end += separator + (leads ? 0 : strspn(end + separator, DIGITS));
        if (!leads && temporary && *end) { /* as in air_temp.nc */
            at = end;
            continue;
        }
        at -= !leads;
        memmove(at, end, strlen(end) + 1);
        result->temporary = result->temporary || temporary;
        result->backup = result->backup || backup;
    }
}

/* Of a date such as 2024-01-02, and the time of day after it; or 0. */
static size_t
date_length(const char *text)
{
    if (strspn(text, DIGITS) != 4 || text[4] != '-' || strspn(text + 5, DIGITS) != 2 ||
        text[7] != '-' || strspn(text + 8, DIGITS) != 2)
        return 0;
    size_t length = 10;
    while (text[length] && strchr("-_:T", text[length]) && strspn(text + length + 1, DIGITS) > 0 &&
           strspn(text + length + 1, DIGITS) != 4) /* four digits are a rank */
        length += 1 + strspn(text + length + 1, DIGITS);
    return length;
}

/* Hashes of the path: without its numbers, and of each kind of number. */
struct shape {
    uint64_t text;
    uint64_t ranks;
    uint64_t steps;
    uint64_t others;
    unsigned other_count;
    bool alternates;
};

static size_t
read_number(const char *name, const char *at, bool is_directory, struct shape *shape)
{
    const char *word_end = at - (at > name && strchr(SEPARATORS, at[-1]));
    const char *word = word_end;
    size_t date = date_length(at);
    size_t length = date ? date : strspn(at, DIGITS);

    while (word > name && is_letter(word[-1]))
        word--;
    size_t word_length = (size_t)(word_end - word);
    if (word_end == at && is_among(format_words, word, word_length)) {
        shape->text = sw_hash(shape->text, at, length);
        return length;
    }
    /* A directory that is one number, as in 0.5 or 1e-05. */
    if (is_directory && at == name && !at[strspn(at, DIGITS ".e+-")])
        length = strlen(at);

    if (date || is_among(step_words, word, word_length) ||
        (is_directory && is_among(checkpoint_words, word, word_length))) {
        shape->steps = sw_hash(shape->steps, at, length);
    } else if (is_among(rank_words, word, word_length)) {
        shape->ranks = sw_hash(shape->ranks, at, length);
    } else {
        shape->others = sw_hash(shape->others, at, length);
        shape->other_count++;
    }
    shape->text = sw_hash(shape->text, "#", 1);
    return length;
}

static void
read_name(const char *name, bool is_directory, struct shape *shape)
{
    for (const char *at = name; *at;) {
        size_t length = sw_max(letters_at(at), 1);

        if (strchr(DIGITS, *at)) {
            length = read_number(name, at, is_directory, shape);
        } else if (at > name && strchr(SEPARATORS, at[-1]) &&
                   is_among("|a|b|", at, letters_at(at)) && (!at[1] || at[1] == '.')) {
            shape->alternates = true;
        } else {
            shape->text = sw_hash(shape->text, at, length);
        }
        at += length;
    }
    shape->text = sw_hash(shape->text, "/", 1);
}

static bool
is_pointer(const char *name)
{
    for (const char *at = name; *at; at += sw_max(letters_at(at), 1)) {
        if (is_among(pointer_words, at, letters_at(at)))
            return true;
    }
    return strcmp(name, "checkpoint") == 0; /* TensorFlow's */
}

/* One name against one part of a pattern. Each wildcard takes as little as it can. */
static bool
match(const char *pattern, const char *name, uint64_t *label)
{
    const char *retry_pattern = NULL;
    const char *retry_name = NULL;
    const char *version_end = NULL; /* in the pattern */
    const char *from = NULL;
    const char *to = NULL;

    while (*name || (*pattern && *pattern != '/')) {
        bool is_version = strncmp(pattern, VERSION_FIELD, strlen(VERSION_FIELD)) == 0;

        if (*pattern == '*' || (is_version && *name)) {
            pattern += is_version ? strlen(VERSION_FIELD) : 1;
            if (is_version) {
                version_end = pattern;
                from = name++;
            }
            retry_pattern = pattern;
            retry_name = name;
        } else if (*name && *pattern == *name) {
            pattern++;
            name++;
        } else if (retry_name && *retry_name) {
            pattern = retry_pattern;
            name = ++retry_name;
        } else {
            return false;
        }
        to = version_end && retry_pattern == version_end ? retry_name : to;
    }
    if (from && to)
        *label = sw_hash(0, from, (size_t)(to - from));
    return true;
}

struct sw_checkpoint_name
sw_checkpoint_name_of(const char *path, const char *pattern)
{
    struct sw_checkpoint_name result = {0};
    struct shape shape = {0};
    const char *unmatched = pattern;
    bool matches = true;

    while (*path) {
        char name[NAME_MAX + 1];
        size_t length = strcspn(path, "/");
        bool is_directory = path[length] == '/';

        (void)sw_format(name, sizeof(name), "%.*s", (int)sw_min(length, NAME_MAX), path);
        path += length + is_directory;
        strip_marks(name, &result);
        read_name(name, is_directory, &shape);
        result.pointer = !is_directory && is_pointer(name);
        if (*unmatched) {
            matches = matches && match(unmatched, name, &result.label);
            unmatched += strcspn(unmatched, "/");
            unmatched += *unmatched == '/';
        }
    }

    if (*pattern) {
        result.series = matches && !*unmatched;
        result.numbered = result.series && !result.backup;
        return result;
    }
    /* If ranks are all that is numbered, each file is a series of its own. */
    bool counts = shape.steps || shape.other_count > 0;
    result.series =
        (counts ? shape.text : sw_hash(shape.text, &shape.ranks, sizeof(shape.ranks))) | 1;
    result.numbered = counts && !result.backup && !shape.alternates;
    if (shape.steps || (shape.ranks && shape.other_count == 1))
        result.label = shape.steps ? shape.steps : shape.others;
    return result;
}

const char *
sw_pattern_problem(const char *pattern)
{
    const char *field = strstr(pattern, VERSION_FIELD);

    if (!field || strstr(field + 1, VERSION_FIELD))
        return "it needs " VERSION_FIELD " exactly once, as in 'restart.*." VERSION_FIELD "'";
    if (pattern[0] == '/' || strstr(pattern, "//") || strncmp(pattern, "./", 2) == 0 ||
        strstr(pattern, "../"))
        return "it must be a plain path below the job's directory";
    return strpbrk(pattern, "?[") ? "its only wildcard is *" : NULL;
}

unsigned
sw_pattern_version_depth(const char *pattern)
{
    unsigned depth = 0;

    for (const char *field = strstr(pattern, VERSION_FIELD); field && pattern < field; pattern++)
        depth += *pattern == '/';
    return depth;
}
