/* Real signals at random moments, arranged by the rank itself so that it works on any host. */
#pragma once

#include "tests/mpi/harness.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

/* Leaves a child that stops and continues this process for as long as it lives. */
static inline void stop_now_and_then(uint64_t random)
{
    pid_t rank = getpid(), child = fork();

    REQUIRE(child >= 0);
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == rank) {
        usleep((unsigned)draw(&random, 400 * 1000));
        kill(rank, SIGSTOP);
        usleep((unsigned)draw(&random, one_in(&random, 20) ? 500 * 1000 : 10 * 1000));
        kill(rank, SIGCONT);
    }
    _exit(0);
}

/* SIGKILL comes in 16 us to half a second, as often during set-up as after it. */
static inline void be_killed_soon(uint64_t random)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    long us = 16L << draw(&random, 15);
    timer_t timer;

    us += draw(&random, (size_t)us);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = us * 1000}, NULL) ==
            0);
}
