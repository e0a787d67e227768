import assert from 'node:assert/strict';
import { assertNear, database } from '../gpu.js';

export default {
  about: 'an OpenCL kernel that is also a job of the scheduler counts once, under its enqueue',
  modules: ['fakegpu'],
  programs: ['flamewell', 'opencl-on-gpu'],
  icount: true,
  script: 'flamewell record --db once.db --markers -- opencl-on-gpu',

  check(output, sandbox) {
    const db = database(output, sandbox, 'once.db');
    const under = (focus) => db.json('report', '--type', 'gpu', '--focus', focus);
    const kernel = under('^saxpy$');
    assert.deepEqual([kernel.total, kernel.samples, kernel.lost], [10 * 4.8e6, 10, 0]);
    for (const name of ['_start', 'main', 'compute', 'clEnqueueTask']) {
      assert.equal(kernel.rows.find((row) => row.name === name)?.total, kernel.total, name);
    }
    assertNear(under('^compute$').total, 10 * 5e6, 'the kernels with the rest of their jobs');
    assertNear(under('^draw$').total, 10 * 3e6, 'the other jobs');
    assert.deepEqual(db.json('report', '--type', 'gpu', '--by', 'label:gpu').rows.map((row) => row.name), ['0000:01:00.0']);
  },
};
