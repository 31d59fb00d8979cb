#include "core/token.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>

/* Declared here, so that the build needs no header. Both sonames have these signatures. */
static struct {
    int (*init)(void);
    int (*sha256)(uint8_t *out, const void *data, unsigned long long bytes);
    int (*hmac)(uint8_t *out, const void *data, unsigned long long bytes, const uint8_t *key);
    int (*verify)(const uint8_t *mac, const void *data, unsigned long long bytes,
                  const uint8_t *key);
    bool ready;
} sodium;

static void open_sodium(void)
{
    void *library = dlopen("libsodium.so.26", RTLD_NOW);

    if (!library && !(library = dlopen("libsodium.so.23", RTLD_NOW)))
        return;
    sodium.init = dlsym(library, "sodium_init");
    sodium.sha256 = dlsym(library, "crypto_hash_sha256");
    sodium.hmac = dlsym(library, "crypto_auth_hmacsha256");
    sodium.verify = dlsym(library, "crypto_auth_hmacsha256_verify");
    sodium.ready =
        sodium.init && sodium.sha256 && sodium.hmac && sodium.verify && sodium.init() >= 0;
}

int core_token_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!core_token_is_set())
        return CORE_OK;
    pthread_once(&once, open_sodium);
    if (!sodium.ready)
        return core_fail(CORE_ERR_UNAVAILABLE, "PGSHIM_TOKEN needs libsodium.so.23 or .26, which "
                                               "cannot be loaded; install libsodium");
    return CORE_OK;
}

static const uint8_t *key_of_token(uint8_t key[CORE_PROOF_BYTES])
{
    sodium.sha256(key, core_settings.token, strlen(core_settings.token));
    return key;
}

void core_token_prove(const void *data, size_t bytes, uint8_t out_proof[CORE_PROOF_BYTES])
{
    uint8_t key[CORE_PROOF_BYTES];

    memset(out_proof, 0, CORE_PROOF_BYTES);
    if (core_token_is_set())
        sodium.hmac(out_proof, data, bytes, key_of_token(key));
}

bool core_token_verify(const void *data, size_t bytes, const uint8_t proof[CORE_PROOF_BYTES])
{
    uint8_t key[CORE_PROOF_BYTES];

    return !core_token_is_set() || sodium.verify(proof, data, bytes, key_of_token(key)) == 0;
}

int core_token_random(void *out, size_t bytes)
{
    while (getrandom(out, bytes, 0) < 0)
        if (errno != EINTR)
            return core_fail(CORE_ERR_SYSTEM, "cannot get random bytes: %s", strerror(errno));
    return CORE_OK;
}
