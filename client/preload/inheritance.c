/*
 * The C library's calls, other than fork, that give descriptors to another program. That may lack
 * this library. The C library's calls of its own functions cannot be interposed, so each is here.
 */
#include "client/preload/bypass.h"
#include "client/preload/next.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define AFTER_SHARING(name, ...) (bypass_share(ALL_FILES), NEXT(name)(__VA_ARGS__))

static void
share_rights(struct msghdr message)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        size_t room = message.msg_controllen - (size_t)((char *)part - (char *)message.msg_control);

        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS ||
            part->cmsg_len > room)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;

            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            if (fd >= 0)
                bypass_share(fd);
        }
    }
}

/* After the arguments' NULL comes the environment, if `has_environment`. */
static int
exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
          bool has_environment)
{
    size_t count = 0;
    va_list counted;

    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char *arguments[count + 1]; /* a child of vfork cannot allocate */
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, has_environment)                                                     \
    int name(const char *path, const char *first, ...)                                             \
    {                                                                                              \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, path, first, rest, has_environment);                          \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)

int
execv(const char *path, char *const arguments[])
{
    return AFTER_SHARING(execv, path, arguments);
}

int
execve(const char *path, char *const arguments[], char *const environment[])
{
    return AFTER_SHARING(execve, path, arguments, environment);
}

int
execvp(const char *name, char *const arguments[])
{
    return AFTER_SHARING(execvp, name, arguments);
}

int
execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return AFTER_SHARING(execvpe, name, arguments, environment);
}

int
fexecve(int fd, char *const arguments[], char *const environment[])
{
    return AFTER_SHARING(fexecve, fd, arguments, environment);
}

int
execveat(int fd, const char *path, char *const arguments[], char *const environment[], int flags)
{
    return AFTER_SHARING(execveat, fd, path, arguments, environment, flags);
}

int
posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
            const posix_spawnattr_t *attributes, char *const arguments[restrict],
            char *const environment[restrict])
{
    return AFTER_SHARING(posix_spawn, pid, path, actions, attributes, arguments, environment);
}

int
posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
             const posix_spawnattr_t *attributes, char *const arguments[],
             char *const environment[])
{
    return AFTER_SHARING(posix_spawnp, pid, name, actions, attributes, arguments, environment);
}

int
system(const char *command)
{
    return AFTER_SHARING(system, command);
}

FILE *
popen(const char *command, const char *mode)
{
    return AFTER_SHARING(popen, command, mode);
}

ssize_t
sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (message && message->msg_control)
        share_rights(*message);
    return NEXT(sendmsg)(socket, message, flags);
}

int
sendmmsg(int socket, struct mmsghdr *messages, unsigned count, int flags)
{
    for (unsigned i = 0; messages && i < count; i++) {
        if (messages[i].msg_hdr.msg_control)
            share_rights(messages[i].msg_hdr);
    }
    return NEXT(sendmmsg)(socket, messages, count, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
