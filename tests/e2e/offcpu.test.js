import assert from 'node:assert/strict';
import fs from 'node:fs';
import { FLAMEWELL, assertBetween, sleep, test, until } from '../lib/harness.js';
import { compile, exported } from '../lib/stacks.js';

const assertNear = (value, truth, what) => assertBetween(value, truth * 0.97, truth * 1.03, what);
const report = (sandbox, ...query) => sandbox.json(['report', '--range', 'all', '--type', 'offcpu', ...query]);
const stacksOf = (sandbox, where = '') => exported(sandbox, ['--range', 'all', '--type', 'offcpu', '--where', where]);
const secondsOf = (answer) => (Date.parse(answer.to) - Date.parse(answer.from)) / 1000;

/** Records a mode of the workload, and returns what that measured itself. */
function recordWaits(sandbox, flags, ...args) {
  return JSON.parse(sandbox.flamewell(['record', ...flags, '--', compile(sandbox, 'waits'), ...args]).stdout);
}

/** Starts a command, and returns once it has said `waiting` and all its threads sleep. */
async function asleep(sandbox, argv) {
  const child = sandbox.start(argv);
  await until(() => child.output.includes('waiting') && fs.readdirSync(`/proc/${child.pid}/task`)
    .every((tid) => /^State:\tS/m.test(fs.readFileSync(`/proc/${child.pid}/task/${tid}/status`, 'utf8'))), 'it to sleep');
  return child;
}

test('long, short and mixed sleeps come out within 3%, under whole stacks', ['bpf'], (sandbox) => {
  const truth = recordWaits(sandbox, ['--types', 'offcpu', '--window', '200ms'], 'sleeps', '1');
  const stacks = stacksOf(sandbox);
  for (const [name, { off, wall }] of Object.entries(truth.functions)) {
    // The kernel's CPU clock may start at the wake-up, so the truth lies between these two.
    assertBetween(stacks.count(`waits;clone*;...;work;...;${name}`), off * 0.97, Math.min(off * 1.1, wall * 1.03), `${stacks}\n${name}`);
  }
  assertNear(stacks.count('long_sleep;...;hrtimer_nanosleep_[k];...;[sleeping]'), 350e6 * truth.functions.long_sleep.calls, 'the sleep itself');
  assertNear(stacks.count('waits;_start;...;main'), Math.max(...Object.values(truth.threads).map(({ wall }) => wall)), 'the wait for the threads');
  assert.equal(report(sandbox, '--where', 'thread=long').estimated, false);
  assert.equal(report(sandbox).lost, 0);
  assert.equal(report(sandbox, '--by', 'label:wait', '--where', 'thread=long').rows[0].name, 'sleep');
});

test('time on a CPU and off it add up to the wall time, and rivals wait for the CPU', ['bpf'], (sandbox) => {
  const { threads } = recordWaits(sandbox, ['--types', 'cpu,offcpu', '--freq', '4999'], 'rivals', '0.6');
  for (const [name, { wall }] of Object.entries(threads)) {
    const where = `thread=${name}`;
    const waiting = report(sandbox, '--where', `${where},wait=cpu`).total;
    assertNear(sandbox.json(['report', '--type', 'cpu', '--where', where]).total + waiting, wall, `the time of ${name}`);
    assert.ok(waiting > wall / 4, `${name} waited ${waiting} ns`);
    stacksOf(sandbox, where).expect(90, 100, 'work;spin;...;[waiting for a CPU]');
  }
});

test('a flood of waits is sampled without bias, and only it is marked as estimated', ['bpf'], (sandbox) => {
  const { threads } = recordWaits(sandbox, ['--types', 'offcpu'], 'pipe', '100000');
  for (const [name, { wall, cpu }] of Object.entries(threads)) {
    const answer = report(sandbox, '--where', `thread=${name}`);
    assertBetween(answer.total + cpu, wall * 0.95, wall * 1.05, `the time of ${name}`);
    assert.deepEqual([answer.estimated, answer.lost], [true, 0]);
    stacksOf(sandbox, `thread=${name}`).expect(95, 100, `work;${name}`);
  }
  assert.equal(report(sandbox, '--where', 'thread=waits').estimated, false);
});

test('a wait for a disk is I/O, also without kernel frames', ['bpf'], (sandbox, t) => {
  compile(sandbox, 'waits');
  const hasDisk = sandbox.sh('df --output=source .').stdout.includes('/dev/');
  if (!hasDisk || sandbox.run(['./waits', 'disk', '1'], { status: null }).status) return t.skip('needs a disk under $TMPDIR');
  sandbox.flamewell(['record', '--types', 'offcpu', '--no-kernel', '--', './waits', 'disk', '20']);
  stacksOf(sandbox, 'thread=writer,wait=io').expect(90, 100, 'write_block;...;[waiting for I/O]');
  stacksOf(sandbox).expect(0, 0, '*_[k]');
});

