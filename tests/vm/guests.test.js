// One test for each case and kernel. KERNELS and CASES, as comma lists, pick them. Without KERNELS,
// Linux 6.12 gets only the cases that need it, and those of the GPU drivers, which differ most.
import assert from 'node:assert/strict';
import { test } from '../lib/harness.js';
import { GUEST_NEEDS, loadCases, runCases } from './guest.js';

const list = (text) => text.split(/[, ]+/).filter(Boolean);
const allCases = await loadCases(list(process.env.CASES ?? ''));

async function collect(kernel, cases) {
  const outputs = new Map();
  for await (const output of runCases(kernel, cases)) outputs.set(output.name, output);
  return outputs;
}

const isDaily = (each, kernel) => kernel === '6.1' || each.kernels || ['gpu-jobs', 'gpu-drivers'].includes(each.name);

for (const kernel of list(process.env.KERNELS || '6.1,6.12')) {
  const cases = allCases.filter((each) => each.kernels?.includes(kernel) ?? true)
    .filter((each) => process.env.KERNELS || isDaily(each, kernel));
  let outputs;
  for (const { name, about, check } of cases) {
    test(`Linux ${kernel}, ${name}: ${about}`, GUEST_NEEDS, async (sandbox, t) => {
      outputs ??= collect(kernel, cases);
      const output = (await outputs).get(name);
      t.diagnostic(`${output.seconds} s on ${output.release}; its files are in ${output.folder}`);
      if (output.failure) assert.fail(output.failure);
      await check(output, sandbox);
    });
  }
}
