libengines_la_SOURCES += \
	shm/bcast.c shm/eager.c shm/move.c shm/pair.c shm/reduce.c shm/single.c shm/stream.c \
	shm/edges.c shm/letters.h shm/message.c shm/message.h shm/pipe.h shm/scan.c \
	shm/arena.c shm/arena.h shm/heap.c shm/heap.h shm/kit.c shm/kit.h shm/lines.c shm/lines.h \
	shm/board/board.c shm/board/board.h shm/board/fold.c shm/board/loans.c shm/board/notice.c \
	shm/board/find.c shm/board/hold.c shm/board/notice.h shm/board/state.h shm/board/task.c shm/board/vote.c \
	shm/copy.c shm/copy.h shm/cpu.c shm/cpu.h shm/style.c shm/style.h \
	shm/engine.c shm/shm.h shm/state.h \
	shm/exchange.h shm/failure.c shm/ring.c shm/ring.h shm/room.c shm/spill.c \
	shm/model.c shm/model.h \
	shm/segment.c shm/segment.h \
	shm/tree.c shm/tree.h

check_PROGRAMS += shm-model
shm_model_SOURCES = bench/shm_model.c
shm_model_LDADD = libengines.la
