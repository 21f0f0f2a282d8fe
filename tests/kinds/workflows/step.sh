#!/bin/sh
# The one step of every workflow. Files in the directory $1 tell it to wait or to fail.
touch "$1/started"
while [ -e "$1/wait" ]; do sleep 0.1; done
[ -e "$1/fail" ] && exit 1
echo 42
