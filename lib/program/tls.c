#include "lib/program/tls.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* Bytes that have been read from one side, and are yet to be written to the other. */
struct buffer {
    char bytes[SSL3_RT_MAX_PLAIN_LENGTH];
    int start;
    int end;
};

typedef struct relay {
    SSL *session;
    int server_fd;
    int local_fd;
    struct buffer commands;
    struct buffer replies;
} relay_t;

/* A relay may still be running when the program exits, so OpenSSL must not free itself then. */
__attribute__((constructor)) static void
keep_openssl_at_exit(void)
{
    (void)OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

static void
relay_free(struct relay *relay)
{
    SSL_free(relay->session);
    sw_close(&relay->server_fd);
    sw_close(&relay->local_fd);
    g_free(relay);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(relay_t, relay_free)

static bool
fail_with_cause(const char *what, GError **error)
{
    unsigned long code = ERR_peek_error();
    const char *cause = ERR_GET_LIB(code) == ERR_LIB_SYS ? g_strerror(ERR_GET_REASON(code))
                                                         : ERR_reason_error_string(code);

    sw_fail(error, "%s: %s", what, cause ? cause : "no answer. Is that Redis's tls-port?");
    ERR_clear_error();
    return false;
}

static bool
load_files(SSL_CTX *context, const struct sw_config *config, GError **error)
{
    const char *authorities = config->redis_tls_ca_file;
    const char *certificate = config->redis_tls_cert_file;
    const char *key = *config->redis_tls_key_file ? config->redis_tls_key_file : certificate;

    /* an empty passphrase, or OpenSSL would prompt */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (!(*authorities ? SSL_CTX_load_verify_locations(context, authorities, NULL)
                       : SSL_CTX_set_default_verify_paths(context)))
        return fail_with_cause("cannot use redis-tls-ca-file", error);
    if (!*certificate)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        return fail_with_cause("cannot use redis-tls-cert-file", error);
    return (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) == 1 &&
            SSL_CTX_check_private_key(context) == 1) ||
           fail_with_cause("cannot use redis-tls-key-file", error);
}

static bool
expect_name(SSL *session, const char *name)
{
    if (g_hostname_is_ip_address(name))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name);
    return SSL_set1_host(session, name) && SSL_set_tlsext_host_name(session, name);
}

/* The files are read for each connection, so a renewed certificate needs no reload. */
static bool
handshake(struct relay *relay, const struct sw_config *config, const char *name, GError **error)
{
    ERR_clear_error();
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return fail_with_cause("cannot start OpenSSL", error);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (!load_files(context, config, error))
        return false;

    relay->session = SSL_new(context);
    if (!relay->session || !SSL_set_fd(relay->session, relay->server_fd) ||
        !expect_name(relay->session, name))
        return fail_with_cause("cannot start OpenSSL", error);
    if (SSL_connect(relay->session) == 1)
        return true;

    long verify_result = SSL_get_verify_result(relay->session);
    if (verify_result == X509_V_OK)
        return fail_with_cause("the handshake failed", error);
    ERR_clear_error();
    return sw_fail(error,
                   "its certificate is not valid for %s: %s. Check redis-tls-ca-file and "
                   "redis-tls-server-name",
                   name, X509_verify_cert_error_string(verify_result));
}

/*
 * Two connected sockets; returns the caller's, or a negative errno. They are TCP on loopback, since
 * hiredis's calls that set TCP options fail on any other kind.
 */
