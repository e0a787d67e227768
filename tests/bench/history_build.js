// Records real programs, and builds histories from them with history_bench. All goes under build/history.
import fs from 'node:fs';
import path from 'node:path';
import { BUILD } from '../lib/harness.js';
import { TOOLS, cpuOf, profile } from './measuring.js';
import { sized } from './workloads.js';

export const MINUTE = 60;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const WINDOW = 10;
/** A minute short of a new day, and in the future, so that a server's own upkeep leaves a history alone. */
export const END = Date.UTC(2040, 0, 30, 23, 59) / 1000;
export const PROGRAMS = ['g++', 'py-tools', 'node', 'sqlite3', 'flamewell'];

const FOLDER = path.join(BUILD, 'history');
const REUSE = process.env.HISTORY_REUSE ?? '';
const RECORDING_SECONDS = 4;
const RECORDING_RATE = 4999;

export const recordingOf = (program) => path.join(FOLDER, `${program}.db`);

export function historyBench(sandbox, ...args) {
  const argv = [path.join(BUILD, 'tests/bench/history_bench'), ...args.map(String)];
  return JSON.parse(sandbox.run(argv, { timeout: 0, stdio: ['ignore', 'pipe', 'inherit'] }).stdout);
}

/** What `make` returns is kept beside `database`, and the two are used again if `reuse` allows. */
async function kept(database, reuse, make) {
  const file = `${database}.json`;
  if (!reuse || !fs.existsSync(file)) {
    fs.mkdirSync(FOLDER, { recursive: true });
    for (const suffix of ['.json', '', '-wal', '-shm']) fs.rmSync(database + suffix, { force: true });
    fs.writeFileSync(file, JSON.stringify(await make()));
  }
  return JSON.parse(fs.readFileSync(file, 'utf8'));
}

/** The others are mostly stripped. This one has lines and inlined functions throughout. */
function ownWorkload(sandbox) {
  const loop = (times) => ['sh', '-c', `for i in $(seq ${times}); do "$0" fit "$1" > /dev/null; done`,
    path.join(BUILD, 'tests/bench/history_bench'), recordingOf('sqlite3')];
  const once = cpuOf(sandbox, loop(1));
  return (seconds) => loop(Math.ceil(seconds / once));
}

/** Records a program, and returns the bytes that a sample of it takes in perf's two modes. */
export function record(sandbox, program) {
  return kept(recordingOf(program), REUSE, async () => {
    const command = program === 'flamewell' ? ownWorkload(sandbox) : sized(sandbox, program);
    const perfBytes = {};
    for (const mode of ['fp', 'dwarf']) {
      const { storedBytes, samples } = await profile(sandbox, TOOLS[mode], 999, command(1));
      perfBytes[mode] = storedBytes / samples;
    }
    sandbox.flamewell(['record', '--db', recordingOf(program), '--freq', String(RECORDING_RATE), '--', ...command(RECORDING_SECONDS)]);
    return perfBytes;
  });
}

/** A history of `hours` less a minute, of which the newest `fullHours` have every window. */
export async function build(sandbox, { hours, fullHours, samples, thinning }) {
  const database = path.join(FOLDER, `${hours}h-${fullHours}full-${samples}-1in${thinning}.db`);
  const [from, fullFrom] = [hours, fullHours].map((length) => END + MINUTE - length * HOUR);
  const built = await kept(database, REUSE === 'all', () => {
    const cost = historyBench(sandbox, 'build', database, from, fullFrom, END, samples, thinning, ...PROGRAMS.map(recordingOf));
    // The newest day is rolled up only after its end, so that happens to a copy.
    const copy = `${database}.copy`;
    fs.copyFileSync(database, copy);
    const sizes = historyBench(sandbox, 'sizes', copy, fullFrom, END + 15 * MINUTE);
    for (const suffix of ['', '-wal', '-shm']) fs.rmSync(copy + suffix, { force: true });
    return { cost, sizes };
  });
  return { database, from, fullFrom, samples, thinning, ...built };
}
