"""Prints, for real code, its line table and the line that Python itself gives each instruction."""
import argparse
import dis


def lines_of(code):
    if hasattr(code, "co_lines"):
        return [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    starts, lines = dict(dis.findlinestarts(code)), []
    for offset in range(0, len(code.co_code), 2):
        lines.append(starts.get(offset) or lines[-1])
    return lines


def show(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    lines = lines_of(code)
    print(code.co_firstlineno, len(table), len(lines), *table, *lines)
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            show(constant)


with open(argparse.__file__) as source:
    show(compile(source.read(), "real", "exec"))
show(compile("def jumps(a):\n while a:" + "\n" * 70000 + "  a = [" + "a," * 300 + "]", "far", "exec"))
