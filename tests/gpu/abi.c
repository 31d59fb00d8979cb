/* Prints the numbers of nccl/abi.h, or with `-include nccl.h` NCCL's own. */
#include "nccl/abi.h"

#include <stdio.h>

#define SHOW(value) printf("%s %lu\n", #value, (unsigned long)(value))

int main(void)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    SHOW(sizeof(ncclUniqueId)), SHOW(sizeof(cudaStream_t));
    SHOW(sizeof(ncclResult_t)), SHOW(sizeof(ncclRedOp_t)), SHOW(sizeof(ncclDataType_t));
    SHOW(ncclSuccess), SHOW(ncclSystemError), SHOW(ncclInvalidArgument), SHOW(ncclInvalidUsage);
    SHOW(ncclRemoteError), SHOW(ncclInProgress);
    SHOW(ncclSum), SHOW(ncclProd), SHOW(ncclMax), SHOW(ncclMin);
    SHOW(ncclInt8), SHOW(ncclUint8), SHOW(ncclInt32), SHOW(ncclUint32), SHOW(ncclInt64);
    SHOW(ncclUint64), SHOW(ncclFloat16), SHOW(ncclFloat32), SHOW(ncclFloat64), SHOW(ncclBfloat16);
    SHOW(config.size == sizeof config), SHOW(config.magic), SHOW(offsetof(ncclConfig_t, magic));
    SHOW(offsetof(ncclConfig_t, version)), SHOW(offsetof(ncclConfig_t, blocking));
    return 0;
}
