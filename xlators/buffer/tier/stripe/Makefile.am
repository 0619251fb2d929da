libxlator_tier_la_SOURCES += \
	%D%/barrier.c %D%/barrier.h \
	%D%/fops.c %D%/fops.h \
	%D%/layout.c %D%/layout.h \
	%D%/pause.c %D%/pause.h \
	%D%/removal.c %D%/removal.h
