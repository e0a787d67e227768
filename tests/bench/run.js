// Usage: run.js [NAME...]. Runs the benchmarks NAME.bench.js, or all of them.
import fs from 'node:fs';
import os from 'node:os';
import { Sandbox, unmet } from '../lib/harness.js';

const all = fs.readdirSync(new URL('.', import.meta.url)).filter((file) => file.endsWith('.bench.js'))
  .map((file) => file.replace('.bench.js', ''));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all;
const problem = chosen.some((name) => !all.includes(name)) ? `the benchmarks are: ${all.join(', ')}` : unmet(['bpf']);
if (problem) {
  console.error(`make bench: ${problem}`);
  process.exit(2);
}

console.log(`${os.cpus()[0].model}, ${os.cpus().length} CPUs, Linux ${os.release()}, load ${os.loadavg()[0]}`);
for (const name of chosen) {
  const sandbox = new Sandbox();
  console.log(`\n## ${name}`);
  try {
    await (await import(`./${name}.bench.js`)).default(sandbox);
  } finally {
    await sandbox.close();
  }
}
