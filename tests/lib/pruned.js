// A server whose data of three days ago is left only in rollups that had to prune it.
import { until } from './harness.js';

export const PRUNED_TOTAL = 100_000;

/** Every stack ends in `leaf`: 60% come through `heavy`, and the rest through 40,000 rare callers. */
export async function servePruned(box) {
  const rare = Array.from({ length: 40_000 }, (_, index) => `app;main;f${index};leaf 1\n`).join('');
  const day = (Math.floor(Date.now() / 86_400_000) - 3) * 86_400;
  box.flamewell(['import', '-', '--at', `${day}`, '--duration', '10s'], { input: `app;main;heavy;leaf 60000\n${rare}` });
  // The latest import stays whole, so another must take that place.
  box.flamewell(['import', '-'], { input: 'other 1\n' });
  const server = await box.serve(['--no-collect', '--retention', 'raw=1h']);
  const range = `${day}..${day + 86_400}`;
  await until(async () => (await server.get(`/api/v1/flamegraph?max_nodes=1&range=${range}`)).pruned_share, 'a rollup');
  return { url: server.url, range };
}
