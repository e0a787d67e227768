// --trace, against real programs and libraries.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILD, FLAMEWELL, WORKLOADS, test, until } from '../lib/harness.js';

const SOURCES = path.join(WORKLOADS, 'trace');
const BUILT = path.join(BUILD, 'test-trace');
const LIBS = `/usr/lib/${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-linux-gnu`;
const WORK = ['--trace', 'libwork:work_*'];

/** Builds a file once for both runs of this test. `command` writes $OUT from sources in $SRC. */
function built(sandbox, name, command) {
  const file = path.join(BUILT, name);
  const newest = Math.max(...fs.readdirSync(SOURCES).map((source) => fs.statSync(path.join(SOURCES, source)).mtimeMs));
  if (fs.existsSync(file) && fs.statSync(file).mtimeMs > newest) return file;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  sandbox.sh(command, { cwd: BUILT, env: { SRC: SOURCES, OUT: `${file}.${process.pid}`, GOCACHE: path.join(BUILD, 'go-cache') } });
  fs.renameSync(`${file}.${process.pid}`, file);
  return file;
}

function caller(sandbox) {
  built(sandbox, 'deep/libwork.so', 'gcc -O2 -fcf-protection -fexceptions -shared -fPIC -o $OUT $SRC/library.c');
  return built(sandbox, 'caller', 'g++ -O2 -o $OUT $SRC/caller.cc -Ldeep -lwork -Wl,-rpath,\\$ORIGIN/deep');
}

function summary(sandbox, ...words) {
  return Object.fromEntries(sandbox.json(['spans', '--summary', ...words]).rows.map((row) => [row.name, row]));
}

const field = (rows, name) => Object.fromEntries(Object.entries(rows).map(([key, row]) => [key, row[name]]));

function hasBreakpoints(pid) {
  const smaps = fs.readFileSync(`/proc/${pid}/smaps`, 'utf8');
  return Number(smaps.match(/r-xp.*libwork\.so[^]*?Anonymous: +(\d+)/)[1]) > 0;
}

async function startServer(sandbox, argv = [caller(sandbox), 'lines']) {
  const server = sandbox.start(argv);
  await until(() => server.output.includes('ready'), 'the program to start');
  server.call = async (count) => {
    server.output = '';
    server.stdin.write(`${count}\n`);
    await until(() => server.output.includes('done'), 'its calls');
  };
  return server;
}

test('every shape of call is counted, nested and timed, in children too', ['bpf', 'g++'], (sandbox) => {
  const program = caller(sandbox);
  sandbox.flamewell(['record', ...WORK, '--', program, 'shapes']);
  const rows = summary(sandbox);
  assert.deepEqual(field(rows, 'calls'), {
    work_outer: 10, work_inner: 30, work_tail: 10, work_empty: 10, work_recurse: 50, work_switch: 10, work_jump: 10,
  });
  assert.deepEqual(Object.keys(rows).filter((name) => rows[name].estimated), ['work_jump']);
  assert.ok(rows.work_outer.min >= 2e6 && rows.work_tail.min >= 5e5);
  const inChildren = (row) => row.total - row.self;
  assert.equal(inChildren(rows.work_outer) + inChildren(rows.work_tail), rows.work_inner.total);
  const [first] = sandbox.json(['spans', '--type', 'libwork.so', '--include', 'inner']).rows;
  assert.match(first.stack.join(';'), /^caller;_start;.*;main;.*work_outer;work_inner$/);

  // 13 processes call once on a thread, and 12 are waited for.
  const library = path.join(BUILT, 'deep/libwork.so');
  sandbox.flamewell(['record', '--repeat', '2', '--trace', `${library}:work_inner`, '--', 'sh', '-c', `${program} fork; true`]);
  assert.deepEqual(field(summary(sandbox), 'calls'), { work_inner: 2 * 25 });
});

test('exceptions pass through traced functions', ['bpf', 'g++'], (sandbox) => {
  const done = sandbox.flamewell(['record', ...WORK, '--trace', 'caller:shop::che*', '--', caller(sandbox), 'throw']);
  assert.equal(done.stdout, 'caught 100\n');
  assert.match(done.stderr, /not seen to return/);
  assert.deepEqual(field(summary(sandbox), 'calls'), { work_call_back: 300, 'shop::check(int)': 300 });
  assert.equal(sandbox.json(['spans']).rows.filter((span) => span.estimated).length, 200);
});

test('goroutines grow their stacks through traced functions', ['bpf', 'go'], (sandbox) => {
  const program = built(sandbox, 'grow', 'go build -ldflags=-s -o $OUT $SRC/grow.go');
  const done = sandbox.flamewell(['record', '--trace', 'grow:main.descend', '--', program]);
  assert.equal(done.stdout, `${4 * 499 * 250}\n`);
  const row = summary(sandbox)['main.descend'];
  assert.deepEqual([row.calls, row.estimated], [2000, false]);
});

