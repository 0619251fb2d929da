#include "lib/recovery/source/uri.h"

#include <curl/curl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

#define HAS_SCHEME "^[a-z][a-z0-9+.-]*://|^file:/"
#define SECRET_PARAMETER                                                                           \
    "(^|[&;])([^=&]*(token|signature|secret|passw|credential|api_?key)[^=&]*|sig|key|authz?)="

char *
sw_uri_local_path(const char *uri)
{
    g_autofree char *host = NULL;
    g_autofree char *path = g_filename_from_uri(uri, &host, NULL);

    return path && (!host || strcmp(host, "localhost") == 0) ? g_canonicalize_filename(path, "/")
                                                             : NULL;
}

static char *
part(CURLU *url, CURLUPart which, unsigned flags)
{
    char *text = NULL;

    curl_url_get(url, which, &text, flags);
    char *copy = g_strdup(text);
    curl_free(text);
    return copy;
}

static CURLU *
parse(const char *uri)
{
    CURLU *url = curl_url();

    if (curl_url_set(url, CURLUPART_URL, uri, CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
        g_clear_pointer(&url, curl_url_cleanup);
    return url;
}

static bool
is_file(const char *uri)
{
    return g_ascii_strncasecmp(uri, "file:", strlen("file:")) == 0;
}

bool
sw_uri_split(const char *uri, struct sw_uri *parts)
{
    if (is_file(uri)) {
        *parts =
            (struct sw_uri){g_strdup("file"), NULL, g_strdup(""), NULL, sw_uri_local_path(uri)};
        return parts->path != NULL;
    }
    g_autoptr(CURLU) url = parse(uri);
    if (!url)
        return false;

    g_autofree char *host = part(url, CURLUPART_HOST, 0);
    g_autofree char *password = part(url, CURLUPART_PASSWORD, 0);
    *parts = (struct sw_uri){part(url, CURLUPART_SCHEME, 0),
                             part(url, CURLUPART_USER, 0),
                             host ? g_ascii_strdown(host, -1) : NULL,
                             part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT),
                             part(url, CURLUPART_PATH, CURLU_URLDECODE),
                             part(url, CURLUPART_QUERY, 0),
                             password != NULL};
    return parts->scheme && parts->host && parts->path;
}

void
sw_uri_clear(struct sw_uri *parts)
{
    g_free(parts->scheme);
    g_free(parts->user);
    g_free(parts->host);
    g_free(parts->port);
    g_free(parts->path);
    g_free(parts->query);
}

static bool
matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

char *
sw_uri_normalize(const char *text, GError **error)
{
    g_auto(sw_uri_t) parts = {0};

    if (*text && !matches(HAS_SCHEME, text)) {
        g_autofree char *absolute = g_canonicalize_filename(text, NULL);
        return g_filename_to_uri(absolute, NULL, error);
    }
    g_autofree char *escaped = g_uri_escape_string(text, "%:/?#[]@!$&'()*+,;=", FALSE);
    if (!sw_uri_split(escaped, &parts)) {
        sw_fail(error, "the source is neither a path nor a valid URI");
    } else if (matches("[^!-~]", parts.host)) { /* libcurl has decoded it */
        sw_fail(error, "the source's host must be written in ASCII");
    } else if (parts.has_password || (parts.query && matches(SECRET_PARAMETER, parts.query))) {
        sw_fail(error, "the source's URI holds a password or token, which must not be stored: put "
                       "it in ~/.netrc, or in a file named by --credentials");
    } else if (is_file(escaped)) {
        return g_filename_to_uri(parts.path, NULL, error);
    } else {
        g_autoptr(CURLU) url = parse(escaped);
        curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
        return part(url, CURLUPART_URL, 0);
    }
    return NULL;
}
