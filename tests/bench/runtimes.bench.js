// What large and managed programs cost, with an empty cache of indexes and with a full one.
// WORKLOADS and DURATION narrow or shorten it.
import fs from 'node:fs';
import { MIB, TOOLS, percent, profile, table } from './measuring.js';
import { sized } from './workloads.js';

const SECONDS = Number(process.env.DURATION ?? 10);
const RATE = 999;

export default async function (sandbox) {
  console.log(`${SECONDS} s a run at ${RATE} Hz; (ratio to perf dwarf)`);
  const row = table(['workload', 'tool           ', 'samples', 'whole', 'own CPU ms     ', 'peak MiB']);
  for (const name of (process.env.WORKLOADS ?? 'gcc-loop,clang-loop,python3,node').split(',')) {
    const command = sized(sandbox, name)(SECONDS);
    const env = { XDG_CACHE_HOME: sandbox.path('cache') };
    fs.rmSync(env.XDG_CACHE_HOME, { recursive: true, force: true });
    const results = {
      'flamewell, cold': await profile(sandbox, TOOLS.flamewell, RATE, command, env),
      'flamewell, warm': await profile(sandbox, TOOLS.flamewell, RATE, command, env),
      'perf dwarf': await profile(sandbox, TOOLS.dwarf, RATE, command),
    };
    const peer = results['perf dwarf'];
    for (const [tool, result] of Object.entries(results)) {
      row([name, tool, result.samples, percent(result.whole),
        `${(result.ownCpu * 1000).toFixed(0)} (${(result.ownCpu / peer.ownCpu).toFixed(2)})`,
        `${(result.peakBytes / MIB).toFixed(0)} (${(result.peakBytes / peer.peakBytes).toFixed(2)})`]);
    }
  }
}