test('a jump through a pointer, and a library from an unknown place, are caught up with', ['bpf', 'g++'], (sandbox) => {
  const program = caller(sandbox);
  sandbox.sh(`mkdir hidden; cp ${BUILT}/deep/libwork.so hidden/liblate.so`);
  const done = sandbox.flamewell(['record', '--trace', `${BUILT}/deep/libwork.so:work_dispatch`, '--trace', 'late:work_inner', '--',
    'sh', '-c', `${program} open 500 hidden/liblate.so & ${program} dispatch 500; wait`]);
  assert.match(done.stderr, /calls in the first \d+ ms after .*hidden\/liblate.so was loaded are missing/);
  const rows = summary(sandbox);
  assert.equal(rows.work_dispatch.calls, 500);
  assert.ok(rows.work_inner.calls > 0);
  const timed = sandbox.json(['spans', '--include', 'dispatch']).rows.filter((span) => !span.estimated);
  assert.ok(timed.length > 0 && timed.every((span) => span.duration >= 2e6));
});

test('sums stay exact in a flood, and samples in the probes have true stacks', ['bpf', 'g++'], (sandbox) => {
  sandbox.flamewell(['record', '--freq', '4999', ...WORK, '--', caller(sandbox), 'flood', '30000']);
  assert.equal(summary(sandbox).work_recurse.calls, 30000);
  const stacks = sandbox.flamewell(['export', '--format', 'folded', '--focus', 'work_|uprobe|int3']).stdout.trim().split('\n');
  const user = new Set(stacks.map((line) => line.replace(/ \d+$/, '').replace(/;[^;]*_\[k\]/g, '')));
  assert.ok([...user].some((stack) => stack.endsWith('main;work_recurse')));
  for (const stack of user) {
    if (/work_|jit/.test(stack) && !stack.includes('_dl_')) assert.match(stack, /^caller;_start;.*;main;work_recurse(@plt)?$/);
  }
});

test('calls that a stalled collector misses are counted as lost', ['bpf', 'g++'], (sandbox) => {
  const done = sandbox.flamewell(['record', '--freq', '1', '--trace', `${BUILT}/deep/libwork.so:*`, '--', 'sh', '-c',
    `kill -STOP $PPID; ${caller(sandbox)} flood 90000; kill -CONT $PPID`]);
  assert.match(done.stderr, /traced calls were lost/);
  const { rows: [row], lost } = sandbox.json(['spans', '--summary']);
  assert.deepEqual([row.calls + lost, row.estimated], [90000, false]);
});

test('what only looks like a return address gets no breakpoint', ['bpf'], (sandbox, t) => {
  if (process.arch !== 'x64') return t.skip('its program is in x86 assembly');
  const program = built(sandbox, 'jumper', 'gcc -O2 -Wl,-z,noseparate-code -o $OUT $SRC/jumper.c');
  const { stdout } = sandbox.flamewell(['record', '--trace', `${program}:dispatch`, '--', program]);
  assert.equal(stdout, 'PAYLOAD\n');
  assert.equal(summary(sandbox).dispatch.calls, 2);
});

test('a process that has left the cgroup gets no new probes', ['bpf', 'g++'], async (sandbox, t) => {
  const mount = fs.readFileSync('/proc/mounts', 'utf8').match(/^\S+ (\S+) cgroup2 rw/m)?.[1];
  if (!mount) return t.skip('needs a writable cgroup2 mount');
  const name = `flamewell-trace-${process.pid}`;
  const leaver = sandbox.start(['sh', '-c', `read line; exec ${caller(sandbox)} lines`]);
  const member = await startServer(sandbox);
  const move = (child, to) => fs.writeFileSync(`${mount}/${name}/${to}/cgroup.procs`, String(child.pid));
  for (const inner of ['in', 'out']) fs.mkdirSync(`${mount}/${name}/${inner}`, { recursive: true });
  try {
    for (const child of [leaver, member]) move(child, 'in');
    await sandbox.serve(['--cgroup', `/${name}/in`, ...WORK]);
    sandbox.flamewell(['ctl', 'pause']);
    move(leaver, 'out');
    sandbox.flamewell(['ctl', 'resume']);
    leaver.stdin.write('go\n');
    await until(() => leaver.output.includes('ready'), 'the exec');
    sandbox.flamewell(['ctl', 'flush']);
    assert.deepEqual([hasBreakpoints(member.pid), hasBreakpoints(leaver.pid)], [true, false]);
  } finally {
    for (const child of [leaver, member]) child.kill('SIGKILL');
    const folders = ['in', 'out', ''].map((inner) => `${mount}/${name}/${inner}`);
    await Promise.all([leaver.ended, member.ended]);
    await until(() => !sandbox.run(['rmdir', ...folders], { status: null }).status, 'the cgroup to empty');
  }
});

