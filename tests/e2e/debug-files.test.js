// Where debug files are found, whose are trusted, and what they add to stacks and reports.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { FLAMEWELL, WORKLOADS, assertBetween, test, until } from '../lib/harness.js';
import { compile, exported, recorded } from '../lib/stacks.js';

const NEEDS = ['bpf', 'objcopy'];
const INLINED = 'main;called;first;second';
const UNNAMED = '[prog+0x*];[prog+0x*]';
const SOURCE = path.join(WORKLOADS, 'stacks/inlined.c');

/** Builds a stripped `prog` and `prog.debug`, and returns the debug file's place by build id. */
function build(sandbox, { flags = [], link = true } = {}) {
  compile(sandbox, 'stacks/inlined', { as: 'prog', flags: ['-g', ...flags] });
  sandbox.sh(`objcopy --only-keep-debug prog prog.debug
    objcopy --strip-all ${link ? '--add-gnu-debuglink=prog.debug' : ''} prog`);
  const id = sandbox.run(['readelf', '-n', 'prog']).stdout.match(/Build ID: (\w+)/)?.[1] ?? '';
  return `usr/lib/debug/.build-id/${id.slice(0, 2)}/${id.slice(2)}.debug`;
}

const record = (sandbox, ...job) => recorded(sandbox, ['--', ...job]);

test('a debug file without a build id is checked by its CRC, and a stale one is passed over', NEEDS, (sandbox) => {
  build(sandbox, { flags: ['-Wl,--build-id=none', '-Dsecond=stale'] });
  sandbox.sh('mv prog.debug stale');
  build(sandbox, { flags: ['-Wl,--build-id=none'] });
  sandbox.sh('mv prog.debug right; mv stale prog.debug');
  record(sandbox, './prog').expect(90, 100, UNNAMED);
  sandbox.sh('mkdir .debug; mv right .debug/prog.debug');
  record(sandbox, './prog').expect(90, 100, INLINED);
});

test('only the owner of a binary, or root, can give it names', NEEDS, (sandbox) => {
  build(sandbox);
  sandbox.sh(`for copy in planted open own; do mkdir $copy; cp prog prog.debug $copy; done
    chown 1234 planted/prog.debug own/prog own/prog.debug; chmod 666 open/prog.debug`);
  record(sandbox, 'own/prog').expect(90, 100, INLINED);
  const stacks = record(sandbox, 'sh', '-c', './prog & sleep 0.2; planted/prog; open/prog; wait');
  stacks.expect(28, 38, INLINED);
  stacks.expect(60, 70, UNNAMED);
});

test('a binary that is deleted while it runs still finds its debug file', NEEDS, (sandbox) => {
  build(sandbox);
  record(sandbox, 'sh', '-c', 'exec 3<prog; rm prog; exec /proc/self/fd/3').expect(90, 100, INLINED);
});

test('a short-lived container has its debug file found by build id, through its own links', [...NEEDS, 'unshare'], (sandbox) => {
  const byId = build(sandbox, { flags: ['-static'], link: false });
  const script = `mount -t tmpfs none box; mkdir -p box/${path.dirname(byId)} box/volume box/old
    mount -t tmpfs none box/volume; cp prog box; cp prog.debug box/volume/kept
    ln -s /volume/kept box/${byId}; cd box; pivot_root . old; exec /prog`;
  fs.mkdirSync(sandbox.path('box'));
  // With a cold cache, indexing takes long enough for the container to be gone.
  recorded(sandbox, ['--', 'unshare', '--mount', 'sh', '-ec', script], { env: { XDG_CACHE_HOME: sandbox.dir } })
    .expect(85, 100, INLINED);
});

test('what dwz moved to a shared file is found, also once that is installed', [...NEEDS, 'dwz', 'g++'], (sandbox) => {
  const count = 'words::count<*>(*)';
  sandbox.sh(`g++ -O2 -g -I ${WORKLOADS} -o prog ${WORKLOADS}/inlined_templates.cc; cp prog twin
    dwz -m aside -M shared prog twin`);
  const before = record(sandbox, './prog');
  before.expect(90, 100, `main;${count}`);
  assert.equal(before.count('*Mixer*') + before.count('std::map<*'), 0);
  sandbox.sh('mv aside shared');
  const after = record(sandbox, './prog');
  after.expect(10, 90, `${count};std::map<*>::operator[](*)`);
  after.expect(10, 90, `${count};std::sort<*`);
  const short = exported(sandbox, ['--range', '@last', '--names', 'short']);
  short.expect(10, 90, 'main;words::count;std::sort');
  short.expect(1, 90, 'words::count;words::(anonymous namespace)::Mixer::mix');
  exported(sandbox, ['--range', '@last', '--names', 'mangled']).expect(10, 90, 'main;_ZN5words5countIjEEmmT_;_ZNSt3map*');
});

test('MiniDebugInfo names the functions of a stripped binary', [...NEEDS, 'xz'], (sandbox) => {
  build(sandbox, { link: false });
  sandbox.sh('objcopy --strip-debug prog.debug mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz prog');
  const stacks = record(sandbox, './prog');
  stacks.expect(90, 100, '_start;...;main;called');
  stacks.expect(0, 0, 'first');
});

