// The kernel's own trace, trace.txt, is the witness here. Flamewell only imports it afterwards.
import assert from 'node:assert/strict';
import { assertBetween } from '../../lib/harness.js';
import { parseTrace, schedulerJobs } from '../ftrace.js';

const MS = 1e6;
const assertNear = (value, truth, what) => assertBetween(value, truth * 0.98, truth * 1.02, what);
const sum = (jobs, measure) => jobs.reduce((total, job) => total + measure(job), 0);

/** The module's totals must match both the request and the trace. */
function checkJobs(jobs, truth, ring, lengths) {
  const left = jobs.filter((job) => job.pid === truth.pid);
  for (const [name, [count, milliseconds]] of Object.entries(lengths)) {
    const own = left.splice(0, count);
    assert.deepEqual(own.map((job) => job.ring), Array(count).fill(ring));
    assert.equal(truth[name].jobs, count);
    assertNear(truth[name].execution_ns, count * milliseconds * MS, `the module's execution time of ${name}`);
    assertNear(sum(own, (job) => job.done - job.start), truth[name].execution_ns, `traced execution of ${name}`);
    assertNear(sum(own, (job) => job.start - job.queued), truth[name].queueing_ns, `traced queueing of ${name}`);
  }
  assert.deepEqual(left, []);
}

function checkAmdgpu(named, truth) {
  for (const name of ['amdgpu_cs_ioctl', 'amdgpu_sched_run_job']) {
    assert.equal(named(name).length, 5);
    named(name).forEach(({ text }, index) => {
      assert.match(text, /ring_name=gfx_0\.0\.0, num_ibs=1$/);
      assert.deepEqual(text.match(/(?:context=|fence=)(\d+)(?:, seqno=|:)(\d+)/).slice(1).map(Number), [truth.context, index + 1]);
    });
  }
  assert.deepEqual(named('amdgpu_bo_move').map(({ text }) => text.replace(/^bo=\w+, /, '')),
    Array(2).fill('from=1, to=2, size=1048576'));
}

function checkI915(named, card, truth, waiter) {
  const requests = (name, { context }) => named(name).filter(({ text }) => text.includes(`ctx=${context},`));
  const signals = named('dma_fence_signaled').filter(({ text }) => text.includes(`context=${truth.context} `));
  for (const name of ['i915_request_queue', 'i915_request_add', 'i915_request_retire']) {
    assert.deepEqual(requests(name, truth).map(({ text }) => text.match(/^.*seqno=\d+/)[0]).sort(),
      [1, 2, 3].map((seqno) => `dev=${card}, engine=0:0, ctx=${truth.context}, seqno=${seqno}`));
  }
  assertNear(signals[2].time - requests('i915_request_add', truth)[0].time, 30 * MS, 'three requests in a row');
  assert.ok(requests('i915_request_retire', truth)[0].time > signals[2].time);

  const [begin] = requests('i915_request_wait_begin', waiter), [end] = requests('i915_request_wait_end', waiter);
  assert.match(begin.text, /engine=2:1,/);
  assertNear(end.time - begin.time, 8 * MS, 'the wait for a request');
}

/** Each process's jobs must add up to what the module measured, with every job counted once. */
function checkImport(output, sandbox) {
  assert.doesNotMatch(sandbox.flamewell(['import', output.path('trace.txt')]).stderr, /warning/);
  const { rows, warnings } = sandbox.json(['spans']);
  assert.deepEqual(warnings, []);
  for (const name of ['functions', 'first', 'second', 'fence-wait', 'amdgpu', 'xe', 'i915', 'i915-wait', 'i915-fence-wait']) {
    const truth = output.json(`${name}.json`);
    const total = (field) => truth.draw_scene[field] + truth.blur_shadows[field];
    const own = (domain) => rows.filter((row) => row.pid === truth.pid && row.domain === domain);
    assert.deepEqual(own('gpu').map((job) => job.estimated), Array(total('jobs')).fill(/^(xe|i915)/.test(name)), name);
    assertNear(sum(own('gpu'), (job) => job.duration), total('execution_ns'), `imported execution of ${name}`);
    if (total('jobs') > 1) assertNear(sum(own('gpu'), (job) => job.wait), total('queueing_ns'), `imported queueing of ${name}`);
    if (name.endsWith('wait')) assertNear(sum(own('gpu-fence'), (wait) => wait.duration), total('blocked_ns'), `imported wait of ${name}`);
    assert.equal(sum(own('gpu-move'), (move) => move.bytes), truth.moved_bytes);
  }
  assert.equal(rows.filter((row) => row.domain === 'vblank').length, 4);
}

