/* The `pgshim` command. */
#include "tools/tools.h"

#include <stdlib.h>
#include <string.h>

static const struct tools_command *const commands[] = {&tools_run,  &tools_ab,   &tools_report,
                                                       &tools_info, &tools_tune, &tools_check};

static void print_help(FILE *out)
{
    fputs("usage: pgshim COMMAND [FLAG...] [-- mpirun ...]\n"
          "Makes the collectives of an unchanged MPI program faster.\n\n",
          out);
    for (size_t i = 0; i < CORE_LENGTH(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n  -h, --help     show this, or after a command, its flags\n"
          "      --version  show the version\n\n"
          "Start with: pgshim ab -- mpirun -n 4 ./app\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    const char *word = argv[0];

    if (strcmp(word, "--version") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "help") == 0 && argc > 1)
        return dispatch(2, (char *[]){argv[1], "--help", NULL});
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < CORE_LENGTH(commands); i++) {
        if (strcmp(word, commands[i]->name) == 0) {
            argv[0] = tools_format("pgshim %s", word);
            return commands[i]->run(argc, argv);
        }
    }
    tools_die("%s is not a command; see `pgshim --help`", word);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return TOOLS_EXIT_ERROR;
    }
    int status = dispatch(argc - 1, argv + 1);

    tools_close(stdout, "the output");
    return status;
}
