// The static file in arm64 guests. CASES, a comma list, picks cases by name; NAME* picks by prefix.
import assert from 'node:assert/strict';
import { Sandbox, test } from '../../lib/harness.js';
import { runCases } from '../guest.js';
import { fetchArm64Root } from '../kernels.js';
import { otherCases } from './other-cases.js';
import { stackCases } from './stack-cases.js';

const NEEDS = ['qemu-system-aarch64', 'aarch64-linux-gnu-g++', 'cpio', 'apt-get'];
const picked = (process.env.CASES ?? '').split(/[, ]+/).filter(Boolean);
const isPicked = ({ name }) => picked.length === 0
  || picked.some((word) => (word.endsWith('*') ? name.startsWith(word.slice(0, -1)) : name === word));
const all = [...stackCases, ...otherCases].filter(isPicked);
assert.ok(all.length > 0, `no case is called ${picked.join(' or ')}`);

/** A case's `prepare(sandbox)` builds what it needs, and returns more of its fields. */
async function collect(kernel, cases) {
  const sandbox = new Sandbox();
  const outputs = new Map();
  try {
    fetchArm64Root();
    const ready = cases.flatMap(({ name, prepare }) => {
      try {
        return [{ name, icount: true, ...prepare(sandbox) }];
      } catch (error) {
        outputs.set(name, { failure: error.message });
        return [];
      }
    });
    for await (const output of runCases(kernel, ready)) outputs.set(output.name, output);
  } finally {
    await sandbox.close();
  }
  return outputs;
}

for (const kernel of ['arm64-6.1', 'arm64-16k']) {
  const cases = all.filter((each) => (each.kernel ?? 'arm64-6.1') === kernel);
  let outputs;
  for (const { name, about, check } of cases) {
    test(`${name}: ${about}`, NEEDS, async (sandbox, t) => {
      outputs ??= collect(kernel, cases);
      const output = (await outputs).get(name);
      if (output.failure) assert.fail(output.failure);
      t.diagnostic(`${output.seconds} s on ${output.release}; its files are in ${output.folder}`);
      await check(output, sandbox);
    });
  }
}
