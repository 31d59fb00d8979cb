#include "core/net/token.h"

#include "core/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME ".pgshim-secret"
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

enum { SECRET_BYTES = 32 };

int core_token_random(void *out, size_t bytes)
{
    while (getrandom(out, bytes, 0) < 0)
        if (errno != EINTR)
            return core_fail(CORE_ERR_SYSTEM, "cannot get random bytes: %s", strerror(errno));
    return CORE_OK;
}

static int find_path(char path[PATH_MAX])
{
    const char *home = getenv("HOME");
    struct passwd entry, *user = NULL;
    struct stat directory;
    char strings[4096];

    if (!home || !*home) {
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
        if (!user)
            return core_fail(CORE_ERR_SYSTEM, "there is no home directory for " FILE_NAME);
        home = user->pw_dir;
    }
    if (stat(home, &directory) != 0)
        return core_fail(CORE_ERR_SYSTEM, "cannot keep " FILE_NAME " in %.100s: %m", home);
    /* In another's home, as under sudo, the plain name would lock its owner out. */
    if (snprintf(path, PATH_MAX,
                 directory.st_uid == geteuid() ? "%s/" FILE_NAME : "%s/" FILE_NAME "-%u", home,
                 geteuid()) >= PATH_MAX)
        return core_fail(CORE_ERR_SYSTEM, "HOME is too long");
    return CORE_OK;
}

/*
 * Of ranks that race, the first to link its finished draft wins: that is atomic on NFS too, so no
 * rank reads half a secret, or one that is then replaced. Making the draft also ends an NFS
 * client's belief that the directory lacks the file. Gives 0 or an errno value.
 */
static int publish(const char *path, const uint8_t secret[SECRET_BYTES])
{
    char draft[PATH_MAX + sizeof ".XXXXXX"], text[2 * SECRET_BYTES + 1];

    for (size_t i = 0; i < SECRET_BYTES; i++)
        snprintf(text + 2 * i, 3, "%02x", secret[i]);
    text[sizeof text - 1] = '\n';
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);

    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return errno;
    errno = ENOSPC; /* for a short write */
    bool is_linked =
        write(fd, text, sizeof text) == sizeof text && fsync(fd) == 0 && link(draft, path) == 0;
    int error = is_linked ? 0 : errno;

    close(fd);
    unlink(draft);
    return error;
}

static int open_or_make(const char *path, int *out_fd)
{
    uint8_t secret[SECRET_BYTES];

    *out_fd = open(path, READ_FLAGS);
    if (*out_fd < 0 && errno == ENOENT) {
        int status = core_token_random(secret, sizeof secret);
        if (status != CORE_OK)
            return status;

        int error = publish(path, secret);
        *out_fd = open(path, READ_FLAGS);
        if (*out_fd < 0 && error && error != EEXIST)
            return core_fail(CORE_ERR_SYSTEM, "cannot make %.120s: %s", path, strerror(error));
    }
    if (*out_fd < 0)
        return core_fail(CORE_ERR_SYSTEM, "cannot read %.120s: %s", path,
                         errno == ELOOP ? "it is a symbolic link" : strerror(errno));
    return CORE_OK;
}

static int read_key(int fd, const char *path, struct core_digest *out_key)
{
    char text[1024] = "";
    struct stat file;

    if (fstat(fd, &file) != 0 || read(fd, text, sizeof text - 1) < 0)
        return core_fail(CORE_ERR_SYSTEM, "cannot read %.120s: %m", path);
    if (file.st_uid != geteuid())
        return core_fail(CORE_ERR_SYSTEM, "%.120s belongs to another user (remove it)", path);
    if (file.st_mode & (S_IRWXG | S_IRWXO))
        return core_fail(CORE_ERR_SYSTEM, "%.120s is open to other users (remove it)", path);

    const char *secret = core_parse_trim(text);
    if (strlen(secret) < SECRET_BYTES)
        return core_fail(CORE_ERR_SYSTEM, "%.120s is too short for a secret (remove it)", path);
    *out_key = core_sha256(secret, strlen(secret));
    return CORE_OK;
}

int core_token_of_home(struct core_digest *out_key)
{
    char path[PATH_MAX];
    int fd, status = find_path(path);

    if (status != CORE_OK || (status = open_or_make(path, &fd)) != CORE_OK)
        return status;
    status = read_key(fd, path, out_key);
    close(fd);
    return status;
}
