# What the benchmarks share. It knows no MPI.
noinst_LTLIBRARIES += libbench.la
libbench_la_SOURCES = \
	bench/case.c bench/case.h \
	bench/device.c bench/device.h \
	bench/options.c bench/options.h \
	bench/output.c bench/output.h \
	bench/point.c bench/point.h \
	bench/scene.c bench/scene.h \
	bench/timing.c bench/timing.h

# An MPI program is built as NAME.MPI for each MPI, by that MPI's own mpicc, and as NAME for the first.
mpi_field = $(word $1,$(subst :, ,$2))
mpi_names = $(foreach mpi,$(MPI_LIST),$(call mpi_field,1,$(mpi)))
mpi_programs = $1 $(addprefix $1.,$(mpi_names))
mpi_link = $(call mpi_field,3,$(filter $*:%,$(MPI_LIST))) -I. $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) \
	$(CFLAGS) $(LDFLAGS) -o $@

MPI_BENCHES = $(call mpi_programs,pgshim-bench)
PGSHIM_BENCH_SRC = bench/pgshim_bench.c bench/comms.c bench/comms.h bench/mpi_call.c bench/mpi_call.h \
	bench/mpi_case.c bench/mpi_case.h bench/overhead.c bench/overhead.h bench/overlap.c bench/overlap.h
PGSHIM_BENCH_SRC += bench/figures.h bench/leeway.c bench/leeway.h bench/neighbours.c bench/neighbours.h \
	bench/pair.c bench/pair.h
MPI_DEMOS = $(call mpi_programs,pgshim-demo)
EXTRA_DIST += $(PGSHIM_BENCH_SRC) bench/demo.c bench/derived.c bench/instructions.c bench/passing.c \
	bench/traffic.c
if HAVE_MPIRUN
bin_SCRIPTS = $(MPI_BENCHES)
noinst_SCRIPTS = $(MPI_DEMOS)
CLEANFILES += $(MPI_BENCHES) $(MPI_DEMOS) $(addprefix pgshim-derived.,$(mpi_names)) \
	$(addprefix pgshim-traffic.,$(mpi_names)) $(addprefix pgshim-instructions.,$(mpi_names)) \
	$(addprefix pgshim-passing.,$(mpi_names))
endif

$(addprefix pgshim-bench.,$(mpi_names)): pgshim-bench.%: $(PGSHIM_BENCH_SRC) libbench.la libengines.la
	$(AM_V_CCLD)$(mpi_link) $(filter %.c,$^) .libs/libbench.a .libs/libengines.a $(LIBS) -lm
$(addprefix pgshim-demo.,$(mpi_names)): pgshim-demo.%: bench/demo.c
	$(AM_V_CCLD)$(mpi_link) $< -lm
$(addprefix pgshim-derived.,$(mpi_names)): pgshim-derived.%: bench/derived.c libbench.la
	$(AM_V_CCLD)$(mpi_link) $< .libs/libbench.a -lm
$(addprefix pgshim-traffic.,$(mpi_names)): pgshim-traffic.%: bench/traffic.c libbench.la
	$(AM_V_CCLD)$(mpi_link) $< .libs/libbench.a -lm
$(addprefix pgshim-passing.,$(mpi_names)): pgshim-passing.%: bench/passing.c libbench.la
	$(AM_V_CCLD)$(mpi_link) $< .libs/libbench.a -ldl -lm
$(addprefix pgshim-instructions.,$(mpi_names)): pgshim-instructions.%: bench/instructions.c
	$(AM_V_CCLD)$(mpi_link) $<
pgshim-bench pgshim-demo: %: %.$(firstword $(mpi_names))
	$(AM_V_GEN)cp $< $@
dist_man_MANS += man/pgshim-bench.1

# pg-bench reaches libpg through the API alone; libengines gives it parsing and sockets.
bin_PROGRAMS += pg-bench
pg_bench_SOURCES = \
	bench/pg_bench.c \
	bench/pg_plan.c bench/pg_plan.h \
	bench/pg_start.c bench/pg_start.h
pg_bench_LDADD = libbench.la libpg.a libengines.la $(LIBPG_LIBS)
dist_man_MANS += man/pg-bench.1
EXTRA_DIST += bench/gloo/allreduce.py

# For scripts/bench-peers, which builds what it needs.
EXTRA_DIST += bench/peers/figure.py bench/peers/floor.c bench/peers/results.py
CLEANFILES += bench-floor

bench-floor: bench/peers/floor.c
	$(AM_V_CCLD)$(CC) -I. $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $<

# For scripts/simulate, likewise. SimGrid loads it as the program, and it is preloaded too.
SIM_SRC = bench/sim/link.c bench/sim/link.h bench/sim/main.c bench/sim/simgrid.h bench/sim/work.c \
	bench/sim/work.h
EXTRA_DIST += $(SIM_SRC) bench/sim/dragonfly.xml bench/sim/fat-tree.xml
CLEANFILES += pgshim-sim.so

pgshim-sim.so: $(SIM_SRC) libengines.la
	$(AM_V_CCLD)smpicc -DSMPI_NO_OVERRIDE_MALLOC -I. $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) \
		-fvisibility=default $(LDFLAGS) -o $@ $(filter %.c,$^) .libs/libengines.a $(LIBS) \
		-Wl,--wrap=core_wait_slow_step,--wrap=memcpy,--wrap=mmap,--wrap=munmap
