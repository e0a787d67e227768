// Generated code, named by perf maps and jitdumps. Every job runs as in a container: with pids and
// a /tmp of its own, which are gone the moment that it ends.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { FLAMEWELL, WORKLOADS, test, until } from '../lib/harness.js';
import { compile, exported, recorded } from '../lib/stacks.js';

const NEEDS = ['bpf', 'unshare', 'setpriv'];
const JAVA = [...NEEDS, 'java', 'javac'];
const NODE = ['node', '--no-turbo-inlining', '-e', fs.readFileSync(path.join(WORKLOADS, 'jit/shop.cjs'), 'utf8'), '-', '1'];
const FRAMES = '-XX:+PreserveFramePointer';
const MAP_AT_EXIT = ['-XX:+UnlockDiagnosticVMOptions', '-XX:+DumpPerfMapAtExit'];
const AS_NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];

function contained(argv, before = ':') {
  return ['unshare', '--pid', '--kill-child', '--mount-proc', 'sh', '-ec',
    `mount -t tmpfs none /tmp; ${before}; exec "$@"`, 'sh', ...argv];
}

function smallJit(sandbox, orders, { flags = [], before } = {}) {
  if (!fs.existsSync(sandbox.path('small_jit'))) compile(sandbox, 'jit/small_jit', { as: 'small_jit' });
  return recorded(sandbox, [...flags, '--', ...contained(['./small_jit', ...orders], before)]);
}

/** Checks how the samples in generated code divide among names, to within `slack` percent. */
function expectShares(stacks, shares, slack = 8) {
  const all = stacks.count('enter_code;*;native_work');
  assert.ok(all > 50, `${stacks}`);
  let named = 0;
  for (const [name, share] of Object.entries(shares)) {
    const count = stacks.count(`main;...;enter_code;${name};native_work`);
    assert.ok(Math.abs(100 * count / all - share) <= slack, `${name} has ${count} of ${all}:\n${stacks}`);
    named += count;
  }
  assert.equal(named, all, `other names in:\n${stacks}`);
}

function java(sandbox, flags, seconds) {
  fs.chmodSync(sandbox.dir, 0o755);
  sandbox.run(['javac', '-d', '.', path.join(WORKLOADS, 'jit/Shop.java')]);
  // The folder is out of reach by its path, once /tmp is covered.
  return ['sh', '-ec', 'cp Shop.class /tmp; cd /tmp; exec "$@"', 'sh',
    'java', '-XX:-Inline', '-XX:+UseSerialGC', ...flags, 'Shop', ...seconds.map(String)];
}

test('a perf map is followed as it grows, reuses an address and is emptied', NEEDS, (sandbox) => {
  const stacks = smallJit(sandbox, ['map:0:first', 'run:0:250', 'half:1:sec', 'run:1:250', 'rest:ond',
    'map:0:third', 'run:0:250', 'truncate', 'map:1:fourth with a longer name than those before it', 'run:1:250']);
  expectShares(stacks, { first: 25, second: 25, third: 25, 'fourth with*': 25 });
  assert.doesNotMatch(stacks.stderr, /no names/);
});

test('a jitdump dates its code exactly, however late it is written', NEEDS, (sandbox) => {
  const turns = Array(40).fill(['load:0:short', 'run:0:3', 'load:0:long', 'run:0:9']).flat();
  const stacks = smallJit(sandbox, [...turns, 'load:1:moved', 'move:1:2', 'run:2:120', 'run:1:200'],
    { flags: ['--window', '100ms'] });
  expectShares(stacks, { short: 15, long: 45, moved: 15, '[jit]': 25 }, 6);
});

test('a map that is written at exit names the windows before it', NEEDS, (sandbox) => {
  const stacks = smallJit(sandbox, ['run:0:600', 'half:0:at exit'], { flags: ['--window', '100ms'] });
  expectShares(stacks, { 'at exit': 100 });
  assert.match(stacks.stderr, new RegExp(`\\b${stacks.total} samples`));
});

test('windows wait on for one process after the large map of another has been let go', NEEDS, (sandbox) => {
  compile(sandbox, 'jit/small_jit', { as: 'small_jit' });
  const stacks = recorded(sandbox, ['--window', '200ms', '--', ...contained(['sh', '-c', `
    ./small_jit run:0:300 'sh:until [ -e over ]; do sleep 0.1; done' map:0:slow &
    ./small_jit run:0:300 'sh:sleep 0.5; seq -f "%.0f00 40 f" 600000 >$MAP' map:0:quick
    sleep 1; touch over; wait`])]);
  expectShares(stacks, { slow: 50, quick: 50 });
});

test('a forked child has its parent\'s code and its own', NEEDS, (sandbox) => {
  expectShares(smallJit(sandbox, ['map:0:inherited', 'fork', 'run:0:200', 'map:0:own', 'run:0:200']),
    { inherited: 50, own: 50 });
});

test('code that is mapped twice from a memfd is named', NEEDS, (sandbox) => {
  expectShares(smallJit(sandbox, ['memfd', 'map:0:mapped twice', 'run:0:200']), { 'mapped twice': 100 });
});

