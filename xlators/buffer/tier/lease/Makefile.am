libxlator_tier_la_SOURCES += \
	%D%/grant.c %D%/grant.h \
	%D%/lease.c %D%/lease.h \
	%D%/ring.c %D%/ring.h \
	%D%/server.c %D%/server.h
