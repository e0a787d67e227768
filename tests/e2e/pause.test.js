import assert from 'node:assert/strict';
import fs from 'node:fs';
import { assertBetween, test, until } from '../lib/harness.js';
import { compile, exported } from '../lib/stacks.js';

/** A daemon that watches a shell, and `run(line)`, which has that shell run a line to its end. */
async function watchedShell(sandbox, flags) {
  const shell = sandbox.start(['sh']);
  await sandbox.serve(['--pid', String(shell.pid), '--window', '5m', ...flags]);
  let lines = 0;
  return async (line) => {
    shell.stdin.write(`${line}\necho ran ${++lines}\n`);
    await until(() => shell.output.includes(`ran ${lines}\n`), line);
  };
}

const report = (sandbox, where) => sandbox.json(['report', '--range', 'all', '--where', where]);

test('a pause samples nothing, and what began during it is in scope and whole afterwards', ['bpf'], async (sandbox) => {
  for (const as of ['before', 'during', 'orphan']) compile(sandbox, 'spin', { as });
  sandbox.run(['mkfifo', 'go']);
  const run = await watchedShell(sandbox, ['--freq', '999']);
  await run('./before 0.1');
  sandbox.flamewell(['ctl', 'pause']);
  assertBetween(report(sandbox, 'comm=before').total / 1e9, 0.06, 0.15, 'the time before the pause');
  // Its parent is gone by the time of the resume, so /proc would not show whose it is.
  await run('./during 0.1; (sh -c "read line <go; ./orphan 0.1; touch done" &)');
  sandbox.flamewell(['ctl', 'resume']);
  await run('echo >go');
  await until(() => fs.existsSync(sandbox.path('done')), 'the orphan');
  sandbox.flamewell(['ctl', 'flush']);
  assert.equal(report(sandbox, 'comm=during').total, 0);
  assertBetween(report(sandbox, 'comm=orphan').total / 1e9, 0.06, 0.15, 'the time after the pause');
  exported(sandbox, ['--range', 'all', '--focus', '^hot$']).expect(100, 100, '_start;...;main;hot');
});

test('new options hold from the moment that they are set, also for running processes', ['bpf'], async (sandbox) => {
  const dd = 'dd if=/dev/zero of=/dev/null bs=1M count=3000';
  const count = 'i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done';
  const run = await watchedShell(sandbox, ['--types', 'gpu', '--label', 'step=0']);
  const set = (...pairs) => pairs.forEach((pair) => sandbox.flamewell(['ctl', 'set', pair]));
  await run(dd);
  set('freq=500', 'label=step=1', 'types=cpu');
  await run(`${dd}; ${count}`);
  set('freq=2000', 'no-kernel=true', 'label=step=2');
  await run(`${dd}; ${count}`);
  set('schedule=1h:1:1', 'label=step=3');
  await run(dd);
  sandbox.flamewell(['ctl', 'flush']);

  assert.equal(report(sandbox, 'step=~"0|3",comm=dd').samples, 0);
  for (const [step, rate, kernel] of [[1, 500, [50, 100]], [2, 2000, [0, 0]]]) {
    const { samples, total } = report(sandbox, `step=${step},comm=sh`);
    assertBetween(1e9 * samples / total, rate * 0.95, rate * 1.05, `the rate of step ${step}`);
    exported(sandbox, ['--range', 'all', '--where', `step=${step},comm=dd`]).expect(...kernel, '*_[k]');
  }
});
