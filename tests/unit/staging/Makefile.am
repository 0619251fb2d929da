check_PROGRAMS += \
	%D%/test_boxes
%C%_test_boxes_LDADD = libstaged.la $(LDADD)
