libspillwayd_la_SOURCES += \
	%D%/accounting.c %D%/accounting.h \
	%D%/aggregator.c %D%/aggregator.h \
	%D%/digest.c %D%/digest.h \
	%D%/digest_channel.c %D%/digest_channel.h \
	%D%/evaluation.c %D%/evaluation.h \
	%D%/excess.c %D%/excess.h \
	%D%/exchange.c %D%/exchange.h \
	%D%/heartbeat.c %D%/heartbeat.h \
	%D%/job_table.c %D%/job_table.h \
	%D%/learned.c %D%/learned.h \
	%D%/queries.c %D%/queries.h \
	%D%/shares.c %D%/shares.h \
	%D%/tickets.c %D%/tickets.h \
	%D%/times.c %D%/times.h
