libcli_la_SOURCES += \
	%D%/bricks.c %D%/bricks.h \
	%D%/connections.c %D%/connections.h \
	%D%/paused.c %D%/paused.h \
	%D%/restart.c %D%/restart.h \
	%D%/rolling.c %D%/rolling.h \
	%D%/volfiles.c %D%/volfiles.h
