#include "client/preload/stream.h"

#include "client/preload/bypass.h"
#include "lib/common/io.h"

#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>
#include <wchar.h>

#define MIN_BLOCK_BYTES 128              /* with a smaller buffer, glibc moves the remainder too */
#define MOUNT_BLOCK_BYTES (128 * SW_KIB) /* a multiple of what glibc will allocate */
#define MAY_BE_MAPPED 1                  /* in _flags2, from fopen's "m" */
#define IS_APPENDING 0x1000              /* in _flags, from fopen's "a" */

static size_t
room_to_write(const FILE *stream)
{
    return sw_sub_sat((uintptr_t)stream->_IO_write_end, (uintptr_t)stream->_IO_write_ptr);
}

static size_t
left_to_read(const FILE *stream)
{
    return sw_sub_sat((uintptr_t)stream->_IO_read_end, (uintptr_t)stream->_IO_read_ptr);
}

/* A byte stream whose buffer holds only what goes in the same direction. */
static bool
is_plain(FILE *stream, bool writes)
{
    if (fwide(stream, 0) > 0 || __flbf(stream) || stream->_IO_save_base)
        return false;
    if (writes)
        return __fwritable(stream) && stream->_IO_read_end == stream->_IO_buf_base &&
               stream->_IO_write_base == stream->_IO_buf_base;
    return __freadable(stream) && !__fwriting(stream) && !feof_unlocked(stream) &&
           !(stream->_flags2 & MAY_BE_MAPPED);
}

static size_t
whole_blocks(FILE *stream, size_t length)
{
    size_t block = stream->_IO_buf_base ? __fbufsize(stream) : MOUNT_BLOCK_BYTES;

    return sw_round_down(length, block < MIN_BLOCK_BYTES ? 1 : block);
}

static size_t
move_unbuffered(FILE *stream, bool writes, char *bytes, size_t length)
{
    int fd = fileno_unlocked(stream);
    size_t done = 0;

    while (done < length) {
        ssize_t count =
            writes ? write(fd, bytes + done, length - done) : read(fd, bytes + done, length - done);

        if (count < 0 || (count == 0 && !writes)) {
            stream->_flags |= count < 0 ? _IO_ERR_SEEN : _IO_EOF_SEEN;
            break;
        }
        done += (size_t)count;
    }
    if (writes && length > 0 && (stream->_flags & IS_APPENDING))
        stream->_offset = -1;
    if (stream->_offset >= 0) /* the position, if the stream remembers it */
        stream->_offset += (off64_t)done;
    return done;
}

/* As in glibc, a failure drops the bytes. __overflow then only makes the stream ready to write. */
static bool
flush(FILE *stream)
{
    size_t pending = __fpending(stream);
    size_t written = move_unbuffered(stream, true, stream->_IO_write_base, pending);

    stream->_IO_write_ptr = stream->_IO_write_base;
    return written == pending && __overflow(stream, EOF) != EOF;
}

static size_t
write_locked(FILE *stream, char *bytes, size_t length)
{
    size_t room = room_to_write(stream);
    size_t done = fwrite_unlocked(bytes, 1, room, stream);
    if (done < room || !flush(stream))
        return done;

    size_t blocks = whole_blocks(stream, length - done);
    done += move_unbuffered(stream, true, bytes + done, blocks);
    return done < room + blocks ? done
                                : done + fwrite_unlocked(bytes + done, 1, length - done, stream);
}

static size_t
read_locked(FILE *stream, char *bytes, size_t length)
{
    size_t buffered = left_to_read(stream);
    size_t done = fread_unlocked(bytes, 1, buffered, stream);
    size_t blocks = whole_blocks(stream, length - done);

    if (blocks > 0) /* or a seek back would take the buffer for the bytes before the position */
        stream->_IO_read_base = stream->_IO_read_ptr = stream->_IO_read_end =
            stream->_IO_write_base = stream->_IO_write_ptr = stream->_IO_write_end =
                stream->_IO_buf_base;
    done += move_unbuffered(stream, false, bytes + done, blocks);
    return done < buffered + blocks ? done
                                    : done + fread_unlocked(bytes + done, 1, length - done, stream);
}

static bool
passes_buffer(const FILE *stream, bool writes, size_t length)
{
    return length > (writes ? room_to_write(stream) : left_to_read(stream));
}

static bool
is_eligible(FILE *stream, bool writes, size_t length)
{
    int error = errno;
    struct transfer transfer = {fileno_unlocked(stream), writes, NULL, length, AT_POSITION};

    errno = error;
    return transfer.fd >= 0 && passes_buffer(stream, writes, length) && is_plain(stream, writes) &&
           bypass_is_possible(&transfer);
}

/* Most calls stay within the buffer, and a look without the lock is enough to decline those. */
bool
stream_transfer(FILE *stream, bool writes, char *bytes, size_t length, size_t *moved)
{
    int cancellation;

    if (!passes_buffer(stream, writes, length) || !(writes || bypass_is_large(length)))
        return false;
    pthread_testcancel();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    flockfile(stream);
    bool is_made = is_eligible(stream, writes, length);
    if (is_made)
        *moved = (writes ? write_locked : read_locked)(stream, bytes, length);
    funlockfile(stream);
    pthread_setcancelstate(cancellation, NULL);
    return is_made;
}
