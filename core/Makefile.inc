libengines_la_SOURCES += \
	core/alone.c \
	core/bcast.c core/bcast.h \
	core/call.h \
	core/claim.c core/claim.h \
	core/clock.h \
	core/coll.c core/coll.h \
	core/collectives.def \
	core/conf.c core/conf.h \
	core/coord.c core/coord.h \
	core/edges.h \
	core/engine.h \
	core/format.h \
	core/ledger.c core/ledger.h \
	core/link.c core/link.h \
	core/log.c core/log.h \
	core/misspelt.c \
	core/mover.c core/mover.h \
	core/outlook.c core/outlook.h \
	core/parcels.h \
	core/parse.c core/parse.h \
	core/pcontrol.h \
	core/place.c core/place.h \
	core/program.h \
	core/route.c core/route.h \
	core/scratch.c core/scratch.h \
	core/settings.c core/settings.def core/settings.h \
	core/size_class.h \
	core/site.c core/site.h \
	core/status.c core/status.h \
	core/text.c core/text.h \
	core/thread.h \
	core/util.h \
	core/vendor.c core/vendor.h \
	core/wait.c core/wait.h \
	core/net/door.c core/net/door.h \
	core/net/gate.c core/net/gate.h \
	core/net/sha256.c core/net/sha256.h \
	core/net/socket.c core/net/socket.h \
	core/net/token.c core/net/token.h \
	core/reduce/avx2.c \
	core/reduce/avx512.c \
	core/reduce/form.h \
	core/reduce/half.h \
	core/reduce/kernels.h \
	core/reduce/mean.c core/reduce/mean.h \
	core/reduce/portable.c \
	core/reduce/reduce.c core/reduce/reduce.h \
	core/reduce/scalar.c
