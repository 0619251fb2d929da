libspillwayd_la_SOURCES += \
	%D%/accounting.c %D%/accounting.h \
	%D%/digest.c %D%/digest.h \
	%D%/evaluation.c %D%/evaluation.h \
	%D%/excess.c %D%/excess.h \
	%D%/exchange.c %D%/exchange.h \
	%D%/heartbeat.c %D%/heartbeat.h \
	%D%/job_table.c %D%/job_table.h \
	%D%/queries.c %D%/queries.h \
	%D%/times.c %D%/times.h
