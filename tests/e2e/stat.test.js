// `stat`, `events` and the daemon's event rates, on the software events that every kernel has.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { FLAMEWELL, WORKLOADS, assertBetween, test, until } from '../lib/harness.js';

const PAGES = 2000;
const SLACK = 150;

function build(box) {
  box.run(['cc', '-O1', '-pthread', '-o', 'faults', path.join(WORKLOADS, 'fault_on_cue.c')]);
  return [box.path('faults'), String(PAGES)];
}

/** Starts the workload. It gains `cue()`, which has it fault 3 * PAGES times. */
async function startWorkload(box, prefix = []) {
  const child = box.start([...prefix, ...build(box)]);
  const rounds = () => child.output.split('ready').length - 1;
  await until(rounds, 'the workload');
  child.cue = () => {
    const before = rounds();
    child.stdin.write('\n');
    return until(() => rounds() > before, 'a round of faults');
  };
  return child;
}

const count = (box, args, options) => JSON.parse(box.flamewell(['stat', '--format', 'json', ...args], options).stdout);

async function startStat(box, args) {
  const child = box.start([FLAMEWELL, 'stat', '--format', 'json', '-o', 'out.json', ...args]);
  await until(() => /counting until/.test(child.output), 'stat to count');
  child.rows = async () => {
    assert.equal(await child.ended, 0, child.output);
    return JSON.parse(fs.readFileSync(box.path('out.json'))).rows;
  };
  return child;
}

test('page faults agree with perf stat within 1%, and system calls exactly', ['root', 'cc', 'perf'], (box, t) => {
  const job = ['--', ...build(box)];
  const theirs = Number(box.run(['perf', 'stat', '-x,', '-e', 'page-faults', ...job], { input: '\n\n' }).stderr.split(',')[0]);
  const { rows: [faults, calls] } = count(box, ['-e', 'page-faults', '-e', 'syscalls:sys_enter_madvise', ...job], { input: '\n\n' });
  t.diagnostic(`perf: ${theirs}, flamewell: ${faults.value}`);
  assert.ok(theirs > 6 * PAGES);
  assertBetween(faults.value / theirs, 0.99, 1.01, 'our share of perf\'s count');
  assert.deepEqual([faults.running_share, faults.supported, faults.reason], [1, true, null]);
  assert.equal(calls.value, 6, calls.reason);
});

test('the command keeps its status, and its stdout only with -o', ['root'], async (box) => {
  const args = ['stat', '-e', 'faults,absent/event=1/', '--format', 'json'];
  const job = ['--', 'sh', '-c', 'echo hello; exit 7'];
  const piped = box.flamewell([...args, ...job], { status: 7 });
  const [faults, absent] = JSON.parse(piped.stdout).rows;
  assert.ok(faults.value > 0);
  assert.deepEqual([absent.event, absent.value, absent.supported], ['absent/event=1/', null, false]);
  assert.match(absent.reason, /no PMU driver/);
  assert.match(piped.stderr, /^hello\n.*not counted/);
  assert.equal(box.flamewell([...args, '-o', 'out.json', ...job], { status: 7 }).stdout, 'hello\n');
  assert.equal(JSON.parse(fs.readFileSync(box.path('out.json'))).rows.length, 2);

  assert.match(box.flamewell(['stat', '--', './absent'], { status: 127 }).stderr, /cannot run/);
  assert.match(box.flamewell(['stat', '-o', '/dev/full', '--', 'true'], { status: 1 }).stderr, /No space/);
  for (const [wrong, status, words] of [
    [['-e', 'page-fault'], 2, /did you mean page-faults\?/],
    [['--per', 'process'], 2, /need --pid or --all/],
    [['--all', '--pid', '1'], 2, /name one thing/],
    [['-o', 'absent/out'], 1, /cannot write absent\/out: No such file/],
  ]) {
    assert.match(box.flamewell(['stat', ...wrong, '--', 'touch', 'ran'], { status }).stderr, words);
  }
  assert.deepEqual(fs.readdirSync(box.dir), ['out.json']);

  const stat = box.start([FLAMEWELL, 'stat', '--', 'sh', '-c', 'echo up; exec sleep 60']);
  await until(() => /up/.test(stat.output), 'the job');
  stat.kill('SIGTERM');
  assert.equal(await stat.ended, 128 + 15);
  await until(() => /page-faults +\d/.test(stat.output), 'the counts');
});