test('threads that slept before and never wake fill each window, but not a pause', ['bpf'], async (sandbox) => {
  const child = await asleep(sandbox, [compile(sandbox, 'waits'), 'forever', '1']);
  const server = await sandbox.serve(['--pid', String(child.pid), '--window', '200ms', '--label', 'step=0']);
  const ctl = (...args) => sandbox.flamewell(['ctl', ...args]);
  const steps = [['set', 'types=offcpu', 'label=step=1'], ['pause'], ['set', 'label=step=2'], ['resume'],
    ['set', 'label=step=3'], ['set', 'types=cpu', 'label=step=4']];
  const times = [];
  for (const step of steps) {
    const before = Date.now();
    ctl(...step);
    times.push([before, Date.now()]);
    if (times.length === 1) await until(async () => (await server.get('/api/v1/status')).sources.some(({ name, active }) => name === 'offcpu' && active), 'the status');
    await sleep(times.length === 1 ? 700 : 100);
  }
  ctl('flush');
  for (const [step, first, last] of [[1, 0, 1], [2, 3, 4], [3, 4, 5]]) {
    const stacks = stacksOf(sandbox, `thread=stuck,step=${step}`);
    stacks.expect(100, 100, 'waits;clone*;...;work;never_wakes;...;[sleeping]');
    assertBetween(stacks.total / 1e6, times[last][0] - times[first][1], times[last][1] - times[first][0], `step ${step}`);
  }
  assert.equal(report(sandbox, '--where', 'step=~"0|4"').total, 0);
  const from = Math.ceil(times[0][1] / 200) * 200;
  for (const [start, length] of [[from, 200], [from + 200, 200], [from + 40, 60]]) {
    const range = [start, start + length].map((time) => new Date(time).toISOString()).join('..');
    assertNear(sandbox.json(['report', '--type', 'offcpu', '--range', range, '--where', 'thread=stuck']).total, length * 1e6, range);
  }
});

test('Python frames are on waits that end and on those that do not', ['bpf', '/usr/bin/python3'], async (sandbox) => {
  const child = await asleep(sandbox, ['/usr/bin/python3', '-uc', `
import threading, time
def deadlocked(): threading.Event().wait()
def napping():
    while True: time.sleep(0.01)
threading.Thread(target=deadlocked).start()
print('waiting')
napping()`]);
  // Until an interpreter is indexed its stacks have no Python frames.
  sandbox.flamewell(['record', '--', '/usr/bin/python3', '-c', 'pass']);
  sandbox.flamewell(['record', '--types', 'offcpu', '--pid', String(child.pid), '--duration', '600ms']);
  const answer = sandbox.json(['report']);
  const stacks = exported(sandbox);
  assertNear(stacks.count('python3;clone*;...;deadlocked;...;Event.wait;...;[sleeping]') / 1e9, secondsOf(answer), `${stacks}\nThe deadlock`);
  stacks.expect(25, 50.5, '<module>;...;napping');
});

test('--cgroup takes the sleeping threads below it, and no others', ['bpf'], async (sandbox, t) => {
  const mount = fs.readFileSync('/proc/mounts', 'utf8').match(/^\S+ (\S+) cgroup2 rw/m)?.[1];
  if (!mount) return t.skip('needs a writable cgroup2 mount');
  const name = `flamewell-offcpu-${process.pid}`;
  const member = await asleep(sandbox, [compile(sandbox, 'waits'), 'forever', '1']);
  await asleep(sandbox, ['./waits', 'forever', '1']);
  fs.mkdirSync(`${mount}/${name}/inner`, { recursive: true });
  try {
    fs.writeFileSync(`${mount}/${name}/inner/cgroup.procs`, String(member.pid));
    sandbox.flamewell(['record', '--types', 'offcpu', '--cgroup', `/${name}`, '--duration', '200ms']);
    const answer = sandbox.json(['report', '--by', 'label:cgroup']);
    assert.deepEqual(answer.rows.map((row) => row.name), [`/${name}/inner`]);
    assertNear(answer.total / 1e9, 3 * secondsOf(answer), 'the sleep of three threads');
  } finally {
    member.kill('SIGKILL');
    await member.ended;
    await until(() => !sandbox.run(['rmdir', `${mount}/${name}/inner`, `${mount}/${name}`], { status: null }).status, 'the cgroup to empty');
  }
});

test('what a stalled collector loses is counted', ['bpf'], async (sandbox) => {
  const script = `kill -STOP $PPID; ${compile(sandbox, 'waits')} pipe 50000 >/dev/null; kill -CONT $PPID`;
  const record = sandbox.start([FLAMEWELL, 'record', '--types', 'offcpu', '--freq', '20000', '--', 'sh', '-c', script]);
  assert.equal(await record.ended, 0, record.output);
  const answer = report(sandbox);
  assert.ok(answer.lost > 0 && answer.total > 0, JSON.stringify(answer).slice(0, 400));
  assert.match(answer.warnings.join(), /waits were lost/);
});
