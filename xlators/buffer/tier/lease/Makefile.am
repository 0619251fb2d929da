libxlator_tier_la_LIBADD += liblease.la liblease-tls.la $(URING_LIBS)
libxlator_tier_la_SOURCES += \
	%D%/append.c %D%/append.h \
	%D%/call.c %D%/call.h \
	%D%/channel.c %D%/channel.h \
	%D%/gather.c %D%/gather.h \
	%D%/grant.c %D%/grant.h \
	%D%/lease.c %D%/lease.h \
	%D%/listener.c %D%/listener.h \
	%D%/location.c %D%/location.h \
	%D%/piece.c %D%/piece.h \
	%D%/replica.c %D%/replica.h \
	%D%/ring.c %D%/ring.h \
	%D%/server.c %D%/server.h \
	%D%/session.c %D%/session.h \
	%D%/stale_size.c %D%/stale_size.h
