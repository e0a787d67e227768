// The OpenCL layer, under the real loader and on PoCL.
import assert from 'node:assert/strict';
import path from 'node:path';
import { BUILD, test, until } from '../lib/harness.js';
import { POCL, POCL_ENV, buildPeer } from '../lib/marker_peers.js';

const LIBRARY = path.join(BUILD, 'libflamewell-markers.so');
const pick = (row, ...keys) => keys.map((key) => row[key]);

function folded(sandbox, type) {
  return sandbox.flamewell(['export', '--type', type, '--format', 'folded']).stdout.trim().split('\n');
}

test('kernels have their events\' times, under the stacks that enqueued them', ['bpf', POCL], (sandbox) => {
  const program = buildPeer(sandbox, 'opencl');
  const truth = Number(sandbox.flamewell(['record', '--markers', '--freq', '49', '--', program, 'timed'], { env: POCL_ENV }).stdout);
  const summary = sandbox.json(['spans', '--summary']);
  const sums = Object.fromEntries(summary.rows.map((row) => [`${row.domain} ${row.name}`, row]));
  assert.deepEqual(pick(sums['gpu blur'], 'calls', 'total'), [300, truth]);
  assert.equal(sums['gpu sharpen'].calls, 50);
  assert.equal(sums['opencl clEnqueueNDRangeKernel'].calls, 351);
  assert.equal(sums['opencl clWaitForEvents'].calls, 300);
  // None of the layer's own calls is among the program's.
  assert.equal(sums['opencl clGetEventProfilingInfo'].calls, 600);
  assert.equal(sums['opencl clCreateBuffer'].bytes, 65536);
  assert.equal(sums['opencl clCreateImage'].bytes, 32 * 32 * 16);
  assert.deepEqual(pick(sums['gpu-move host-to-device'], 'calls', 'bytes'), [1, 65536]);
  assert.deepEqual(pick(sums['gpu-move device-to-host'], 'calls', 'bytes'), [2, 1000 + 16 * 8]);
  assert.deepEqual(pick(sums['gpu-move fill'], 'calls', 'bytes'), [1, 16 * 8 * 16]);

  const report = sandbox.json(['report', '--type', 'gpu']);
  assert.deepEqual(pick(report, 'total', 'samples', 'lost'), [truth + sums['gpu sharpen'].total, 350, 0]);
  const start = 'opencl;_start;.*;main;timed;';
  const end = ';launch;clEnqueueNDRangeKernel;\\[gpu opencl\\];';
  const stacks = folded(sandbox, 'gpu').join('\n');
  assert.match(stacks, new RegExp(`^${start}measure${end}blur ${truth}$`, 'm'));
  assert.match(stacks, new RegExp(`^${start.slice(0, -1)}${end}sharpen \\d+$`, 'm'));
  assert.match(folded(sandbox, 'gpu-bytes').join('\n'), new RegExp(`^${start}clEnqueueWriteBuffer;\\[gpu host-to-device\\] 65536$`, 'm'));

  // On our clock, each kernel lies between its enqueue and the end of the wait for it.
  const startsOf = (name) => sandbox.json(['spans', '--include', `^${name}$`]).rows
    .map((row) => ({ ...row, at: Date.parse(row.time) }));
  const [kernels, enqueues, releases] = ['blur', 'clEnqueueNDRangeKernel', 'clReleaseEvent'].map(startsOf);
  kernels.forEach((kernel, i) => assert.ok(kernel.at >= enqueues[i].at - 1 && kernel.at <= releases[i].at + 1, `kernel ${i}`));
});

test('the program and its own layer see no difference, whether or not anybody listens', ['bpf', POCL], (sandbox) => {
  const command = [buildPeer(sandbox, 'opencl'), 'observe'];
  const own = buildPeer(sandbox, 'other_tool');
  const env = { ...POCL_ENV, OPENCL_LAYERS: own };
  const truth = sandbox.run(command, { env }).stdout;
  assert.match(truth, /own layer: queue with 0\n.* profiling -7\n[^]* profiling 0\n/);
  assert.equal(sandbox.run(command, { env: { ...env, OPENCL_LAYERS: `${LIBRARY}:${LIBRARY}:${own}` } }).stdout, truth);
  assert.equal(sandbox.flamewell(['record', '--markers', '--freq', '49', '--', ...command], { env }).stdout, truth);
  assert.equal(sandbox.json(['report', '--type', 'gpu']).samples, truth.match(/references/g).length);
});

test('work that never ends is counted as lost', ['bpf', POCL], (sandbox) => {
  sandbox.flamewell(['record', '--markers', '--freq', '49', '--', buildPeer(sandbox, 'opencl'), 'unfinished'], { env: POCL_ENV });
  const report = sandbox.json(['report', '--type', 'gpu']);
  assert.deepEqual(pick(report, 'total', 'lost'), [0, 1]);
  assert.match(report.warnings.join(), /OpenCL work is left out whose end was not seen/);
});

test('a service that names the layer itself feeds the daemon', ['bpf', POCL], async (sandbox) => {
  const service = sandbox.start([buildPeer(sandbox, 'opencl'), 'steady'], { env: { ...POCL_ENV, OPENCL_LAYERS: LIBRARY } });
  const daemon = await sandbox.serve(['--pid', String(service.pid), '--window', '1s']);
  await until(async () => {
    const { rows } = await daemon.get('/api/v1/report?type=gpu');
    return ['main', 'launch', 'blur'].every((name) => rows.some((row) => row.name === name));
  }, 'kernels with stacks', 90);
});
