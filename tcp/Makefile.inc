libengines_la_SOURCES += \
	tcp/link.c tcp/tcp.h \
	tcp/mesh.c tcp/mesh.h \
	tcp/network.c tcp/network.h
