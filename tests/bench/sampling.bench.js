// flamewell beside perf, each from launch to folded stacks. WORKLOADS, RATES, DURATION and ROUNDS
// narrow or shorten it.
import { MIB, TOOLS, cpuOf, meanOfLowerHalf, percent, profile, table } from './measuring.js';
import { sized } from './workloads.js';

const list = (name, fallback) => (process.env[name] ?? fallback).split(',');
const SECONDS = Number(process.env.DURATION ?? 10);
const ROUNDS = Number(process.env.ROUNDS ?? 9);

/** Short runs in turn. A shared machine only ever adds time, so the faster half of each counts. */
function slowdowns(sandbox, command, rate) {
  const prefixes = [[], ...Object.values(TOOLS).map((tool) => tool.record(rate))];
  const times = prefixes.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    prefixes.forEach((prefix, i) => times[i].push(cpuOf(sandbox, command, prefix)));
  }
  const [bare, ...profiled] = times.map(meanOfLowerHalf);
  return profiled.map((time) => time / bare - 1);
}

export default async function (sandbox) {
  console.log(`${SECONDS} s a run, warm cache; slowdown is from the faster half of ${ROUNDS} half-second runs; (ratio to perf dwarf)`);
  const row = table(['workload', 'Hz', 'tool', 'samples', 'whole', 'own CPU ms     ', 'slowdown', 'peak MiB      ', 'B/sample', 'in kernel']);
  for (const name of list('WORKLOADS', 'c,sqlite3,python3,gcc-loop')) {
    const command = sized(sandbox, name);
    await profile(sandbox, TOOLS.flamewell, 999, command(1));
    for (const rate of list('RATES', '49,999,9999')) {
      const slow = slowdowns(sandbox, command(0.5), rate);
      const results = [];
      for (const tool of Object.values(TOOLS)) results.push(await profile(sandbox, tool, rate, command(SECONDS)));
      const dwarf = results.at(-1);
      results.forEach((result, i) => row([
        name, rate, Object.values(TOOLS)[i].name, result.samples, percent(result.whole),
        `${(result.ownCpu * 1000).toFixed(0)} (${(result.ownCpu / dwarf.ownCpu).toFixed(2)})`,
        percent(slow[i]),
        `${(result.peakBytes / MIB).toFixed(0)} (${(result.peakBytes / dwarf.peakBytes).toFixed(2)})`,
        (result.storedBytes / result.samples).toFixed(1),
        result.settled ? `${percent(result.inKernel)} of ${result.settled}` : '-',
      ]));
    }
  }
}
