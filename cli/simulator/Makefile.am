libcli_la_SOURCES += \
	%D%/belady.c %D%/belady.h \
	%D%/queue.c %D%/queue.h \
	%D%/runs.c %D%/runs.h \
	%D%/scenario.c %D%/scenario.h \
	%D%/server.c \
	%D%/simulate.c \
	%D%/simulation.c %D%/simulation.h \
	%D%/trace.c %D%/trace.h
