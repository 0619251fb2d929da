check_PROGRAMS += %D%/test_scheduler
%C%_test_scheduler_LDADD = libxlator-scheduler.la $(LDADD)
