/*
 * An ibv_modify_qp that fails on one rank, as PGTEST_RDMA_FLAKY="RANK FIRST [TIMES]" says. The
 * rank's queue pairs count from 1, in the order in which they connect. From the FIRST on,
 * connecting times out TIMES times in all and then works; without TIMES it fails for good, and not
 * by a timeout.
 */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static inline int flaky_modify_qp(int rank, __typeof__(ibv_modify_qp) *real, struct ibv_qp *qp,
                                  struct ibv_qp_attr *attr, int mask)
{
    static int connected, refused;
    int flaky_rank = -1, first = 1, times = -1;

    sscanf(getenv("PGTEST_RDMA_FLAKY") ?: "", "%d %d %d", &flaky_rank, &first, &times);
    if (rank != flaky_rank || !(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_RTR)
        return real(qp, attr, mask);
    if (connected + 1 >= first && (times < 0 || refused < times)) {
        fprintf(stderr, "rank %d: refusal %d, of queue pair %d\n", rank, ++refused, connected + 1);
        return times < 0 ? ENETUNREACH : ETIMEDOUT;
    }
    connected++;
    return real(qp, attr, mask);
}