test('intervals and CPUs add up to the total', ['root', 'cc'], (box) => {
  const job = ['--', 'sh', '-c', '(echo; sleep 0.15; echo) | "$@"', 'sh', ...build(box)];
  const { intervals, rows } = count(box, ['-e', '{page-faults,task-clock}', '--interval', '20ms', '--per', 'cpu', ...job]);
  const faults = (some) => some.filter((row) => row.event === 'page-faults').reduce((sum, row) => sum + row.value, 0);
  assert.ok(intervals.length > 1);
  assertBetween(faults(rows), 6 * PAGES, 6.5 * PAGES, 'the faults on all CPUs');
  assertBetween(faults(intervals.flatMap((interval) => interval.rows)) / faults(rows), 0.99, 1.01, 'the intervals\' share');
  const lines = box.flamewell(['stat', '-e', 'cs', '-I', '20ms', '--format', 'csv', '--', 'sleep', '0.1']).stdout.trim().split('\n');
  assert.match(lines.shift(), /^time,event,value,running_share,supported,reason,/);
  for (const line of lines) assert.match(line, /^[\d.]+,cs,\d+,1,true,,/);
});

test('--pid takes in threads and children, old and new', ['root', 'cc'], async (box) => {
  const workload = await startWorkload(box);
  const stat = await startStat(box, ['-e', 'faults', '--pid', workload.pid, '--per', 'thread']);
  await workload.cue();
  workload.stdin.end();
  const rows = await stat.rows();
  assert.deepEqual(rows.map((row) => row.comm).sort(), ['faults', 'old-child', 'old-thread']);
  for (const row of rows) assertBetween(row.value, PAGES, PAGES + SLACK, row.comm);
});

test('without root it counts what it may, and says why not the rest', ['root', 'setpriv'], (box) => {
  const level = Number(fs.readFileSync('/proc/sys/kernel/perf_event_paranoid'));
  fs.chmodSync(box.dir, 0o755);
  fs.copyFileSync(FLAMEWELL, box.path('flamewell'));
  const [faults, switches] = JSON.parse(box.run(['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups',
    './flamewell', 'stat', '-e', 'faults,cs', '--format', 'json', '--', 'true']).stdout).rows;
  if (level <= 2) assert.deepEqual([faults.value > 0, faults.user_only], [true, level === 2]);
  if (level >= 2) assert.deepEqual([switches.value, switches.cause], [null, 'permissions']);
});

test('events lists what stat can count, and checks a set', ['root'], (box) => {
  const { rows } = box.json(['events']);
  const row = (name) => rows.find((one) => one.event === name);
  assert.ok(row('page-faults').count && row('page-faults').sample && row('sched:sched_switch').count);
  for (const one of rows) assert.equal(one.supported, one.reason === null, one.event);
  const [cycles] = count(box, ['-e', 'cycles', '--', 'true']).rows;
  assert.deepEqual([row('cycles').supported, row('cycles').reason], [cycles.supported, cycles.reason]);
  assert.match(box.flamewell(['events', 'major']).stdout, /^event .*\nmajor-faults +software +count, sample/);
  assert.equal(box.json(['events', '--check', 'cs,faults']).fits, true);
  assert.deepEqual(box.json(['events', '--check', 'cs,absent/x/'], { status: 1 }).rows.map((one) => one.fits), [true, false]);
});

test('the daemon keeps the rates of its scope, but not of a pause', ['bpf', 'cc'], async (box) => {
  const workload = await startWorkload(box);
  const server = await box.serve(['--pid', workload.pid, '--window', '200ms', '--events', 'faults,absent/x/']);
  const counters = async () => {
    box.flamewell(['ctl', 'flush']);
    const answer = await server.get('/api/v1/counters?range=all');
    return { ...Object.fromEntries(answer.series.map((series) => [series.name, series])), warnings: answer.warnings };
  };
  box.flamewell(['ctl', 'pause']);
  await workload.cue();
  box.flamewell(['ctl', 'resume']);
  const quiet = await counters();
  assert.deepEqual([quiet['event:faults'].max, quiet['event:faults'].unit], [0, 'count/s']);
  assert.match(quiet.warnings.join(), /absent\/x\/: not counted: no PMU driver/);
  await workload.cue();
  assert.ok((await counters())['event:faults'].max > 0);
  assert.match((await server.get('/api/v1/status')).sources.find((source) => source.name === 'event-counts').detail, /1 of 2/);

  assert.match(box.flamewell(['ctl', 'set', 'events=task-clok'], { status: 2 }).stderr, /did you mean task-clock/);
  box.flamewell(['ctl', 'set', 'events=task-clock']);
  await workload.cue();
  const busy = await counters();
  assertBetween(busy['cpus-used'].max * 1e9 / busy['event:task-clock'].max, 0.9, 1.1, 'CPUs used against task-clock');
});
