/* Linked into each unit test. A forked rank ends with _exit, which LeakSanitizer does not see. */

__attribute__((weak)) void __lsan_do_leak_check(void); /* NOLINT: not our choice */
_Noreturn void __real__exit(int status);

_Noreturn void __wrap__exit(int status)
{
    if (status == 0 && __lsan_do_leak_check)
        __lsan_do_leak_check();
    __real__exit(status);
}
