/* The hash against its published vectors, and the secret file of a home directory. */
#include "core/net/token.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_NAME ".pgshim-secret"
#define SECRET "0123456789abcdef0123456789abcdef"

enum { OTHER_USER = 4711 };

static void assert_digest(struct core_digest digest, const char *expected)
{
    char text[2 * sizeof digest + 1];

    for (size_t i = 0; i < sizeof digest; i++)
        sprintf(text + 2 * i, "%02x", digest.bytes[i]);
    assert_string_equal(text, expected);
}

static void sha256_gives_the_values_of_fips_180(void **state)
{
    static const char *const vectors[][2] = {
        {"", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        {"abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
        {"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
         "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"}};
    static char many[1000000];

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(vectors); i++)
        assert_digest(core_sha256(vectors[i][0], strlen(vectors[i][0])), vectors[i][1]);
    assert_digest(core_sha256(memset(many, 'a', sizeof many), sizeof many),
                  "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

/* HMAC pads a short key with zeros, and hashes a long one. */
static void hmac_gives_the_values_of_rfc_4231(void **state)
{
    static const char question[] = "what do ya want for nothing?";
    static const char long_key[] = "Test Using Larger Than Block-Size Key - Hash Key First";
    struct core_digest key = {"Jefe"};
    uint8_t data[131];

    (void)state;
    assert_digest(core_hmac(&key, question, strlen(question)),
                  "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
    memset(key.bytes, 0x0b, 20);
    assert_digest(core_hmac(&key, "Hi There", 8),
                  "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7");
    memset(key.bytes, 0xaa, 20);
    assert_digest(core_hmac(&key, memset(data, 0xdd, 50), 50),
                  "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe");
    key = core_sha256(memset(data, 0xaa, sizeof data), sizeof data);
    assert_digest(core_hmac(&key, long_key, strlen(long_key)),
                  "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54");
}

static void digests_differ_by_any_bit(void **state)
{
    struct core_digest digest = core_sha256("", 0);

    (void)state;
    assert_true(core_digest_equal(&digest, &digest));
    for (size_t bit = 0; bit < 8 * sizeof digest; bit++) {
        struct core_digest other = digest;

        other.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(core_digest_equal(&digest, &other));
    }
}

static char home[32];

static int enter_home(void **state)
{
    (void)state;
    strcpy(home, "/tmp/pgtest-XXXXXX");
    return !mkdtemp(home) || chdir(home) || setenv("HOME", home, 1);
}

/* Fails if anything but a secret is left. */
static int leave_home(void **state)
{
    (void)state;
    unlink(FILE_NAME);
    return chdir("/") || rmdir(home);
}

static void write_secret(const char *text, mode_t mode)
{
    FILE *file = fopen(FILE_NAME, "w");

    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
    assert_int_equal(chmod(FILE_NAME, mode), 0);
}

static struct core_digest key_of_home(void)
{
    struct core_digest key;

    assert_int_equal(core_token_of_home(&key), CORE_OK);
    return key;
}

static void assert_refused(const char *words)
{
    assert_int_not_equal(core_token_of_home(&(struct core_digest){0}), CORE_OK);
    assert_non_null(strstr(core_error_text(), words));
}

static void racing_ranks_get_one_private_secret(void **state)
{
    enum { RANKS = 16 };
    struct core_digest key, first, earlier = {0};
    struct stat file;

    (void)state;
    umask(0);
    for (int round = 0; round < 10; round++, earlier = first) {
        int start[2], keys[2], status;

        unlink(FILE_NAME);
        assert_int_equal(pipe(start) | pipe(keys), 0);
        for (int rank = 0; rank < RANKS; rank++)
            if (fork() == 0)
                _exit(close(start[1]) || read(start[0], &status, 1) || core_token_of_home(&key) ||
                      write(keys[1], &key, sizeof key) < 0);
        assert_int_equal(close(start[1]) | close(start[0]) | close(keys[1]), 0);
        for (int rank = 0; rank < RANKS; rank++)
            assert_true(wait(&status) > 0 && status == 0);
        first = key_of_home();
        for (int rank = 0; rank < RANKS; rank++) {
            assert_int_equal(read(keys[0], &key, sizeof key), sizeof key);
            assert_memory_equal(&key, &first, sizeof key);
        }
        close(keys[0]);
        assert_memory_not_equal(&first, &earlier, sizeof key);
        assert_int_equal(stat(FILE_NAME, &file), 0);
        assert_int_equal(file.st_mode & 0777, 0600);
    }
}

static void a_copy_may_differ_in_white_space(void **state)
{
    (void)state;
    write_secret(SECRET, 0600);
    struct core_digest clean = key_of_home();
    write_secret(" " SECRET "\r\n", 0400);
    struct core_digest typed = key_of_home();
    assert_memory_equal(&clean, &typed, sizeof clean);
}

static void a_secret_that_others_may_know_is_refused(void **state)
{
    (void)state;
    write_secret(SECRET, 0640);
    assert_refused("is open to other users");
    write_secret(SECRET, 0602);
    assert_refused("is open to other users");
    write_secret("\n", 0600);
    assert_refused("too short");
    assert_int_equal(unlink(FILE_NAME) || symlink("elsewhere", FILE_NAME), 0);
    assert_refused("symbolic link");
    assert_int_equal(unlink(FILE_NAME) || mkfifo(FILE_NAME, 0600), 0);
    assert_refused("too short");
    setenv("HOME", "absent", 1);
    assert_refused("in absent: No such file");
}

static void each_user_has_a_file_of_their_own(void **state)
{
    (void)state;
    if (geteuid() != 0) {
        print_message("# giving a file to another user needs root\n");
        skip();
    }
    write_secret(SECRET, 0600);
    struct core_digest theirs = key_of_home();
    assert_int_equal(chown(FILE_NAME, OTHER_USER, OTHER_USER), 0);
    assert_refused("belongs to another user");
    assert_int_equal(chown(".", OTHER_USER, OTHER_USER), 0);
    struct core_digest mine = key_of_home();
    assert_memory_not_equal(&mine, &theirs, sizeof mine);
    assert_int_equal(unlink(FILE_NAME "-0"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sha256_gives_the_values_of_fips_180),
        cmocka_unit_test(hmac_gives_the_values_of_rfc_4231),
        cmocka_unit_test(digests_differ_by_any_bit),
        cmocka_unit_test_setup_teardown(racing_ranks_get_one_private_secret, enter_home,
                                        leave_home),
        cmocka_unit_test_setup_teardown(a_copy_may_differ_in_white_space, enter_home, leave_home),
        cmocka_unit_test_setup_teardown(a_secret_that_others_may_know_is_refused, enter_home,
                                        leave_home),
        cmocka_unit_test_setup_teardown(each_user_has_a_file_of_their_own, enter_home, leave_home),
    };

    alarm(120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