test('.debug_frame in a debug file gives the unwind table, from the first sample on', NEEDS, (sandbox) => {
  sandbox.sh(`gcc -O2 -g -fno-asynchronous-unwind-tables -I ${WORKLOADS} -o prog ${WORKLOADS}/debug_frame_only.c
    objcopy --strip-all prog bare; objcopy --only-keep-debug prog prog.debug
    objcopy --strip-all --add-gnu-debuglink=prog.debug prog`);
  record(sandbox, './bare').expect(90, 100, '[incomplete: *]');
  const stacks = record(sandbox, './prog');
  stacks.expect(90, 100, '_start;...;main;moves_the_stack');
  stacks.expect(0, 0, '[incomplete: no unwind information]');
});

test('a running daemon picks up a debug file that is installed later', NEEDS, async (sandbox) => {
  build(sandbox);
  sandbox.sh('mv prog.debug aside');
  const job = sandbox.start(['sh', '-c', 'while ./prog && kill -0 $PPID; do :; done']);
  const server = await sandbox.serve(['--pid', String(job.pid), '--window', '200ms']);
  const has = async (pattern) => (await server.get('/api/v1/report?by=function,line&top=0')).rows
    .find((row) => pattern.test(row.name));
  await until(() => exported(sandbox).count(UNNAMED), 'samples without names');
  sandbox.sh('mv aside prog.debug');
  assert.match((await until(() => has(/^second$/), 'inlined frames')).rows[0].name, /inlined\.c:\d+$/);
});

test('lines are reported, alone and nested', NEEDS, (sandbox) => {
  const lines = fs.readFileSync(SOURCE, 'utf8').split('\n');
  const at = (text) => `${SOURCE}:${lines.indexOf(`\t${text}`) + 1}`;
  const rowsBy = (by) => sandbox.json(['report', '--range', '@last', '--by', by, '--top', '0']).rows;
  const sum = (rows) => rows.reduce((total, row) => total + row.self, 0);
  const named = (rows, name) => rows.find((row) => row.name === name);
  build(sandbox);
  record(sandbox, './prog');

  const rows = rowsBy('line');
  assert.equal(sum(rows), sum(rowsBy('function')));
  assert.equal(rows[0].name, at('BURN(0.5);'));
  assertBetween(rows[0].self / sum(rows), 0.9, 1, 'the share of the hot line');
  assert.deepEqual(named(rows, at('second();')), { ...rows[0], name: at('second();'), self: 0 });
  assert.deepEqual(named(rowsBy('function,line'), 'first').rows.map((row) => row.name), [at('second();')]);
  assert.equal(rowsBy('line,function')[0].rows[0].name, 'second');

  sandbox.flamewell(['import', sandbox.write('old.folded', 'a;b 3\n')]);
  assert.deepEqual(rowsBy('line'), [{ name: '[no line]', image: '', self: 3, total: 3 }]);
});

async function listen(onConnection) {
  const server = net.createServer(onConnection).unref();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  return server;
}

test('debuginfod is asked only on request', [...NEEDS, 'debuginfod', 'unshare', 'ip'], (sandbox) => {
  build(sandbox, { link: false });
  // It cannot be told to listen on loopback alone, so it gets a network of its own.
  const script = `ip link set lo up; mkdir served; mv prog.debug served
    DEBUGINFOD_URLS= debuginfod -p 8002 -d :memory: -c 1 -F served 2>server.log >&2 & trap "kill -9 $!" EXIT
    for try in $(seq 300); do
      DEBUGINFOD_CACHE_PATH=$PWD/try$try debuginfod-find debuginfo ./prog && break || sleep 0.1
    done
    "$0" record --db quiet.db -- ./prog; "$0" record --debuginfod -- ./prog`;
  sandbox.run(['unshare', '--net', 'sh', '-ec', script, FLAMEWELL],
    { env: { DEBUGINFOD_URLS: 'http://127.0.0.1:8002', no_proxy: '*', XDG_CACHE_HOME: sandbox.dir } });
  exported(sandbox, ['--db', 'quiet.db']).expect(90, 100, UNNAMED);
  exported(sandbox).expect(90, 100, INLINED);
  assert.match(sandbox.flamewell(['record', '--debuginfod', '--', 'true'], { status: 2 }).stderr, /set DEBUGINFOD_URLS/);
});

test('a debuginfod server that never answers stalls no sampling, and the data says so', NEEDS, async (sandbox) => {
  const silent = await listen((socket) => socket.unref().on('error', () => {}));
  build(sandbox, { link: false });
  const job = sandbox.start(['sh', '-c', 'while ./prog && kill -0 $PPID; do :; done']);
  const env = { DEBUGINFOD_URLS: `http://127.0.0.1:${silent.address().port}`, no_proxy: '*', XDG_CACHE_HOME: sandbox.dir };
  await sandbox.serve(['--debuginfod', '--pid', String(job.pid), '--window', '200ms'], { env });
  await until(() => exported(sandbox).count(`[prog+0x*];...;${UNNAMED}`) > 20, 'whole stacks');
  assert.match(sandbox.flamewell(['report']).stderr, /debug files were still being read/);
  silent.close();
});
