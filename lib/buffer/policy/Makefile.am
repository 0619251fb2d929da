libbuffer_la_SOURCES += \
	%D%/capacity.c %D%/capacity.h \
	%D%/checkpoint_names.c %D%/checkpoint_names.h \
	%D%/demotion_rate.c %D%/demotion_rate.h \
	%D%/fair_share.c %D%/fair_share.h \
	%D%/forecast.c %D%/forecast.h \
	%D%/host_count.c %D%/host_count.h \
	%D%/job_capacity.c %D%/job_capacity.h \
	%D%/job_order.h \
	%D%/placement.c %D%/placement.h \
	%D%/revision.h \
	%D%/tiering.c %D%/tiering.h \
	%D%/versions.c %D%/versions.h