export default {
  about: 'the test module fires the real tracepoints with the right values',
  modules: ['fakegpu', 'amdgpu', 'i915'],
  programs: ['gpu-work'],
  icount: true,
  script: `
    plug-gpu xe
    ls /sys/bus/platform/drivers/i915/*/drm >i915-card
    tracing=/sys/kernel/tracing
    echo mono >$tracing/trace_clock
    echo 'gpu_scheduler:* amdgpu:amdgpu_cs_ioctl amdgpu:amdgpu_sched_run_job amdgpu:amdgpu_bo_move
      drm:drm_vblank_event dma_fence:dma_fence_signaled dma_fence:dma_fence_wait_start dma_fence:dma_fence_wait_end' >$tracing/set_event
    for event in queue add wait_begin wait_end retire; do echo i915:i915_request_$event >>$tracing/set_event; done

    gpu-work --draw 4,20000 --blur 3,5000 >functions.json
    gpu-work --ring 1 --draw 10,1000 >first.json &
    gpu-work --ring 1 --draw 10,3000 >second.json
    wait
    gpu-work --draw 1,7000 --wait fence >fence-wait.json
    gpu-work --driver amdgpu --draw 3,10000 --blur 2,2000 --upload 2,1048576 >amdgpu.json
    gpu-work --driver xe --draw 2,6000 >xe.json
    gpu-work --driver i915 --draw 3,10000 >i915.json
    gpu-work --driver i915 --ring 1 --draw 1,8000 --wait i915 >i915-wait.json
    gpu-work --driver i915 --draw 1,4000 --wait fence >i915-fence-wait.json
    gpu-work --ring 1 --vblanks 4,16667 >/dev/null
    sleep 1
    cat $tracing/trace >trace.txt`,

  check(output, sandbox) {
    const events = parseTrace(output.text('trace.txt'));
    const named = (name) => events.filter((event) => event.name === name);
    const jobs = schedulerJobs(events);

    checkJobs(jobs, output.json('functions.json'), 'gfx', { draw_scene: [4, 20], blur_shadows: [3, 5] });
    checkJobs(jobs, output.json('first.json'), 'copy', { draw_scene: [10, 1] });
    checkJobs(jobs, output.json('second.json'), 'copy', { draw_scene: [10, 3] });
    checkJobs(jobs, output.json('amdgpu.json'), 'gfx_0.0.0', { draw_scene: [3, 10], blur_shadows: [2, 2] });
    checkJobs(jobs, output.json('xe.json'), 'rcs0', { draw_scene: [2, 6] });
    checkAmdgpu(named, output.json('amdgpu.json'));
    checkI915(named, output.text('i915-card').match(/\d+/)[0], output.json('i915.json'), output.json('i915-wait.json'));

    const waits = (process) => events.filter(({ pid, name }) => pid === process && /_wait_(start|begin|end)$/.test(name));
    assert.deepEqual(waits(output.json('i915-fence-wait.json').pid).map(({ name }) => name),
      ['dma_fence_wait_start', 'i915_request_wait_begin', 'i915_request_wait_end', 'dma_fence_wait_end']);
    const { pid, draw_scene: waited } = output.json('fence-wait.json');
    const [start, end] = waits(pid);
    assertNear(end.time - start.time, 7 * MS, 'the traced wait for a fence');
    assertNear(waited.blocked_ns, 7 * MS, 'the measured wait for a fence');

    const vblanks = named('drm_vblank_event');
    assert.deepEqual(vblanks.map(({ text }) => text.match(/^crtc=1, seq=(\d+),/)[1]), ['1', '2', '3', '4']);
    assertNear(vblanks[3].time - vblanks[0].time, 50 * MS, 'three frames');

    checkImport(output, sandbox);
  },
};
