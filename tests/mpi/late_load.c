/* Loads an MPI program as mpi4py loads its module: late, and with its symbols kept local.
 *
 *   late_load LIBRARY ARG...
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    int (*run)(int, char **);

    if (!library || dlsym(RTLD_DEFAULT, "PMPI_Init")) {
        fprintf(stderr, "%s\n", library ? "MPI's symbols are global" : dlerror());
        return 1;
    }
    *(void **)&run = dlsym(library, "main");
    return run(argc - 1, argv + 1);
}
