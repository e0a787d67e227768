// Runs on each CPython that tests/workloads/python/interpreters finds.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { WORKLOADS, test, until } from '../lib/harness.js';
import { recorded } from '../lib/stacks.js';

const SHAPES = path.join(WORKLOADS, 'python/shapes.py');
const DEBIAN = '/usr/bin/python3';
const FOUND = [...execFileSync(path.join(WORKLOADS, 'python/interpreters'), { encoding: 'utf8' })
  .matchAll(/^(\d+) (\S+) (.*)$/gm)].map(([, minor, flags, python]) => ({ minor: Number(minor), flags, python }));
const isSupported = ({ minor, flags }) => minor >= 8 && minor <= 13 && flags === '-';

function refusal({ minor, flags }) {
  if (minor < 8) return /is older than/;
  if (minor > 13) return /is newer than/;
  return flags.includes('t') ? /is a free-threaded build/ : /is a debug build/;
}

/** Until an interpreter is indexed its samples have no Python frames, so that is done first. */
function recordWarm(sandbox, python, args, flags = []) {
  sandbox.flamewell(['record', '--', python, '-c', 'pass']);
  return recorded(sandbox, [...flags, '--', python, ...args]);
}

/** Each shape burns `seconds`, so that is what its chain must hold. */
function expectSeconds(stacks, seconds, chain) {
  assert.ok(stacks.count(chain) >= seconds * 999 * 0.6, `${stacks.count(chain)} samples with ${chain}\n${stacks}`);
}

function expectShapes(sandbox, { minor, python }, flags) {
  const seconds = 0.08;
  const stacks = recordWarm(sandbox, python, [SHAPES, String(seconds), 'callback', 'generator',
    'coroutine', 'unicode', 'calls', 'entries', 'fork', 'threads', 'reuse', 'deep'], flags);
  // From 3.11 on, Python calls Python with no native frame between, and names are qualified.
  const [calls, inClass] = minor >= 11 ? [';', 'Café.'] : [';...;', ''];
  const chain = (...names) => names.join(calls);

  for (const wanted of [
    `_start;...;PyEval_EvalCode;...;${chain('<module>', 'callback', 'repeat', '*<lambda>')};*;...;${chain('key', 'spin')}`,
    `${chain('generator', 'repeat')};*;...;${chain('produce', 'spin')}`,
    `coroutine;...;awaiting;...;${chain('awaited', 'repeat', 'spin')}`,
    `unicode;...;*<lambda>;...;${chain(`${inClass}__init__`, `${inClass}計算𠮷`, 'spin')}`,
    `${chain('calls', 'repeat', '*<lambda>')};...;${chain('fibonacci', 'fibonacci')}`,
    chain('<module>', 'fork', 'repeat', 'spin'),
    '*_bootstrap;...;without_gil;...;deflate',
    `*_bootstrap;...;${chain('with_gil', 'repeat', 'spin')}`,
    minor >= 11 ? '<module>;deep;descend{201};repeat;spin' : `descend;...;descend;...;${chain('repeat', 'spin')}`,
  ]) expectSeconds(stacks, seconds, wanted);
  expectSeconds(stacks, seconds / 2, chain('made_even', 'even'));
  expectSeconds(stacks, seconds / 2, chain('made_odd_', 'odd'));
  for (const wrong of ['made_even;...;odd', 'made_odd_;...;even', 'with_gil;...;deflate',
    'without_gil;...;spin', 'same;same', '__init__;Café.__init__']) stacks.expect(0, 0, wrong);
  stacks.expect(0, 3, '[incomplete: *]');
  stacks.expect(0, 0.5, '[incomplete: Python frames not matched]');
}

for (const found of FOUND.filter(isSupported)) {
  test(`Python frames of ${found.python}`, ['bpf'], (sandbox) => expectShapes(sandbox, found, []));
}

