// How often a diff cries wolf, and how often it finds a small change: simulated, then recorded.
// The recording takes 15 minutes. RECORDING=FILE.db keeps it there, or reuses the one that is there.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { BUILD, ROOT } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';
import { table } from './measuring.js';

const [CALM, SLOWED] = [600, 300];
const SCENARIOS = [
  // load, minutes a side, samples a window, pairs, whether the targets hold for it
  ['steady', 5, 3920, 400, true],
  ['bursty', 5, 3920, 2000, true],
  ['bursty,history', 5, 3920, 400, true],
  ['bursty', 5, 400, 400, false],
  ['bursty', 1, 3920, 500, false],
  ['bursty', 60, 3920, 100, true],
  ['bursty,drifts', 60, 3920, 100, false],
  ['bursty,drifts,history', 60, 3920, 100, true],
];

const percent = (part, whole) => `${(100 * part / whole).toFixed(1)}%`;

function simulate(sandbox) {
  const row = table(['load                 ', 'minutes', 'samples/s', 'pairs', 'false alarms', '1% to 2%', '5% to 6%']);
  for (const [load, minutes, samples, pairs, hasTargets] of SCENARIOS) {
    const run = (from, to) => JSON.parse(sandbox.run(
      [path.join(BUILD, 'tests/bench/verdicts_bench'), ...[pairs, minutes * 6, samples, load, from, to].map(String)]).stdout);
    const counts = [run(0.01, 0.01).alarms, run(0.01, 0.02).found, run(0.05, 0.06).found];
    row([load, minutes, samples / 10, pairs, ...counts.map((count) => percent(count, pairs))]);
    assert.ok(!hasTargets || (counts[0] <= 0.05 * pairs && counts[1] >= 0.9 * pairs), `${load} misses a target`);
  }
}

function record(sandbox) {
  const db = ['--db', process.env.RECORDING ? path.resolve(ROOT, process.env.RECORDING) : sandbox.path('service.db')];
  if (!fs.existsSync(db[1])) {
    sandbox.flamewell(['record', ...db, '--freq', '2499', '--save', 'service', '--',
      compile(sandbox, 'bursty_service'), String(CALM), String(SLOWED)], { timeout: 2000 * (CALM + SLOWED) });
  }
  const { from, samples } = sandbox.json(['report', ...db, '--range', '@service', '--top', '1']);
  const start = Math.floor(Date.parse(from) / 1000);
  const starts = (first, end, length) =>
    Array.from({ length: (end - first - length) / 30 + 1 }, (_, step) => first + 30 * step);

  console.log(`\nRecorded, at ${Math.round(samples / (CALM + SLOWED))} samples a second. The pairs overlap.`);
  const row = table(['minutes', 'equal pairs', 'false alarms', 'slowed pairs', 'found', 'ranked first']);
  for (const length of [60, 120, 180, 300]) {
    const diff = (...sides) => sandbox.json(['diff', ...db, ...sides.map((at) => `${start + at}..${start + at + length}`)]);
    const calm = starts(0, CALM, length);
    const equal = calm.flatMap((base) => calm.filter((next) => next >= base + length).map((next) => diff(base, next)));
    const slowed = calm.flatMap((base) => starts(CALM, CALM + SLOWED, length).map((next) => diff(base, next)));
    const found = slowed.filter(({ rows }) => rows.some((each) => each.name === 'check_token' && each.significant && each.change_pct > 0));
    row([length / 60, equal.length, equal.filter(({ verdict }) => verdict !== 'unchanged').length,
      slowed.length, found.length, found.filter(({ rows }) => rows[0].name === 'check_token').length]);
  }
}

export default function (sandbox) {
  simulate(sandbox);
  record(sandbox);
}
