#include "client/preload/aio.h"

#include "client/preload/bypass.h"
#include "lib/common/io.h"

#include <aio.h>
#include <signal.h>

/* By descriptor number. One that collides with another is only slower. */
static _Atomic bool has_queued[4096];

void
aio_note_queued(int fd)
{
    has_queued[(unsigned)fd % SW_COUNT(has_queued)] = true;
    bypass_before_write(fd);
}

void
aio_note_closed(int fd)
{
    if ((unsigned)fd < SW_COUNT(has_queued))
        has_queued[fd] = false;
}

/* A request that is filled with zeros asks for signal 0. */
static bool
wants_no_notice(const struct sigevent *event)
{
    return event->sigev_notify == SIGEV_NONE ||
           (event->sigev_notify == SIGEV_SIGNAL && event->sigev_signo == 0);
}

bool
aio_bypass(struct aiocb *request, bool writes)
{
    int fd = request->aio_fildes;
    struct transfer transfer = {fd, writes, (char *)request->aio_buf, request->aio_nbytes,
                                (uint64_t)request->aio_offset};
    int error = errno;
    ssize_t count;

    if (!bypass_is_large(transfer.length) || request->aio_offset < 0 || request->aio_reqprio != 0 ||
        !wants_no_notice(&request->aio_sigevent) ||
        has_queued[(unsigned)fd % SW_COUNT(has_queued)] || !bypass(transfer, &count)) {
        aio_note_queued(fd);
        return false;
    }
    request->__return_value = count;
    request->__error_code = count < 0 ? errno : 0;
    errno = error;
    return true;
}
