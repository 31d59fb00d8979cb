AC_DEFUN([PG_VERBS], [PG_OPTIONAL([verbs], [VERBS], [infiniband/verbs.h], [], [],
    [rdma engine], [libibverbs-dev])])
