import assert from 'node:assert/strict';
import { assertJobs, assertNear, database } from '../gpu.js';

export default {
  about: 'amdgpu\'s and i915\'s tracepoints give the right spans, and each job counts once',
  modules: ['fakegpu', 'amdgpu', 'i915'],
  programs: ['flamewell', 'gpu-work'],
  icount: true,
  script: `
    plug-gpu xe
    flamewell record --db drivers.db -- sh -ec '
      gpu-work --driver amdgpu --draw 3,10000 --blur 2,4000 --upload 2,1048576 >amdgpu.json
      gpu-work --driver i915 --draw 3,10000 --blur 2,4000 >i915.json
      gpu-work --driver i915 --ring 1 --draw 1,80000 --wait i915 >own-wait.json
      gpu-work --driver i915 --ring 1 --draw 1,60000 --wait fence >nested-wait.json
      gpu-work --driver xe --draw 3,10000 >xe0.json &
      gpu-work --driver xe --ring 1 --blur 3,5000 >xe1.json
      wait
      sleep 0.3'`,

  check(output, sandbox) {
    const db = database(output, sandbox, 'drivers.db');
    assertJobs(db, output.json('amdgpu.json'), 'gfx_0.0.0');
    assertJobs(db, output.json('i915.json'), 'rcs0, estimated');
    assertJobs(db, output.json('xe0.json'), 'rcs, estimated');
    assertJobs(db, output.json('xe1.json'), 'rcs, estimated');
    for (const [device, estimated, jobs] of [['0000:03:00.0', false, 5], ['0000:00:02.0', true, 7], ['0000:04:00.0', true, 6]]) {
      const report = db.json('report', '--type', 'gpu', '--where', `gpu="${device}"`);
      assert.deepEqual([report.estimated, report.samples, report.lost], [estimated, jobs, 0], device);
    }
    const moves = db.stacks('gpu-bytes', 'gpu="0000:03:00.0"');
    assert.equal(moves.count('main;upload_textures;ioctl;[gpu gtt-to-vram]'), 2 * 1048576, String(moves));

    const spans = db.json('spans', '--include', '^(gfx_0.0.0|rcs0)$', '--sort', 'start').rows;
    assert.deepEqual(spans.map((span) => span.name), [...Array(5).fill('gfx_0.0.0'), ...Array(5).fill('rcs0')]);
    spans.forEach((span, i) => assertNear(span.duration, i % 5 < 3 ? 10e6 : 4e6, `span ${i}`));
    for (const name of ['own-wait.json', 'nested-wait.json']) {
      const { pid, draw_scene: truth } = output.json(name);
      const [waits] = db.json('spans', '--summary', '--include', 'fence wait', '--where', `pid=${pid}`).rows;
      assert.equal(waits.calls, 1);
      assertNear(waits.total, truth.blocked_ns, name);
    }
  },
};
