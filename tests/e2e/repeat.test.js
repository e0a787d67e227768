import assert from 'node:assert/strict';
import fs from 'node:fs';
import { FLAMEWELL, assertBetween, test, until } from '../lib/harness.js';
import { compile, exported, recorded } from '../lib/stacks.js';

const timeIn = (sandbox, range, name) => sandbox.json(['report', '--range', range]).rows.find((row) => row.name === name)?.total / 1e9;
const linesOf = (sandbox, name) => fs.readFileSync(sandbox.path(name), 'utf8').trim().split('\n');
const wholeJobs = (sandbox) => sandbox.run(['sqlite3', 'flamewell.db', 'SELECT whole_job FROM run WHERE finish_order ORDER BY finish_order'])
  .stdout.trim().split('\n').map(Number);

test('--repeat makes a whole run of each repetition, and all are the snapshot and @last', ['bpf', 'sqlite3'], (sandbox) => {
  compile(sandbox, 'spin');
  const { stderr } = sandbox.flamewell(['record', '--repeat', '4', '--save', 'four', '--', './spin', '0.1']);
  const [, wall, cpu] = stderr.match(/4 of 4 runs, each: wall time ([\d.]+ m?s) \+\/- .*, CPU time (\d+) ms \+\/- /);
  assertBetween(Number(cpu), 100, 130, 'the CPU time of a run');
  assert.ok(!wall.endsWith('ms') || parseFloat(wall) >= 100, stderr);
  assert.deepEqual(wholeJobs(sandbox), [1, 1, 1, 1]);
  for (const range of ['@four', '@last']) assertBetween(timeIn(sandbox, range, 'hot'), 0.32, 0.5, `the time in ${range}`);
  exported(sandbox, ['--focus', '^hot$']).expect(100, 100, 'spin;_start;...;main;hot');
});

test('every repetition starts as the first did, and leaves out what earlier ones left running', ['bpf'], (sandbox) => {
  compile(sandbox, 'spin', { as: 'straggler' });
  sandbox.run(['mkfifo', 'go', 'done']);
  sandbox.write('job', `
    echo $(ulimit -Sn; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd) >>state
    if mkdir once; then (read line <go; ./straggler 0.1; echo >done) & else echo >go; read line <done; fi`);
  sandbox.sh(`ulimit -Sn 500; exec '${FLAMEWELL}' record --repeat 2 -- sh job`);
  const [first, second] = linesOf(sandbox, 'state');
  assert.match(first, /^500 SigBlk: 0+ /);
  assert.equal(second, first);
  assert.equal(exported(sandbox).count('straggler'), 0);
});

test('a repetition that fails ends it, and is not among the whole ones', ['bpf', 'sqlite3'], (sandbox) => {
  const { stderr } = sandbox.flamewell(['record', '--repeat', '5', '--', 'sh', '-c', 'echo x >>runs; [ $(wc -l <runs) -lt 3 ] || exit 9'], { status: 9 });
  assert.match(stderr, /run 3 .*left out of @last[^]*2 of 5 runs/);
  sandbox.flamewell(['record', '--repeat', '5', '--', 'false'], { status: 1 });
  sandbox.flamewell(['record', '--', 'sh', '-c', 'kill -9 $$'], { status: 137 });
  assert.deepEqual(wholeJobs(sandbox), [1, 1, 0, 0]);
  assert.match(sandbox.flamewell(['record', '--repeat', '2', '--pid', String(process.pid)], { status: 2 }).stderr, /only a command/);
});

test('Ctrl-C ends the repetitions, even if the job catches it and exits with 0', ['bpf', 'sqlite3'], async (sandbox) => {
  const record = sandbox.start([FLAMEWELL, 'record', '--repeat', '5', '--', 'sh', '-c',
    'echo x >>runs; mkdir once && exit; trap "exit 0" INT; echo ready; while :; do sleep 0.02; done']);
  await until(() => record.output.includes('ready'), 'the second run');
  record.kill('SIGINT');
  assert.equal(await record.ended, 'SIGINT');
  assert.equal(linesOf(sandbox, 'runs').length, 2);
  assert.deepEqual(wholeJobs(sandbox), [1]);
});

test('--schedule collects only in its periods, and makes no whole job', ['bpf', 'sqlite3'], (sandbox) => {
  const busy = sandbox.start([compile(sandbox, 'spin'), '60']);
  const stacks = recorded(sandbox, ['--pid', String(busy.pid), '--window', '5m', '--schedule', '0.2:100ms:1', '--schedule', '0.4:0.1:2']);
  stacks.expect(90, 100, 'spin;_start;...;main;hot');
  const { from, to, total } = sandbox.json(['report']);
  assert.ok(Date.parse(to) - Date.parse(from) > 900, `${from}..${to}`);
  assertBetween(total / 1e9, 0.01, 0.5, 'the time that was sampled');

  assert.match(sandbox.flamewell(['record', '--schedule', '60:1:1', '--', 'true']).stderr, /ended before --schedule/);
  assert.equal(sandbox.json(['report']).total, 0);
  assert.deepEqual(wholeJobs(sandbox), [0, 0]);
});

test('--no-kernel counts time in the kernel to the call that entered it', ['bpf'], (sandbox) => {
  const stacks = recorded(sandbox, ['--no-kernel', '--', 'dd', 'if=/dev/zero', 'of=/dev/null', 'bs=1M', 'count=5000']);
  assert.equal(stacks.count('*_[k]'), 0);
  stacks.expect(70, 100, 'dd;...;__libc_start_main;...;*read');
});
