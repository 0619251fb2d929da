#include "client/preload/stream.h"

#include "client/preload/bypass.h"
#include "lib/common/io.h"

#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>
#include <wchar.h>

#define MIN_BLOCK_BYTES 128 /* with a smaller buffer, glibc writes the remainder too */

/* A byte stream that is not line-buffered, and has nothing in its buffer that it has read. */
static bool
is_plain(FILE *stream)
{
    return fwide(stream, 0) <= 0 && __fwritable(stream) && !__flbf(stream) &&
           !stream->_IO_save_base && stream->_IO_read_end == stream->_IO_buf_base &&
           stream->_IO_write_base == stream->_IO_buf_base;
}

static size_t
write_blocks(FILE *stream, const char *bytes, size_t length)
{
    size_t done = 0;

    while (done < length) {
        ssize_t count = write(fileno_unlocked(stream), bytes + done, length - done);

        if (count < 0) {
            stream->_flags |= _IO_ERR_SEEN;
            break;
        }
        done += (size_t)count;
    }
    if (stream->_offset >= 0) /* the position, if the stream remembers it */
        stream->_offset += (off64_t)done;
    return done;
}

static bool
write_locked(FILE *stream, const char *bytes, size_t length, size_t *taken)
{
    size_t free_bytes =
        sw_sub_sat((uintptr_t)stream->_IO_write_end, (uintptr_t)stream->_IO_write_ptr);
    int error = errno;
    struct transfer transfer = {fileno_unlocked(stream), true, NULL, length, AT_POSITION};

    errno = error;
    if (transfer.fd < 0 || length <= free_bytes || !is_plain(stream) ||
        !bypass_is_possible(&transfer))
        return false;
    *taken = fwrite_unlocked(bytes, 1, free_bytes, stream);
    if (*taken < free_bytes || __overflow(stream, EOF) == EOF)
        return true;

    size_t block = __fbufsize(stream);
    size_t blocks = sw_round_down(length - free_bytes, block < MIN_BLOCK_BYTES ? 1 : block);
    *taken += write_blocks(stream, bytes + free_bytes, blocks);
    if (*taken == free_bytes + blocks)
        *taken += fwrite_unlocked(bytes + *taken, 1, length - *taken, stream);
    return true;
}

bool
stream_write(FILE *stream, const char *bytes, size_t length, size_t *taken)
{
    int cancellation;

    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    flockfile(stream);
    bool made = write_locked(stream, bytes, length, taken);
    funlockfile(stream);
    pthread_setcancelstate(cancellation, NULL);
    return made;
}
