// What offcpu costs a pipe ping-pong beside perf, and how near it comes to known sleeps.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { FLAMEWELL } from '../lib/harness.js';
import { compile, exported } from '../lib/stacks.js';
import { meanOfLowerHalf, percent, table } from './measuring.js';

const ROUNDS = 200_000;
const RUNS = Number(process.env.RUNS ?? 7);
const WITH_TRACEFS = ['unshare', '--mount', 'sh', '-ec',
  '[ -d /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; exec "$@"', 'sh'];
const offcpu = (rate) => [FLAMEWELL, 'record', '--types', 'offcpu', '--freq', String(rate), '--'];
const TOOLS = {
  none: [],
  'perf record -e sched:sched_switch -g': [...WITH_TRACEFS, 'perf', 'record', '-q', '-N', '--no-bpf-event', '-e', 'sched:sched_switch', '-g', '--'],
  'offcpu, --freq 999': offcpu(999),
  'offcpu, --freq 49': offcpu(49),
};

function run(sandbox, prefix, ...args) {
  for (const file of fs.readdirSync(sandbox.dir)) if (/^(flamewell\.db|perf\.data)/.test(file)) fs.rmSync(sandbox.path(file));
  return JSON.parse(sandbox.run([...prefix, './waits', ...args]).stdout);
}

/** Both threads share one CPU, so their CPU time is what a round takes, however busy the machine is. */
function measureCost(sandbox) {
  const names = Object.keys(TOOLS);
  const runs = Array.from({ length: RUNS }, () => names.map((name) => {
    const { ping, pong } = run(sandbox, TOOLS[name], 'pipe', String(ROUNDS)).threads;
    return (ping.cpu + pong.cpu) / ROUNDS;
  }));
  const costs = names.map((_, tool) => meanOfLowerHalf(runs.map((each) => each[tool])));
  const toPerf = (cost) => (cost - costs[0]) / (costs[1] - costs[0]);
  const row = table(['tool'.padEnd(36), 'ns a round', 'slowdown', 'to perf\'s']);
  costs.forEach((cost, i) => row([names[i], Math.round(cost), percent(cost / costs[0] - 1), toPerf(cost).toFixed(2)]));
  return toPerf(costs[2]);
}

function measureSleeps(sandbox) {
  const { functions } = run(sandbox, offcpu(999), 'sleeps', '5');
  const stacks = exported(sandbox);
  const row = table(['function    ', 'calls', 'ms off its CPU', 'ms of offcpu', 'error']);
  for (const [name, { calls, off }] of Object.entries(functions)) {
    const found = stacks.count(name);
    row([name, calls, (off / 1e6).toFixed(1), (found / 1e6).toFixed(1), percent(found / off - 1)]);
  }
}

export default function (sandbox) {
  compile(sandbox, 'waits');
  const toPerf = measureCost(sandbox);
  console.log();
  measureSleeps(sandbox);
  assert.ok(toPerf <= 1 / 3, 'offcpu must slow the ping-pong by at most a third as much as perf does');
}
