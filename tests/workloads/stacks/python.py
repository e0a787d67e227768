# Debian's own stripped CPython, with no flags: Python frames stand among the native ones.
# needs: /usr/bin/python3
# run: /usr/bin/python3 $SRC
# cpu: 1
# expect: 38..55 _start;...;PyEval_EvalCode;<module>;serve;count
# expect: 38..55 _start;...;PyEval_EvalCode;<module>;serve;squeeze;...;deflate
import os
import time
import zlib


def count(until):
    while time.thread_time() < until:
        for _ in range(10_000):
            pass


def squeeze(until, data=os.urandom(100_000)):
    while time.thread_time() < until:
        zlib.compress(data)


def serve():
    count(time.thread_time() + 0.1)
    squeeze(time.thread_time() + 0.1)


for _ in range(5):
    serve()
