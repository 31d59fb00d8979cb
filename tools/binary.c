#include "tools/binary.h"

#include "core/text.h"
#include "tools/child.h"
#include "tools/tools.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

/* An MPI's main library, as opposed to its Fortran and C++ bindings. */
#define MPI_SONAMES \
    "libmpi?(ch)?(_@(abi|ibm|mt|cray|gnu|intel|nvidia|aocc|amd)*|-+([[:xdigit:]])).so*"
#define RELINK "relink it against the shared libmpi.so"

#ifndef HAVE_OMPI
#define HAVE_OMPI 0
#endif
#ifndef HAVE_MPICH
#define HAVE_MPICH 0
#endif

const struct binary_family binary_families[] = {
    [MPI_LIBRARY_OMPI] = {"Open MPI", HAVE_OMPI},
    [MPI_LIBRARY_MPICH] = {"the MPICH family", HAVE_MPICH},
    [MPI_LIBRARY_STANDARD] = {"the standard ABI, on the MPICH family", true},
};

struct image {
    const char *data;
    size_t bytes;
};

/* What the file itself says. */
struct traits {
    bool is_damaged, is_dynamic;
    bool calls_mpi;   /* it leaves an MPI function for a library to define */
    bool defines_mpi; /* it holds MPI_Init or MPI_Allreduce, in C or Fortran */
    bool holds_mpi;   /* it holds a whole MPI */
};

/* Copies a record out, as a damaged file may place it anywhere. */
static bool fetch(struct image image, uint64_t table, uint64_t index, void *out, size_t bytes)
{
    if (table > image.bytes || index >= (image.bytes - table) / bytes)
        return false;
    memcpy(out, image.data + table + index * bytes, bytes);
    return true;
}

static void note_symbol(struct traits *traits, const char *name, const Elf64_Sym *symbol)
{
    static const char *const entries[] = {"MPI_Init", "MPI_Allreduce", "mpi_init_",
                                          "mpi_allreduce_"};

    if (symbol->st_shndx == SHN_UNDEF) {
        traits->calls_mpi |= strncasecmp(name, "MPI_", 4) == 0 || strncmp(name, "PMPI_", 5) == 0;
        return;
    }
    for (size_t i = 0; i < CORE_LENGTH(entries); i++)
        traits->defines_mpi |= strcmp(name, entries[i]) == 0;
    traits->holds_mpi |= strcmp(name, "PMPI_Init") == 0;
}

static bool read_symbols(struct traits *traits, struct image image, const Elf64_Shdr *symbols,
                         const Elf64_Shdr *names)
{
    for (size_t i = 0; i < symbols->sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        char name[32] = "";

        if (!fetch(image, symbols->sh_offset, i, &symbol, sizeof symbol))
            return false;
        for (size_t at = 0; at + 1 < sizeof name && (at == 0 || name[at - 1]); at++)
            if (!fetch(image, names->sh_offset, symbol.st_name + at, &name[at], 1))
                return false;
        note_symbol(traits, name, &symbol);
    }
    return true;
}

static bool holds_text(struct image image, const char *text)
{
    return memmem(image.data, image.bytes, text, strlen(text));
}

static struct traits read_traits(struct image image, const Elf64_Ehdr *header)
{
    struct traits traits = {0};

    for (size_t i = 0; i < header->e_phnum && !traits.is_damaged; i++) {
        Elf64_Phdr segment;

        traits.is_damaged = !fetch(image, header->e_phoff, i, &segment, sizeof segment);
        traits.is_dynamic |= !traits.is_damaged && segment.p_type == PT_INTERP;
        traits.is_dynamic |= !traits.is_damaged && segment.p_type == PT_DYNAMIC &&
                             holds_text(image, "libc.so"); /* a shared library */
    }
    for (size_t i = 0; i < header->e_shnum && !traits.is_damaged; i++) {
        Elf64_Shdr section, names;

        if (!fetch(image, header->e_shoff, i, &section, sizeof section))
            traits.is_damaged = true;
        else if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            traits.is_damaged =
                !fetch(image, header->e_shoff, section.sh_link, &names, sizeof names) ||
                !read_symbols(&traits, image, &section, &names);
    }
    /* A stripped file still holds the names of its MPI's own settings. */
    traits.holds_mpi |= !traits.calls_mpi && (holds_text(image, "MPIR_CVAR_ERROR_CHECKING") ||
                                              holds_text(image, "mpi_no_free_handles"));
    return traits;
}

static bool names_mpi(const char *ldd_line)
{
    const char *soname = basename(tools_format("%.*s", (int)strcspn(ldd_line, " "), ldd_line));

    return fnmatch(MPI_SONAMES, soname, FNM_EXTMATCH) == 0;
}

