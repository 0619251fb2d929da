libspillwayd_la_SOURCES += \
	%D%/backlog.c %D%/backlog.h \
	%D%/brick_view.c \
	%D%/conflicts.c %D%/conflicts.h \
	%D%/copies.c \
	%D%/directories.c \
	%D%/directory_map.c \
	%D%/drain_barrier.c %D%/drain_barrier.h \
	%D%/garbage.c %D%/garbage.h \
	%D%/lost_bricks.c %D%/lost_bricks.h \
	%D%/names.c \
	%D%/occupant.c \
	%D%/out_of_order.c %D%/out_of_order.h \
	%D%/plan.c %D%/plan.h \
	%D%/point.c %D%/point.h \
	%D%/point_aggregation.c %D%/point_aggregation.h \
	%D%/point_choice.c %D%/point_choice.h \
	%D%/point_report.c %D%/point_report.h \
	%D%/replay.c %D%/replay.h \
	%D%/report_aggregator.c %D%/report_aggregator.h \
	%D%/report_channel.c %D%/report_channel.h \
	%D%/report_exchange.c %D%/report_exchange.h \
	%D%/reports.c %D%/reports.h \
	%D%/revisions.c %D%/revisions.h \
	%D%/stale_replica.c %D%/stale_replica.h \
	%D%/tree.c %D%/tree.h
