import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILD, ROOT, assertBetween, test, until } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';

const LIBRARY = path.join(BUILD, 'libflamewell-markers.so');

function summary(sandbox, ...words) {
  const answer = sandbox.json(['spans', '--summary', '--range', 'all', ...words]);
  const byName = (pick) => Object.fromEntries(answer.rows.map((row) => [row.name, pick(row)]));
  const said = JSON.stringify(answer.warnings);
  return { ...answer, said, sums: byName((row) => row), calls: byName((row) => row.calls) };
}

/** The share of a function's own samples that carry this task. */
function shareInTask(sandbox, name, task, where = 'comm=tasks') {
  const self = (matchers) => sandbox.json(['report', '--range', 'all', '--where', matchers]).rows
    .find((row) => row.name === name && row.image === 'tasks')?.self ?? 0;
  return self(`${where},task="${task}"`) / self(where);
}

function record(sandbox, script, flags = []) {
  compile(sandbox, 'tasks');
  return sandbox.flamewell(['record', '--markers', ...flags, '--', 'sh', '-c', script]);
}

test('flamewell.h builds strictly, links to nothing, and does nothing alone', ['g++'], (sandbox) => {
  sandbox.write('one.c', '#include "flamewell.h"\nvoid other(void);\n'
  + 'int main(void) { FLAMEWELL_TASK("a"); other(); return flamewell_is_recording() + 2 * flamewell_load("/none"); }\n');
  sandbox.write('two.c', '#include "flamewell.h"\nvoid other(void);\nvoid other(void) { flamewell_range_end(flamewell_range_begin("b")); }\n');
  for (const compiler of ['gcc -std=c89', 'g++ -std=c++98 -x c++', 'gcc -DFLAMEWELL_DISABLE', 'gcc -static']) {
    sandbox.sh(`${compiler} -O2 -Wall -Wextra -pedantic -Wshadow -Wconversion -Werror -I '${ROOT}/src/markers' one.c two.c && ./a.out`);
  }
});

