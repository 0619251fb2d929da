# Turns etc/spillway.conf into its manual page. Each paragraph is a comment, and then its keys.
1i\
.TH SPILLWAY.CONF 5 "" Spillway "File Formats"\
.SH NAME\
spillway.conf \\- Spillway's settings on one host\
.SH DESCRIPTION\
.ad l
s/\\/\\e/g
s/^$/.PP/
s/^#\?\([a-z-]*\) =\(.*\)/.RS\n\\fB\1\\fR =\2\n.RE/
s/^# /\\\&/