static int
connect_pair(int *relay_fd)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in expected = {0};
    struct sockaddr_in found = {0};
    socklen_t size = sizeof(address);
    SW_AUTO_FD listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    SW_AUTO_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (listener < 0 || fd < 0 || bind(listener, (struct sockaddr *)&address, size) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0 ||
        connect(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&expected, &size) < 0)
        return sw_check(-1);
    /* Another process may have connected first. */
    while (found.sin_port != expected.sin_port ||
           found.sin_addr.s_addr != expected.sin_addr.s_addr) {
        sw_close(relay_fd);
        *relay_fd =
            accept4(listener, (struct sockaddr *)&found, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (*relay_fd < 0)
            return sw_check(-1);
    }
    /* Closing then resets the connection, which ends the relay even if it is waiting to write. */
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                     sizeof(struct linger));
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    (void)setsockopt(*relay_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return sw_steal(&fd);
}

/*
 * The next two fill the buffer if they read, and otherwise write from it. They return the number of
 * bytes; 0 after adding to `wait` what they need; or -1 at the end of the connection.
 */

static int
use_local(struct pollfd *wait, struct buffer *buffer, bool reads)
{
    ssize_t count = reads ? recv(wait->fd, buffer->bytes, sizeof(buffer->bytes), 0)
                          : send(wait->fd, buffer->bytes + buffer->start,
                                 (size_t)(buffer->end - buffer->start), MSG_NOSIGNAL);

    if (count >= 0 || errno != EAGAIN)
        return count > 0 ? (int)count : -1;
    wait->events |= reads ? POLLIN : POLLOUT;
    return 0;
}

static int
use_server(SSL *session, struct pollfd *wait, struct buffer *buffer, bool reads)
{
    int count =
        reads ? SSL_read(session, buffer->bytes, sizeof(buffer->bytes))
              : SSL_write(session, buffer->bytes + buffer->start, buffer->end - buffer->start);
    if (count > 0)
        return count;

    int need = SSL_get_error(session, count);
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return -1;
    wait->events |= need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return 0;
}

static bool
is_empty(const struct buffer *buffer)
{
    return buffer->start == buffer->end;
}

static void
advance(struct buffer *buffer, int count)
{
    if (is_empty(buffer)) {
        buffer->start = 0;
        buffer->end = count;
    } else {
        buffer->start += count;
    }
}

/* Neither direction waits for the other: a long pipeline is answered while it is being sent. */
static gpointer
run_relay(gpointer taken)
{
    g_autoptr(relay_t) relay = taken;
    struct buffer *commands = &relay->commands;
    struct buffer *replies = &relay->replies;

    for (;;) {
        struct pollfd waits[] = {{relay->local_fd}, {relay->server_fd}};
        int up = is_empty(commands) ? use_local(&waits[0], commands, true)
                                    : use_server(relay->session, &waits[1], commands, false);
        if (up < 0)
            return NULL;
        int down = is_empty(replies) ? use_server(relay->session, &waits[1], replies, true)
                                     : use_local(&waits[0], replies, false);
        if (down < 0)
            return NULL;

        advance(commands, up);
        advance(replies, down);
        if (up == 0 && down == 0 &&
            (TEMP_FAILURE_RETRY(poll(waits, SW_COUNT(waits), -1)) < 0 ||
             (waits[0].revents | waits[1].revents) & (POLLERR | POLLHUP)))
            return NULL;
    }
}

int
sw_tls_wrap(int server_fd, const struct sw_config *config, const char *host, GError **error)
{
    g_autoptr(relay_t) relay = g_new0(struct relay, 1);

    relay->server_fd = server_fd;
    relay->local_fd = -1;
    if (!handshake(relay, config,
                   *config->redis_tls_server_name ? config->redis_tls_server_name : host, error))
        return -1;

    SW_AUTO_FD fd = connect_pair(&relay->local_fd);
    int rc = fd < 0 ? fd : sw_check(fcntl(server_fd, F_SETFL, O_NONBLOCK));
    if (rc < 0) {
        sw_fail(error, "cannot connect on loopback: %s", g_strerror(-rc));
        return -1;
    }
    GThread *thread = g_thread_try_new("tls", run_relay, relay, error);
    if (!thread)
        return -1;
    relay = NULL;
    g_thread_unref(thread);
    return sw_steal(&fd);
}
