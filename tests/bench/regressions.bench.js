// How often a scan raises a false alarm, and how well it dates a regression: simulated, then real.
import assert from 'node:assert/strict';
import path from 'node:path';
import { BUILD } from '../lib/harness.js';
import { compile } from '../lib/stacks.js';
import { percent, table } from './measuring.js';

const SCANS = Number(process.env.SCANS ?? 200);
const LOADS = [
  { name: 'bursty, 15 min', minutes: 15, samples: 3920, drift: 0 },
  { name: 'bursty, 1 h', minutes: 60, samples: 3920, drift: 0, mustFind: true },
  { name: 'drifting, 1 h', minutes: 60, samples: 3920, drift: 0.08, mustFind: true },
  { name: 'light, 1 h', minutes: 60, samples: 400, drift: 0 },
  { name: 'drifting, 6 h', minutes: 360, samples: 3920, drift: 0.08, mustFind: true, part: 0.25 },
];
const CALM = 600;
const SLOWED = 300;

const seconds = (time) => Date.parse(time) / 1000;
const shareOf = (list, holds) => list.filter(holds).length / list.length;
const alarms = (answer) => answer.rows.length + answer.total_changes.length > 0;

function simulate(sandbox, { minutes, samples, drift, part = 1 }, factor) {
  const argv = [sandbox.path('simulated.db'), Math.ceil(SCANS * part), minutes, samples, drift, factor].map(String);
  return sandbox.run([path.join(BUILD, 'tests/bench/regressions_bench'), ...argv], { timeout: 3_600_000 })
    .stdout.trim().split('\n').map((line) => JSON.parse(line));
}

export function simulations(sandbox, loads = LOADS) {
  const row = table(['load          ', 'scans', 'false alarms', '1% to 2% found', 'within 2 min', 'median error s',
    'in its window', 'other rows', 'CPU ms']);
  for (const load of loads) {
    const calm = simulate(sandbox, load, 1);
    const slowed = simulate(sandbox, load, 2);
    const found = slowed.flatMap(({ planted, answer }) => answer.rows.filter(({ name }) => name === 'f15').slice(0, 1)
      .map((change) => ({ ...change, planted, error: Math.abs(seconds(change.at) - planted) })));
    const errors = found.map(({ error }) => error).sort((a, b) => a - b);
    const falseAlarms = shareOf(calm, ({ answer }) => alarms(answer));
    const dated = errors.filter((error) => error <= 120).length / slowed.length;
    row([load.name, calm.length, percent(falseAlarms), percent(found.length / slowed.length), percent(dated),
      errors[errors.length >> 1] ?? '-',
      percent(shareOf(found, (each) => seconds(each.earliest) <= each.planted && each.planted <= seconds(each.latest))),
      percent(shareOf(slowed, ({ answer }) => answer.rows.some(({ name }) => name !== 'f15'))),
      Math.round(slowed.reduce((sum, scan) => sum + scan.cpu_ms, 0) / slowed.length)]);
    assert.ok(falseAlarms <= 0.05, `${load.name}: too many false alarms`);
    assert.ok(!load.mustFind || dated >= 0.9, `${load.name}: too few are dated`);
  }
}

/** `flags` name a recording of bursty_service, which was slowed at `change`. */
export function judgeRecording(sandbox, change, flags = []) {
  const scan = (from, to) => sandbox.json(['regressions', ...flags, '--range', `${from}..${to}`]);
  const calm = [];
  for (const length of [60, 120, 300, CALM - 10]) {
    for (let from = change - CALM + 5; from + length < change; from += 30) calm.push(scan(from, from + length));
  }
  const { rows } = scan(change - CALM, change + SLOWED);
  const found = rows.find(({ name }) => name === 'check_token');
  console.log(`\nA real service: ${calm.filter((answer) => answer.rows.length).length} of ${calm.length} unchanged ranges list a function, `
    + `and ${calm.filter((answer) => answer.total_changes.length).length} a change in the total.`);
  assert.ok(found, 'the slowed function was not found');
  console.log(`Slowed from ${percent(found.before_share)} to ${percent(found.after_share)}, it is dated `
    + `${seconds(found.at) - change} s off, beside ${rows.length - 1} other rows.`);
  assert.ok(Math.abs(seconds(found.at) - change) <= 120);
  assert.ok(shareOf(calm, (answer) => answer.rows.length) <= 0.05);
}

export default async function (sandbox) {
  simulations(sandbox);
  // At the default rate the function gets too few samples to be found in so short a time.
  const job = [compile(sandbox, 'bursty_service'), String(CALM), String(SLOWED)];
  const { stdout } = sandbox.flamewell(['record', '--freq', '2499', '--', ...job], { timeout: 2000 * (CALM + SLOWED) });
  judgeRecording(sandbox, Number(stdout));
}