test('the daemon traces a process in its own mount namespace, and no other', ['bpf', 'g++', 'unshare'], async (sandbox) => {
  const bystander = await startServer(sandbox);
  fs.mkdirSync(sandbox.path('inside'));
  const server = await startServer(sandbox, ['unshare', '--mount', 'sh', '-c',
    `mount --bind ${BUILT} inside && exec inside/caller lines`]);
  const daemon = await sandbox.serve(['--pid', `${server.pid}`, '--trace', `${sandbox.dir}/inside/deep/libwork.so:work_outer`]);
  assert.deepEqual([hasBreakpoints(server.pid), hasBreakpoints(bystander.pid)], [true, false]);
  await server.call(7);
  await bystander.call(100);
  sandbox.flamewell(['ctl', 'pause']);
  await server.call(100);
  sandbox.flamewell(['ctl', 'resume']);
  await server.call(5);
  sandbox.flamewell(['ctl', 'flush']);
  assert.deepEqual(field(summary(sandbox), 'calls'), { work_outer: 12 });
  const { sources } = await daemon.get('/api/v1/status');
  assert.match(sources.find((source) => source.name === 'trace').detail, /12 calls/);
  daemon.kill('SIGTERM');
  await daemon.ended;
  await server.call(1);
});

test('mistakes name their cure before the command runs', ['bpf', 'g++'], (sandbox) => {
  for (const [word, message] of [
    ['libwork:work_iner', /near names are work_inner/],
    ['libc:strlen', /IFUNC/],
    ['hpi', /no preset 'hpi'/],
    ['libwork:', /lacks a glob/],
    ['./nowhere.so:*', /cannot open \.\/nowhere\.so/],
    ['/etc/passwd:*', /no program or library/],
  ]) {
    const done = sandbox.run([FLAMEWELL, 'record', '--trace', word, '--', caller(sandbox), 'throw'], { status: 2 });
    assert.match(done.stderr, message);
    assert.equal(done.stdout, '');
  }
  assert.match(sandbox.flamewell(['record', '--trace', 'libnone:*', '--', 'true']).stderr, /no process loaded libnone/);
});

test('CUDA and Level Zero launches are named, against mocks', ['bpf', 'gcc'], (sandbox) => {
  const programs = [['CUDA', 'cuda'], ['LEVEL_ZERO', 'ze_loader']].map(([macro, library]) => {
    built(sandbox, `mock/lib${library}.so`, 'gcc -O2 -shared -fPIC -o $OUT $SRC/mock_gpu.c');
    return built(sandbox, macro, `gcc -O2 -D${macro} -o $OUT $SRC/gpu_calls.c -Lmock -l${library}`);
  });
  sandbox.flamewell(['record', '--trace', 'cuda', '--trace', 'level-zero', '--', 'sh', '-c', programs.join('; ')],
    { env: { LD_LIBRARY_PATH: path.join(BUILT, 'mock') } });
  const callsAndBytes = (type) => Object.values(summary(sandbox, '--type', type, '--sort', 'name'))
    .map((row) => [row.name, row.calls, row.bytes]);
  assert.deepEqual(callsAndBytes('cuda'), [
    ['cuLaunchKernel: blur', 1, 0], ['cuLaunchKernel: scale(float*, int)', 2, 0], ['cuMemAlloc_v2', 1, 4096],
    ['cuMemcpyHtoDAsync_v2_ptsz', 3, 3000], ['cuModuleGetFunction', 2, 0]]);
  assert.deepEqual(callsAndBytes('level-zero'), [
    ['zeCommandListAppendLaunchKernel: reduce', 1, 0], ['zeCommandListAppendMemoryCopy', 1, 2048], ['zeKernelCreate', 1, 0]]);
});

test('Debian\'s HIP and HSA are traced as far as they go with no GPU', ['bpf', 'gcc', `${LIBS}/libamdhip64.so.5`], (sandbox) => {
  const program = built(sandbox, 'hip', 'gcc -O2 -o $OUT $SRC/gpu_calls.c -l:libamdhip64.so.5');
  const done = sandbox.flamewell(['record', '--trace', 'hip', '--trace', 'hsa', '--', program]);
  assert.equal(done.stdout, sandbox.run([program]).stdout);
  const rows = summary(sandbox);
  assert.equal(rows['hipLaunchKernel: saxpy(float*, int)'].calls, 3);
  assert.deepEqual([rows.hipMalloc.bytes, rows.hipMemcpy.bytes, rows.hsa_init.domain], [1 << 20, 512, 'hsa']);
  const [start] = sandbox.json(['spans', '--type', 'hsa']).rows;
  assert.match(start.stack.join(';'), /main;hipGetDeviceCount;.*;hsa_init$/);
});

test('Open MPI\'s ranks are traced with their bytes', ['bpf', `${LIBS}/openmpi/include/mpi.h`, 'mpirun'], (sandbox) => {
  const program = built(sandbox, 'ranks', 'mpicc -O2 -o $OUT $SRC/ranks.c');
  sandbox.flamewell(['record', '--trace', 'mpi', '--', 'mpirun', '--allow-run-as-root', '--oversubscribe', '-n', '2',
    '--mca', 'btl', 'self,vader', '--mca', 'pml', 'ob1', '--mca', 'oob_tcp_if_include', 'lo', program]);
  const rows = summary(sandbox, '--type', 'mpi');
  assert.deepEqual(['Init', 'Send', 'Recv', 'Allreduce'].map((name) => rows[`MPI_${name}`]).map((row) => [row.calls, row.bytes, row.estimated]),
    [[2, 0, false], [20, 16000, false], [20, 16000, false], [2, 8, false]]);
});
