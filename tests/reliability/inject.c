/*
 * A preload that makes one call from libpgshim.so into libc fail: number PGTEST_FAIL_AT, from 1.
 * Calls from the program and from its MPI are passed on, and not counted.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool should_fail(const void *caller, const char *name)
{
    static _Atomic long calls;
    const char *chosen = getenv("PGTEST_FAIL_AT");
    Dl_info object;

    if (!chosen || !dladdr(caller, &object) || !strstr(object.dli_fname, "libpgshim.so") ||
        ++calls != strtol(chosen, NULL, 10))
        return false;
    dprintf(2, "injected: %s at %#tx\n", name, (const char *)caller - (char *)object.dli_fbase);
    return true;
}

/* All these functions take at most six integers or pointers, so one signature passes them on. */
typedef long any_function(long, long, long, long, long, long);

#define WRAP(name, real, failure, error)                             \
    any_function wrap_##name __asm__(#name);                         \
    long wrap_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                \
        if (!should_fail(__builtin_return_address(0), #name))        \
            return (real)(a, b, c, d, e, f);                         \
        errno = error;                                               \
        return failure;                                              \
    }
#define FAILS(name, failure, error) \
    WRAP(name, (any_function *)dlsym(RTLD_NEXT, #name), failure, error)
/* dlsym may allocate. */
#define ALLOCATES(name)                                \
    any_function libc_##name __asm__("__libc_" #name); \
    WRAP(name, libc_##name, 0, ENOMEM)

ALLOCATES(malloc)
ALLOCATES(calloc)
ALLOCATES(realloc)
FAILS(aligned_alloc, 0, ENOMEM)
FAILS(strdup, 0, ENOMEM)
FAILS(asprintf, -1, ENOMEM)
FAILS(open_memstream, 0, ENOMEM)
FAILS(mmap, -1, ENOMEM)
FAILS(madvise, -1, EINVAL)
FAILS(reallocarray, 0, ENOMEM)
FAILS(sigpending, -1, EFAULT)
FAILS(ftruncate, -1, EFBIG)
FAILS(pthread_create, EAGAIN, EAGAIN)

FAILS(open, -1, EMFILE)
FAILS(fopen, 0, EMFILE)
FAILS(read, -1, EIO)
FAILS(access, -1, EIO)
FAILS(lstat, -1, EIO)
FAILS(stat, -1, EIO)
FAILS(fstat, -1, EIO)
FAILS(statvfs, -1, EIO)
FAILS(glob, 1, ENOMEM)
FAILS(rename, -1, EIO)

FAILS(gethostname, -1, EPERM)
FAILS(getrandom, -1, ENOSYS)
FAILS(getrlimit, -1, EPERM)
FAILS(sched_getaffinity, -1, EPERM)
FAILS(process_vm_readv, -1, EPERM)
FAILS(process_vm_writev, -1, EPERM)

FAILS(socket, -1, EMFILE)
FAILS(bind, -1, EADDRINUSE)
FAILS(listen, -1, EADDRINUSE)
FAILS(connect, -1, ENETUNREACH)
FAILS(accept4, -1, EMFILE)
FAILS(getsockname, -1, ENOBUFS)
FAILS(setsockopt, -1, ENOBUFS)
FAILS(getifaddrs, -1, ENOMEM)
FAILS(getpeername, -1, ENOBUFS)
FAILS(getaddrinfo, -10 /* EAI_MEMORY */, ENOMEM)
FAILS(epoll_create1, -1, EMFILE)
FAILS(epoll_ctl, -1, ENOMEM)
FAILS(socketpair, -1, EMFILE)
FAILS(sendmsg, -1, ENOBUFS)
FAILS(recvmsg, -1, ENOMEM)