test('Python frames join stacks that are walked from copies', ['bpf', DEBIAN], (sandbox) => {
  expectShapes(sandbox, FOUND.find(({ python }) => python === fs.realpathSync(DEBIAN)), ['--unwind', 'copy']);
});

test('a sample in the interpreter or in a stripped library counts for its Python line', ['bpf', DEBIAN], (sandbox) => {
  recordWarm(sandbox, DEBIAN, [SHAPES, '0.3', 'with_gil', 'without_gil']);
  const source = fs.readFileSync(SHAPES, 'utf8').split('\n');
  const report = sandbox.flamewell(['report', '--range', '@last', '--by', 'line', '--top', '2']).stdout;
  for (const text of ['# the hot line', 'zlib.compress']) {
    assert.match(report, new RegExp(`shapes.py:${source.findIndex((line) => line.includes(text)) + 1}\\b`));
  }
});

test('a Python stack that is too deep keeps its leaf end and says so', ['bpf', DEBIAN], (sandbox) => {
  const stacks = recordWarm(sandbox, DEBIAN, [SHAPES, '0.2', 'too_deep']);
  expectSeconds(stacks, 0.2, '[incomplete: too deep];descend{1022};repeat;spin');
});

test('the code of a subinterpreter stays native, and its caller is kept', ['bpf', DEBIAN], (sandbox) => {
  const stacks = recordWarm(sandbox, DEBIAN, [SHAPES, '0.2', 'subinterpreter']);
  expectSeconds(stacks, 0.2, '_start;...;<module>;subinterpreter;...;_PyEval_EvalFrameDefault');
});

test('Python scripts that live for milliseconds have their frames', ['bpf', DEBIAN], (sandbox) => {
  sandbox.write('brief.py', 'import time\ndef brief():\n until = time.thread_time() + 0.005\n while time.thread_time() < until: pass\nbrief()');
  sandbox.flamewell(['record', '--', DEBIAN, 'brief.py']);
  const stacks = recorded(sandbox, ['--', 'sh', '-c', `for i in $(seq 60); do ${DEBIAN} -S brief.py; done`]);
  expectSeconds(stacks, 0.3, '<module>;brief');
});

test('a Python process that was there before us, under another name', ['bpf', DEBIAN], async (sandbox) => {
  fs.copyFileSync(DEBIAN, sandbox.path('server'));
  const child = sandbox.start([sandbox.path('server'), '-uc', 'def serve():\n print("up")\n while True: pass\nserve()']);
  await until(() => child.output.includes('up'), 'Python to start');
  recorded(sandbox, ['--pid', String(child.pid), '--duration', '1s']);
  recorded(sandbox, ['--pid', String(child.pid), '--duration', '1s']).expect(70, 100, '<module>;serve');
});

for (const { python } of FOUND.filter(isSupported).filter(({ minor }) => minor >= 12)) {
  test(`the perf trampolines of ${python} hide no Python frame`, ['bpf'], (sandbox) => {
    sandbox.flamewell(['record', '--', python, '-c', 'pass']);
    const stacks = recorded(sandbox, ['--', 'sh', '-c', 'echo $$ >pid; exec "$@"', 'sh', python, '-X', 'perf', SHAPES, '0.2', 'callback']);
    fs.rmSync(`/tmp/perf-${fs.readFileSync(sandbox.path('pid'), 'utf8').trim()}.map`, { force: true });
    expectSeconds(stacks, 0.2, '<module>;...;callback;...;repeat;...;key;...;spin');
    stacks.expect(0, 10, 'py::*');
  });
}

for (const found of FOUND.filter((each) => !isSupported(each))) {
  const { python } = found;
  test(`${python} has native frames and a warning`, ['bpf', python], (sandbox) => {
    const stacks = recorded(sandbox, ['--', python, '-c', 'def work(): sum(range(3000000))\nwork()']);
    assert.match(stacks.stderr, refusal(found));
    stacks.expect(50, 100, '_PyEval_EvalFrameDefault');
    stacks.expect(0, 0, 'work');
  });
}
