/* A plugin that writes a file; with -DHOST, a program without MPI that runs those named. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef HOST
int main(int argc, char **argv)
{
    void *plugins[argc];

    for (int i = 1; i < argc; i++)
        plugins[i] = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    for (int i = 1; i < argc; i++) {
        ((void (*)(int, int))dlsym(plugins[i], "write_file"))(i == 1, i == argc - 1);
        puts(argv[i]);
    }
    return 0;
}
#else
#include <mpi.h>

void write_file(int is_first, int is_last)
{
    MPI_File file;

    if (is_first)
        MPI_Init(NULL, NULL);
    MPI_File_open(MPI_COMM_SELF, "text", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 0, "text", 4, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    if (is_last)
        MPI_Finalize();
}
#endif
