"""Burns the same CPU time in each of several shapes of stack. Arguments: seconds, then shapes."""
import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[1])
DATA = os.urandom(100_000)


def repeat(work, seconds=SECONDS):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        work()


def spin():
    sum(range(20_000))  # the hot line


def key(item):
    spin()
    return item


def callback():
    repeat(lambda: sorted([1, 2], key=key))


def produce():
    while True:
        yield spin()


def generator():
    repeat(produce().__next__)


async def awaited():
    await asyncio.sleep(0)
    repeat(spin)


async def awaiting():
    await awaited()


def coroutine():
    asyncio.run(awaiting())


class Café:
    def __init__(self):
        self.計算𠮷()

    def 計算𠮷(self):
        spin()


def unicode():
    repeat(lambda: Café())


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls():
    repeat(lambda: sum(map(fibonacci, range(8))) + fibonacci(14))


def same(item):
    return item


def entries():
    """Spends its time on the way into the eval loop and out of it."""
    repeat(lambda: list(map(same, range(5000))), 3 * SECONDS)


def without_gil():
    repeat(lambda: zlib.compress(DATA))


def with_gil():
    repeat(spin)


def threads():
    done = threading.Event()
    busy = [threading.Thread(target=work) for work in (without_gil, with_gil)]
    for thread in busy + [threading.Thread(target=done.wait) for _ in range(200)]:
        thread.start()
    for thread in busy:
        thread.join()
    done.set()


def fork():
    for _ in range(10):
        if not os.fork():
            repeat(spin, SECONDS / 10)
            os._exit(0)
        os.wait()


def even():
    repeat(spin, 0.002)


def odd():
    repeat(spin, 0.002)


def reuse():
    """Each function is freed before the next is made, which then gets its addresses."""
    for i in range(int(SECONDS / 0.002)):
        kind, scope = ("even", "odd_")[i % 2], {"work": (even, odd)[i % 2]}
        exec(f"def made_{kind}(): work()\nmade_{kind}()", scope)
        scope.clear()


def descend(depth):
    return descend(depth - 1) if depth else repeat(spin)


def deep():
    descend(200)


def too_deep():
    sys.setrecursionlimit(5000)
    descend(1500)


def subinterpreter():
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    module = __import__(name)
    other = module.create()
    module.run_string(other, f"""import time
until = time.thread_time() + {SECONDS}
while time.thread_time() < until: sum(range(20_000))""")
    module.destroy(other)


for shape in sys.argv[2:]:
    globals()[shape]()
