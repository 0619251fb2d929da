check_PROGRAMS += \
	%D%/test_boxes \
	%D%/test_broker \
	%D%/test_index \
	%D%/test_memory
%C%_test_boxes_LDADD = libstaged.la $(LDADD)
%C%_test_broker_LDADD = libstaged.la libstaging-client.la $(LDADD)
%C%_test_index_LDADD = libstaged.la $(LDADD)
%C%_test_memory_LDADD = libstaged.la $(LDADD)
EXTRA_DIST += %D%/fixture.h
