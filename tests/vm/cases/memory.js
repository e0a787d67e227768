import { assertBetween } from '../../lib/harness.js';

export default {
  about: 'faults, tracepoints and growth of memory are sampled, also before Linux 6.2',
  programs: ['flamewell', 'tests/workloads/grow.c'],
  script: `
    flamewell record --db db --types memory,event:page-faults,event:syscalls:sys_enter_getppid -- grow touch 16 huge 16 calls 50
    flamewell report --db db --format json >memory.json --type memory
    flamewell report --db db --format json >faults.json --type event:page-faults
    flamewell report --db db --format json >calls.json --type event:syscalls:sys_enter_getppid`,
  check(output) {
    for (const [file, name, expected] of [
      ['memory', 'touch', 16 << 20], ['memory', 'huge', 16 << 20], ['faults', 'touch', 4096], ['calls', 'calls', 50],
    ]) {
      const { total } = output.json(`${file}.json`).rows.find((row) => row.name === name);
      assertBetween(total / expected, 0.95, 1.05, `${file} in ${name}`);
    }
  },
};