test('a map that cannot be trusted gives no names, and hangs nothing', NEEDS, (sandbox) => {
  const lie = 'echo "$CODE 40 lie"';
  for (const [orders, note, before] of [
    [[], /have its runtime write a perf map/, 'for i in $(seq 28672 32767); do printf "%x00000000 ffffffff lie\\n" $i; done >/tmp/perf-1.map; sleep 0.1'],
    [[`sh:${lie} >/tmp/x; chown 65534 /tmp/x; mv /tmp/x $MAP`], /another user's/],
    [[`sh:${lie} >/tmp/x; ln -s /tmp/x $MAP`], /no regular file/],
    [['sh:mkfifo $MAP'], /no regular file/],
    [['sh:mknod $MAP c 1 5'], /no regular file/],
    [['sh:truncate -s 1T $MAP'], /have its runtime write a perf map/],
  ]) {
    const stacks = smallJit(sandbox, [...orders, 'run:0:150'], { before });
    expectShares(stacks, { '[jit]': 100 });
    assert.match(stacks.stderr, note);
  }
});

test('a map of millions of lines is read to its end', NEEDS, (sandbox) => {
  const stacks = smallJit(sandbox, ['sh:seq -f "%.0f00 40 f" 2000000 >$MAP', 'map:0:last', 'run:0:150']);
  expectShares(stacks, { last: 100 });
});

test('node has one name for a function in all tiers, from a map or a jitdump', NEEDS, (sandbox) => {
  for (const flag of ['--perf-basic-prof', '--perf-prof']) {
    const stacks = recorded(sandbox, ['--', ...contained([NODE[0], flag, '--interpreted-frames-native-stack', ...NODE.slice(1)])]);
    stacks.expect(50, 100, 'node::Start*;...;handleRequest;priceBasket');
    stacks.expect(0, 1, '[jit]');
    stacks.expect(0, 3, '[incomplete*');
  }
});

test('tiny functions keep their callers as they begin and end', NEEDS, (sandbox) => {
  const script = `const inner = (x) => x * 3 | 0, middle = (x) => inner(x) + inner(x + 1) | 0;
    function outer(sum) { for (let i = 0; i < 1e6; i++) sum = sum + middle(i) | 0; return sum; }
    while (process.cpuUsage().user < 8e5) outer(0);`;
  const stacks = recorded(sandbox, ['--', ...contained(['node', '--perf-basic-prof', '--no-turbo-inlining', '-e', script])]);
  stacks.expect(5, 100, 'outer;middle;inner');
  stacks.expect(0, 1, 'outer;inner');
});

test('a jitdump gives lines', NEEDS, (sandbox) => {
  const stacks = recorded(sandbox, ['--window', '100ms', '--', ...contained([NODE[0], '--perf-prof', ...NODE.slice(1)])]);
  assert.match(sandbox.flamewell(['report', '--range', '@last', '--by', 'line']).stdout, /\[eval\]:4\b/, `${stacks}`);
});

test('node without a map keeps its native frames, and is told the cure', NEEDS, (sandbox) => {
  const stacks = recorded(sandbox, ['--', ...NODE]);
  stacks.expect(50, 100, 'node::Start*;...;[jit]');
  assert.match(stacks.stderr, /start node with --perf-basic-prof/);
});

test('a JVM\'s map at exit names the whole run', JAVA, (sandbox) => {
  const stacks = recorded(sandbox, ['--window', '200ms', '--', ...contained(java(sandbox, [FRAMES, ...MAP_AT_EXIT], [1, 0]))]);
  stacks.expect(50, 100, 'JavaMain;...;StubRoutines*;*;*Shop.priceBasket*');
  assert.doesNotMatch(stacks.stderr, /Java/);
});

test('Java stacks without frame pointers are cut, not guessed', JAVA, (sandbox) => {
  const stacks = recorded(sandbox, ['--', ...contained(java(sandbox, [], [0.6, 0]))]);
  stacks.expect(40, 100, 'java;[incomplete: no frame pointer];[jit]');
  assert.equal(stacks.count('[jit];...;[jit]'), 0);
  assert.match(stacks.stderr, /--jvm-maps.*-XX:\+PreserveFramePointer/);
});

test('--jvm-maps asks a JVM of another user, and again for new code', JAVA, (sandbox) => {
  const argv = contained([...AS_NOBODY, ...java(sandbox, [FRAMES], [1, 2])]);
  const { stdout } = sandbox.flamewell(['record', '--jvm-maps', '--', ...argv]);
  assert.equal(stdout, 'started\n');
  exported(sandbox).expect(15, 40, 'JavaMain;...;*Shop.priceBasket*');
  exported(sandbox).expect(35, 70, 'JavaMain;...;*Shop.shipOrder*');
});

test('--jvm-maps sends no signal where it would do harm', JAVA, (sandbox) => {
  const refusing = sandbox.flamewell(['record', '--jvm-maps', '--',
    ...contained(java(sandbox, [FRAMES, '-XX:+DisableAttachMechanism'], [0.8, 0]))]);
  assert.equal(refusing.stdout, 'started\n');
  assert.match(refusing.stderr, /without -XX:\+DisableAttachMechanism/);

  // It only looks like a JVM, and SIGQUIT would end it.
  compile(sandbox, 'jit/small_jit', { as: 'libjvm.so' });
  sandbox.flamewell(['record', '--jvm-maps', '--', './libjvm.so', 'run:0:600']);
});

test('serve --jvm-maps names a JVM that was there first', JAVA, async (sandbox) => {
  const jvm = sandbox.start(contained([...AS_NOBODY, ...java(sandbox, [FRAMES], [60, 0])]));
  await until(() => jvm.output.includes('started'), 'the JVM');
  await sandbox.serve(['--pid', String(jvm.pid), '--jvm-maps', '--window', '500ms', '--freq', '199']);
  await until(() => {
    const { stdout } = sandbox.run([FLAMEWELL, 'export', '--format', 'folded'], { status: null });
    return /JavaMain;.*Shop\.priceBasket/.test(stdout);
  }, 'named Java frames');
  assert.equal(jvm.output, 'started\n');
});
