libengines_la_SOURCES += \
	mpi/backend.h \
	mpi/gpu.c mpi/gpu.h \
	mpi/library.c mpi/library.h \
	mpi/objects.c mpi/objects.h \
	mpi/quirks.c mpi/quirks.h \
	mpi/standard/mpi.h \
	mpi/transport/joins.c mpi/transport/joins.h \
	mpi/transport/theirs.c mpi/transport/theirs.h \
	mpi/transport/transport.c mpi/transport/transport.h \
	mpi/transport/tuning.c mpi/transport/tuning.h

# Compiled once for each ABI.
MPI_ABI_FILES = \
	mpi/backend.c \
	mpi/coord.c mpi/coord.h \
	mpi/courier.c mpi/courier.h \
	mpi/edges.c mpi/edges.h \
	mpi/errors.c mpi/errors.h \
	mpi/link.c mpi/link.h \
	mpi/parcels.c mpi/parcels.h \
	mpi/pmpi.c mpi/pmpi.h \
	mpi/poll.c mpi/poll.h

if HAVE_OMPI
noinst_LTLIBRARIES += libabi_ompi.la
libengines_la_LIBADD += libabi_ompi.la
libabi_ompi_la_SOURCES = $(MPI_ABI_FILES)
libabi_ompi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
endif

if HAVE_MPICH
noinst_LTLIBRARIES += libabi_mpich.la
libengines_la_LIBADD += libabi_mpich.la
libabi_mpich_la_SOURCES = $(MPI_ABI_FILES)
libabi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS)
endif

noinst_LTLIBRARIES += libabi_standard.la
libengines_la_LIBADD += libabi_standard.la
libabi_standard_la_SOURCES = $(MPI_ABI_FILES)
libabi_standard_la_CPPFLAGS = -I$(top_srcdir)/mpi/standard $(AM_CPPFLAGS)
