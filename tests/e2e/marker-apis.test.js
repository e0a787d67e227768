// Unmodified programs that use ITT, NVTX, ROCTx and OpenMP, against the real libraries.
import assert from 'node:assert/strict';
import { assertBetween, test } from '../lib/harness.js';
import { ITT_AND_NVTX, LIBOMP, ROCTX, buildPeer } from '../lib/marker_peers.js';

/** The sums by `DOMAIN NAME`, and the time that the program measured in its inner task. */
function record(sandbox, command, env = {}) {
  const { stdout, stderr } = sandbox.flamewell(['record', '--markers', '--', ...command], { env });
  const { rows } = sandbox.json(['spans', '--summary']);
  return { sums: Object.fromEntries(rows.map((row) => [`${row.domain} ${row.name}`, row])), inner: Number(stdout), stdout, stderr };
}

const callsOf = (sums) => Object.fromEntries(Object.entries(sums).map(([name, row]) => [name, row.calls]));

function assertNested(sandbox, outer, inner, measured) {
  assert.equal(outer.self, outer.total - inner.total);
  assert.equal(inner.self, inner.total);
  assertBetween(inner.total, measured, outer.total - 300 * 100e3, 'the time in the inner task');
  const tasks = sandbox.json(['report', '--by', 'task']).rows.map((row) => row.name);
  assert.ok(tasks.includes(outer.name) && tasks.includes(inner.name), `samples fell in ${tasks}`);
}

test('ITT: tasks, frames, regions, events and pauses', ['bpf', ITT_AND_NVTX], (sandbox) => {
  const { sums, inner } = record(sandbox, ['sh', '-c', `${buildPeer(sandbox, 'itt')}; true`]);
  const byAddress = Object.keys(sums).find((name) => /^itt:pipeline task in named_by_address \(itt\.c:\d+\)$/.test(name));
  assert.deepEqual(callsOf(sums), {
    'itt-frame pipeline': 300,
    'itt:pipeline decode': 300,
    'itt:pipeline filter': 300,
    'itt:late resumed': 1,
    'itt:pipeline first': 1,
    'itt:pipeline second': 1,
    'itt:pipeline mark': 1,
    [byAddress]: 1,
    'itt-event upload': 1,
    'itt-frame submitted': 1,
  });
  assertNested(sandbox, sums['itt:pipeline decode'], sums['itt:pipeline filter'], inner);
  assert.equal(sums['itt-frame submitted'].total, 5000);
});

test('NVTX: domains, registered and wide strings, and ranges across threads', ['bpf', ITT_AND_NVTX], (sandbox) => {
  const { sums, inner } = record(sandbox, [buildPeer(sandbox, 'nvtx')]);
  assert.deepEqual(callsOf(sums), {
    'nvtx decode': 300,
    'nvtx filter': 300,
    'nvtx crossing': 1,
    'nvtx across threads': 1,
    'nvtx mark': 1,
    'nvtx:réseau registered': 1,
    'nvtx:réseau 波🌊': 1,
  });
  assertNested(sandbox, sums['nvtx decode'], sums['nvtx filter'], inner);
  assert.ok(sums['nvtx crossing'].total >= 2e6, 'the other domain\'s pop ended it');
});

test('ROCTx: ranges are recorded, and its own library and tracer work on', ['bpf', ROCTX], (sandbox) => {
  const { sums, inner } = record(sandbox, [buildPeer(sandbox, 'roctx', { output: 'app' })]);
  assert.deepEqual(callsOf(sums), { 'roctx decode': 300, 'roctx filter': 300, 'roctx range': 1, 'roctx mark': 1 });
  assertNested(sandbox, sums['roctx decode'], sums['roctx filter'], inner);
});

for (const [compiler, env] of [['clang', {}], ['gcc', { LD_PRELOAD: LIBOMP }]]) {
  test(`OpenMP: regions and tasks from ${compiler} are named after their code`, ['bpf', LIBOMP], (sandbox) => {
    const program = buildPeer(sandbox, 'openmp', { compiler });
    const { sums, inner } = record(sandbox, ['env', ...Object.entries(env).map((pair) => pair.join('=')), program], { KMP_BLOCKTIME: '0' });
    const byFunction = Object.fromEntries(Object.entries(sums).map(([name, row]) => [name.replace(/ \(openmp\.c:\d+\)$/, ''), row]));
    assert.deepEqual(callsOf(byFunction), {
      'openmp parallel in decode': 300,
      'openmp-worker parallel in decode': 300,
      'openmp parallel in filter': 300,
      'openmp parallel in main': 1,
      'openmp-worker parallel in main': 1,
      'openmp task in spawn': 20,
    });
    const outer = byFunction['openmp parallel in decode'];
    assertNested(sandbox, outer, byFunction['openmp parallel in filter'], inner);
    assertBetween(byFunction['openmp-worker parallel in decode'].total, 300 * 100e3, outer.total, 'the worker\'s share');
  });
}

test('OpenMP: a stripped program\'s regions stay apart, and libgomp gets its cure', ['bpf', LIBOMP], (sandbox) => {
  sandbox.run(['strip', buildPeer(sandbox, 'openmp', { compiler: 'clang' })]);
  const { sums } = record(sandbox, ['./openmp'], { KMP_BLOCKTIME: '0' });
  const regions = Object.entries(callsOf(sums)).filter(([name]) => /^openmp parallel \(openmp\+0x[0-9a-f]+\)$/.test(name));
  assert.deepEqual(regions.map(([, calls]) => calls).sort(), [1, 300, 300]);

  const { stderr } = sandbox.flamewell(['record', '--markers', '--', 'true', buildPeer(sandbox, 'openmp')]);
  assert.match(stderr, /libgomp reports no OpenMP regions.*LD_PRELOAD=libomp\.so\.5/);
});

test('a user\'s own tools keep their places', ['bpf', LIBOMP], (sandbox) => {
  const tool = buildPeer(sandbox, 'other_tool');
  const env = { OMP_TOOL_LIBRARIES: tool, NVTX_INJECTION64_PATH: '/opt/own.so', KMP_BLOCKTIME: '0' };
  // The mention of ROCTx has the library preloaded, so the runtime asks it before the user's tool.
  const script = `echo "$NVTX_INJECTION64_PATH $LD_PRELOAD"; `
    + `LD_PRELOAD=$LD_PRELOAD:${LIBOMP} ${buildPeer(sandbox, 'openmp')} # roctx`;
  const { sums, stdout, stderr } = record(sandbox, ['sh', '-c', script], env);
  assert.match(stdout, /^\/opt\/own\.so \S+\/libflamewell-markers\.so\nown tool\n/);
  assert.match(stderr, /\$NVTX_INJECTION64_PATH names another/);
  assert.match(stderr, /\$OMP_TOOL_LIBRARIES names another/);
  assert.deepEqual(sums, {});
});