/* As the shim would judge it. In a process of its own, since that judges only the first MPI. */
static enum mpi_abi abi_of(const char *library)
{
    pid_t pid = fork();
    int status;

    if (pid == 0)
        _exit(dlopen(library, RTLD_LAZY | RTLD_GLOBAL) ? (int)mpi_library_find().abi : 0);
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) ||
        WEXITSTATUS(status) >= MPI_LIBRARY_ABI_COUNT)
        return MPI_LIBRARY_NONE;
    return (enum mpi_abi)WEXITSTATUS(status);
}

/* The line of ldd for the MPI library, be it loaded directly or through another; or NULL. */
static char *find_library(const char *path)
{
    const char *directory = tools_scratch_make(tools_scratch_local());
    struct tools_child ldd = {.argv = (char *[]){"ldd", "--", tools_format("%s", path), NULL},
                              .environment = (const char *[]){"LC_ALL", "C", NULL},
                              .output = tools_format("%s/ldd", directory),
                              .timeout_s = 60};

    tools_child_run(&ldd, NULL);
    char *text = tools_read(ldd.output), *line;

    tools_scratch_remove(directory);
    while ((line = core_text_line(&text))) {
        line += strspn(line, " \t");
        if (names_mpi(line))
            return line;
    }
    return NULL;
}

static enum binary_outlook say(enum binary_outlook outlook, const char **out, const char *reason)
{
    *out = reason;
    return outlook;
}

static enum binary_outlook judge_library(char *line, const char **out)
{
    char *address = strstr(line, " (0x"), *library = strchr(line, '/');

    if (address)
        *address = '\0';
    if (!library)
        return say(BINARY_UNKNOWN, out, tools_format("%s; load that MPI's module first", line));
    const struct binary_family *family = &binary_families[abi_of(library)];

    if (!family->name)
        return say(BINARY_NO, out, tools_format("pgshim does not serve its MPI (%s)", line));
    if (!family->is_built)
        return say(BINARY_NO, out,
                   tools_format("it uses %s (%s), which this pgshim was built without; rebuild "
                                "with --with-mpi=PREFIX",
                                family->name, line));
    return say(BINARY_YES, out, tools_format("it loads %s (%s)", family->name, line));
}

static enum binary_outlook judge(const char *path, struct image image, const char **out)
{
    Elf64_Ehdr header;

    if (image.bytes >= 2 && memcmp(image.data, "#!", 2) == 0)
        return say(BINARY_UNKNOWN, out, "it is a script; ask about the program that it starts");
    if (!fetch(image, 0, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        tools_die("%s is not a program (no ELF file)", path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return say(BINARY_NO, out, "it is a 32-bit program; rebuild it for 64 bits");
    struct traits traits = read_traits(image, &header);

    if (traits.is_damaged)
        tools_die("%s is truncated or damaged", path);
    if (!traits.is_dynamic)
        return say(BINARY_NO, out, "it is statically linked, so no preload reaches it; " RELINK);
    if (traits.holds_mpi)
        return say(BINARY_NO, out, "a static MPI is linked into it; " RELINK);
    if (traits.defines_mpi)
        return say(BINARY_NO, out,
                   "it defines MPI functions itself, as stubs or for a profiler, and those come "
                   "before any preload; relink it without them");
    char *library = find_library(path);

    if (library)
        return judge_library(library, out);
    return say(BINARY_UNKNOWN, out,
               "it links no MPI library that pgshim knows. It may open one later, as Python does; "
               "a run with PGSHIM_REPORT=1 will tell");
}

enum binary_outlook binary_inspect(const char *path, const char **out_reason)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;

    if (fd < 0 || fstat(fd, &about) != 0)
        tools_die("cannot read %s: %m", path);
    if (!S_ISREG(about.st_mode) || about.st_size == 0)
        tools_die("%s is not a program (no ELF file)", path);
    void *data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (data == MAP_FAILED)
        tools_die("cannot read %s: %m", path);
    enum binary_outlook outlook =
        judge(path, (struct image){data, (size_t)about.st_size}, out_reason);
    bool gains_rights =
        (about.st_mode & (S_ISUID | S_ISGID)) || fgetxattr(fd, "security.capability", NULL, 0) > 0;

    munmap(data, (size_t)about.st_size);
    close(fd);
    if (outlook != BINARY_NO && gains_rights)
        return say(BINARY_NO, out_reason,
                   "it is set-uid, set-gid or has capabilities, so the loader ignores LD_PRELOAD");
    return outlook;
}
