#include "shim/describe/describe.h"

enum shim_verdict shim_describe_any(struct shim_comm *comm, const struct shim_args *args,
                                    struct shim_call *out_described)
{
    struct shim_layout layout;

    *out_described = (struct shim_call){.call.coll = args->coll};
    if (!comm || comm->is_inter)
        return comm ? SHIM_INTERCOMM : SHIM_INVALID;

    enum shim_verdict verdict = shim_describe(comm, args, out_described);
    if (verdict == SHIM_ODD_TYPE && shim_layout_of_derived(args->type, 0, &layout))
        out_described->call.bytes = (size_t)shim_whole_count(comm, args) * layout.element_bytes;
    return verdict;
}