test('the library harms no host when nobody listens', (sandbox) => {
  compile(sandbox, 'tasks');
  const env = { FLAMEWELL_MARKERS: LIBRARY };
  assert.equal(JSON.parse(sandbox.run(['./tasks', 'time', '10'], { env }).stdout).heard, 0);
  sandbox.sh('./tasks misuse; ./tasks threads 5; (ulimit -f 1; ./tasks misuse); (ulimit -v 30000; ./tasks misuse)', { env });
  sandbox.sh('./tasks misuse; ./tasks interrupted 100000', { env: { ...env, FLAMEWELL_MARKERS_SOCKET: '0:flamewell-test-nobody' } });
  assert.deepEqual(sandbox.run(['readelf', '-d', LIBRARY]).stdout.match(/(?<=Shared library: \[)lib[^.]*/g), ['libc']);
});

test('300 frames of two nested tasks, across windows, and their samples', ['bpf'], (sandbox) => {
  record(sandbox, './tasks pipeline', ['--window', '100ms']);
  const { calls, sums, lost, warnings } = summary(sandbox);
  assert.deepEqual([calls, lost, warnings], [{ frame: 300, decode: 300, filter: 300 }, 0, []]);
  assert.equal(sums.decode.self, sums.decode.total - sums.filter.total);
  assert.equal(sums.filter.self, sums.filter.total);
  assertBetween(sums.filter.total, 300 * 0.6e6, sums.frame.total, 'the time in filter');
  assert.deepEqual([shareInTask(sandbox, 'decode', 'decode'), shareInTask(sandbox, 'filter', 'filter')], [1, 1]);
  const nested = "SELECT count(*) FROM spans WHERE name = 'filter' AND parent IN (SELECT id FROM spans WHERE name = 'decode')";
  assert.equal(sandbox.flamewell(['sql', nested, '--format', 'csv']).stdout.trim().split(/\s+/).pop(), '300');
});

test('threads, forks, exec, another user, a kill and misuse', ['bpf', 'unshare'], (sandbox) => {
  fs.chmodSync(sandbox.dir, 0o755);
  // While the recorder is stopped, these processes come and go before it hears of them.
  const { stderr } = record(sandbox, './tasks threads 40; ./tasks interrupted 50000; '
    + 'kill -STOP $PPID; ./tasks family; ./tasks misuse; kill -CONT $PPID');
  const { calls, sums, lost, said } = summary(sandbox);
  const { handler, ...exact } = calls;
  assert.deepEqual(exact, {
    left: 1, right: 1, 'in thread': 400, 'handed over': 40, 'left open': 1,
    parent: 1, forked: 140, cloned: 7, 'after close': 3, 'before exec': 1, 'after exec': 5, killed: 1,
    '[no name]': 1, ['x'.repeat(1023)]: 1, '\x1b[2J\n;\ufffd': 1, deep: 256, interrupted: 50000,
  });
  assert.ok(handler > 0 || lost > 44, 'a handler\'s markers are either there or counted as lost');
  assert.deepEqual(Object.keys(sums).filter((name) => sums[name].estimated).sort(), ['before exec', 'killed', 'left open']);
  assert.ok(sums.killed.total >= 250e6);
  assert.match(said, /over 256 were open/);
  assert.match(stderr, /whose end was not seen/);
  assertBetween(shareInTask(sandbox, 'filter', 'left'), 0.3, 0.7, 'the share of one thread');
});

test('a job with other thread ids, another clock and no way to the socket', ['bpf', 'unshare'], (sandbox) => {
  const time = fs.existsSync('/proc/self/ns/time') ? '--time --monotonic 86400' : '';
  record(sandbox, `unshare --pid --net ${time} --fork ./tasks threads 0`);
  const { calls, sums } = summary(sandbox);
  assert.deepEqual(calls, { left: 1, right: 1, 'left open': 1 });
  assertBetween(sums.left.total, 50e6, 60e9, 'its time');
  assert.equal(shareInTask(sandbox, 'filter', ''), 0);
});

test('a program pauses its recording, and endless names are merged', ['bpf'], (sandbox) => {
  const { stderr } = record(sandbox, './tasks paused; ./tasks names');
  const { calls, samples, said } = summary(sandbox);
  assert.deepEqual([calls.seen, calls.unseen, calls['request 0'], samples], [5, undefined, 1, 10005]);
  assertBetween(calls['request #'], 5900, 6000, 'the merged tasks');
  assert.match(said, /keep numbers and ids out/);
  assert.match(stderr, /paused its own recording/);
  const names = sandbox.json(['report']).rows.map((row) => row.name);
  assert.deepEqual([names.includes('filter'), names.includes('decode')], [true, false]);
});

test('a wait counts only between a program\'s pauses', ['bpf'], (sandbox) => {
  const seconds = Number(record(sandbox, './tasks gaps', ['--types', 'offcpu', '--window', '200ms']).stdout);
  const { total } = sandbox.json(['report', '--where', 'task=asleep']);
  assertBetween(total / 1e9, seconds / 2, seconds + 0.01, 'the sleep');
});

test('sums are exact past the cap on spans, and what found no room is counted', ['bpf'], (sandbox) => {
  compile(sandbox, 'tasks');
  sandbox.flamewell(['record', '--markers', '--', './tasks', 'flood', '2200000']);
  const { calls, lost, sums } = summary(sandbox);
  assertBetween(lost, 200_000, 250_000, 'the lost markers');
  assert.equal(2 * calls.flood - Number(sums.flood.estimated) + lost, 4_400_000);
  assert.equal(sums.flood.exact_percentiles, false);
});

test('a service feeds daemons that come and go, and a recording', ['bpf'], async (sandbox) => {
  compile(sandbox, 'tasks');
  const [service, stranger] = [0, 1].map(() => sandbox.start(['./tasks', 'service'], { env: { LIBRARY } }));
  await until(() => [service, stranger].every((each) => each.output === 'heard=0\n'), 'the services');
  const run = (name, count) => {
    service.stdin.write(`${name} ${count}\n`);
    return until(() => service.output.includes(`did ${name}\n`), name);
  };
  const serve = () => sandbox.serve(['--pid', String(service.pid), '--freq', '499']);
  stranger.stdin.write('stranger 1\n');

  const first = await serve();
  await run('first', 10);
  sandbox.flamewell(['ctl', 'pause']);
  await run('unheard', 0);
  sandbox.flamewell(['ctl', 'resume']);
  await run('resumed', 20);
  sandbox.flamewell(['ctl', 'flush']);
  first.kill('SIGKILL');
  await first.ended;

  const second = await serve();
  const source = async () => (await second.get('/api/v1/status')).sources.find((each) => each.name === 'tasks');
  await until(async () => sandbox.flamewell(['ctl', 'flush']) && (await source()).active, 'the second daemon to read');
  await run('second', 30);
  sandbox.flamewell(['ctl', 'flush']);
  assert.deepEqual(summary(sandbox).calls, { first: 10, resumed: 20, second: 30 });
  assertBetween(shareInTask(sandbox, 'filter', 'second'), 0.2, 0.5, 'the share of the last task');
  assert.equal(stranger.output, 'heard=0\n');

  const recording = sandbox.start([second.spawnfile, 'record', '--db', 'own.db', '--markers', '--pid', String(service.pid)]);
  await until(async () => sandbox.flamewell(['ctl', 'flush']) && !(await source()).active, 'the daemon to give way');
  await run('recorded', 40);
  recording.kill('SIGINT');
  await recording.ended;
  assert.deepEqual(summary(sandbox, '--db', 'own.db').calls, { recorded: 40 });
});

test('a wait that has not ended keeps its task, at a pause and a change of options', ['bpf'], async (sandbox) => {
  compile(sandbox, 'tasks');
  const service = sandbox.start(['./tasks', 'sleepers'], { env: { FLAMEWELL_MARKERS: LIBRARY } });
  await sandbox.serve(['--pid', String(service.pid), '--types', 'offcpu', '--window', '1m']);
  await until(() => service.output, 'the service to sleep');
  for (let freq = 50; freq < 55; freq++) sandbox.flamewell(['ctl', 'set', `freq=${freq}`]);
  const asleep = () => sandbox.json(['report', '--range', 'all', '--type', 'offcpu', '--where', 'task=asleep']).total;
  const before = asleep();
  sandbox.flamewell(['ctl', 'pause']);
  assert.ok(before > 0 && asleep() > before, 'each of the windows has a part of the wait');
});

test('a forged region costs the collector little, and the answer says what is missing', ['bpf'], (sandbox) => {
  const forge = (scene) => {
    sandbox.flamewell(['record', '--db', scene, '--markers', '--', compile(sandbox, 'forged_markers'), scene]);
    return summary(sandbox, '--db', scene);
  };
  const [loop, deep] = ['loop', 'deep'].map(forge);
  assert.equal(loop.samples, 2 * 256);
  assert.match(loop.said, /wrote over their memory/);
  assertBetween(deep.samples, 80_000, 132_000, 'the open tasks');
  assert.equal(deep.samples + deep.lost, 4096 * 256);
});
