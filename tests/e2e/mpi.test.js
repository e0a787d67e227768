// The ranks of a parallel job, each under a recorder of its own.
import assert from 'node:assert/strict';
import path from 'node:path';

import { assertBetween, FLAMEWELL, ROOT, test, WORKLOADS } from '../lib/harness.js';

const MPIRUN = ['mpirun', '--allow-run-as-root', '--oversubscribe', '--mca', 'oob_tcp_if_include', 'lo'];
const CALLS = 'event:syscalls:sys_enter_getppid';

function build(sandbox) {
  sandbox.run(['gcc', '-O2', '-pthread', '-o', 'grow', path.join(WORKLOADS, 'grow.c')]);
}

/** Few enough calls that each is a sample, so the sums are exact. */
function callsByRank(sandbox, range, ...flags) {
  const report = sandbox.json(['report', '--range', range, '--type', CALLS, '--focus', 'calls', '--by', 'label:rank', ...flags]);
  return Object.fromEntries(report.rows.map((row) => [row.name, row.total]));
}

function runsOf(sandbox, range, ...flags) {
  const diff = sandbox.json(['diff', range, range, '--type', CALLS, ...flags]);
  return diff.new.runs;
}

test('four ranks under mpirun race to make one snapshot, which is one run', ['bpf', 'mpirun'], (sandbox) => {
  build(sandbox);
  const launch = (ranks, ...flags) => sandbox.run([...MPIRUN, '-n', ranks, FLAMEWELL, 'record', '--types', `cpu,${CALLS}`,
    '--save', 'job', ...flags, '--', 'sh', '-c', 'exec ./grow calls 1$OMPI_COMM_WORLD_RANK']);
  assert.match(launch('4', '--append').stderr, /rank 3: \d+ samples/);
  assert.deepEqual(sandbox.json(['snapshot', 'list']).rows.map((one) => one.name), ['job']);
  for (const range of ['@job', '@last', 'all']) assert.deepEqual(callsByRank(sandbox, range), { 0: 10, 1: 11, 2: 12, 3: 13 });
  assert.equal(runsOf(sandbox, '@job'), 1);

  launch('2', '--replace', '--repeat', '3');
  for (const range of ['@job', '@last']) assert.deepEqual(callsByRank(sandbox, range), { 0: 30, 1: 33 });
  assert.equal(runsOf(sandbox, '@job'), 3);

  sandbox.flamewell(['export', '--range', '@job', '--format', 'flamewell', '-o', 'job.flamewell']);
  sandbox.flamewell(['import', 'job.flamewell', '--save', 'job', '--db', 'copy.db']);
  assert.deepEqual(callsByRank(sandbox, '@job', '--db', 'copy.db'), { 0: 30, 1: 33 });
  assert.equal(runsOf(sandbox, '@job', '--db', 'copy.db'), 3);
});

test('a run is whole only once every rank is, and a rank that comes again begins the next', ['bpf'], (sandbox) => {
  build(sandbox);
  const task = (rank) => sandbox.flamewell(['record', '--types', CALLS, '--save', 'job', ...(rank ? [] : ['--append']), '--', './grow', 'calls', '10'],
    { env: { SLURM_JOB_ID: '7', SLURM_STEP_ID: '0', SLURM_PROCID: String(rank), SLURM_STEP_NUM_TASKS: '2' } });
  task(0);
  assert.ok(!runsOf(sandbox, '@job'));
  task(1);
  assert.equal(runsOf(sandbox, '@job'), 1);
  task(0);
  assert.deepEqual(callsByRank(sandbox, '@job'), { 0: 20, 1: 10 });
  assert.deepEqual(callsByRank(sandbox, '@last'), { 0: 10 });
});

test('each launcher\'s variables give the rank, and many ranks on a host sample more slowly', ['bpf'], (sandbox) => {
  for (const [env, flags, rank, rate] of [
    [{ PMI_RANK: '5', PMI_SIZE: '40', MPI_LOCALNRANKS: '40', SLURM_PROCID: '0', SLURM_STEP_ID: '0' }, [], '5', 99],
    [{ PMIX_RANK: '6', PMIX_NAMESPACE: 'a' }, ['--label', 'rank=mine'], 'mine', 999],
    [{ SLURM_PROCID: '0', SLURM_JOB_ID: '7', PMI_RANK: 'junk' }, [], null, 999],
  ]) {
    sandbox.flamewell(['record', ...flags, '--', 'sh', '-c', 'i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done'], { env });
    const report = sandbox.json(['report', '--where', `rank="${rank ?? ''}"`]);
    assert.ok(report.samples > 0, `samples of rank ${rank}`);
    assertBetween(report.samples / report.total * 1e9, rate * 0.8, rate * 1.2, 'the rate');
  }
});

test('--summary prints the sums of this recording alone, to stderr', ['bpf'], (sandbox) => {
  build(sandbox);
  sandbox.flamewell(['import', path.join(ROOT, 'tests/fixtures/gpu-trace.txt'), '--save', 'job']);
  const done = sandbox.flamewell(['record', '--summary', '--group', 'libc|gpu', '--trace', 'libc.so.6:getppid', '--repeat', '2',
    '--save', 'job', '--append', '--', './grow', 'calls', '25']);
  assert.equal(done.stdout, '');
  assert.match(done.stderr, /^ +50 .* 100\.0% +libc\|gpu\n\nlibc\|gpu:\ncalls .*\n +50 .* 100\.0% .* getppid\n\n/m);
});
