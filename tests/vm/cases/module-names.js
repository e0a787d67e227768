import assert from 'node:assert/strict';
import { database } from '../gpu.js';

export default {
  about: 'frames in kernel modules have their names, and the module as their image',
  modules: ['fakegpu'],
  programs: ['flamewell', 'gpu-work'],
  cpus: 2,
  script: 'flamewell record --db cpu.db --types cpu --freq 99 -- gpu-work --seconds 3 --draw 200,0',

  check(output, sandbox) {
    const db = database(output, sandbox, 'cpu.db');
    db.stacks('cpu').expect(20, 100, 'main;draw_scene;submit_job;*ioctl;...;fakegpu_ioctl_[k]');
    assert.equal(db.json('report').rows.find((row) => row.name === 'fakegpu_ioctl').image, 'fakegpu');
  },
};
