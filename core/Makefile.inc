libengines_la_SOURCES += \
	core/bcast.c core/bcast.h \
	core/call.c core/call.h \
	core/claim.c core/claim.h \
	core/clock.h \
	core/coord.c core/coord.h \
	core/counters.c core/counters.h \
	core/door.c core/door.h \
	core/engine.h \
	core/format.h \
	core/gate.c core/gate.h \
	core/ledger.c core/ledger.h \
	core/link.c core/link.h \
	core/log.c core/log.h \
	core/parse.c core/parse.h \
	core/pcontrol.h \
	core/half.h \
	core/kernels.h core/kernels_form.h core/kernels_scalar.c \
	core/kernels_avx2.c core/kernels_avx512.c core/kernels_portable.c \
	core/mean.c core/mean.h \
	core/place.c core/place.h \
	core/reduce.c core/reduce.h \
	core/route.c core/route.h \
	core/schedule.c core/schedule.h core/schedule_halving.c core/schedule_plan.c \
	core/schedule_ring.c core/schedule_steps.c core/schedule_steps.h core/schedule_tree.c \
	core/schedule_frame.c core/schedule_lookout.c \
	core/settings.c core/settings.h core/settings.def \
	core/sha256.c core/sha256.h \
	core/socket.c core/socket.h \
	core/status.c core/status.h \
	core/thread.h \
	core/token.c core/token.h \
	core/text.c core/text.h \
	core/util.h \
	core/wait.c core/wait.h
