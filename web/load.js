// Fetches all that one view needs, so that it is shown at once and its parts agree.
import { get } from './api.js';
import { absoluteRange, intervalOf, isRelative, pinned } from './ranges.js';
import { queryOf, readState } from './state.js';

const TABLE_ROWS = 100;
const BUCKETS = 200;
const LONGEST_OPEN_WINDOW_MS = 120_000;

/**
 * @typedef {import('./state.js').State} State
 * @typedef {{range: string, answer: TimelineAnswer}} History
 * @typedef {{flame: FlameAnswer, report: ReportAnswer} | {diff: DiffAnswer}} Profile
 * @typedef {{status: Status, types: Names, snapshots: Names, data: (Profile & {history: History}) | null}} View
 */

/**
 * Leaves out the time before the first data, or a young daemon's few seconds would be a sliver;
 * and the window that is still open, which is no gap.
 * @param {State} state @param {string} range @param {Status} status @param {AbortSignal} signal
 * @returns {Promise<History>}
 */
async function loadHistory(state, range, status, signal) {
  const load = (/** @type {string} */ shown) => get('timeline', { ...queryOf(state), range: shown, buckets: BUCKETS }, signal);
  const answer = await load(range);
  const { from, to } = intervalOf(answer);
  const stored = intervalOf({ from: status.data_from ?? '', to: status.data_to ?? '' });
  const late = stored.from > from;
  const open = status.collecting && stored.to < to && stored.to > to - LONGEST_OPEN_WINDOW_MS;
  if (!isRelative(range) || !(late || open) || stored.from >= to || stored.to <= from) return { range, answer };
  return { range, answer: await load(`${late ? status.data_from : answer.from}..${open ? status.data_to : answer.to}`) };
}

/** @param {State} state @param {Status} status @param {AbortSignal} signal */
async function loadProfile(state, status, signal) {
  const range = state.range || status.default_range;
  const [flame, history] = await Promise.all([
    get('flamegraph', queryOf(state), signal),
    loadHistory(state, state.timeline || range, status, signal),
  ]);
  // The table asks for the graph's very period, although the present has moved on.
  const same = isRelative(range) ? pinned(range, flame) : range;
  const report = await get('report', { ...queryOf(state), range: same, by: 'function', top: TABLE_ROWS }, signal);
  return { flame, report, history };
}

/** @param {State} state @param {Status} status @param {AbortSignal} signal */
async function loadDiff(state, status, signal) {
  const diff = await get('diff', { ...queryOf(state), base: state.base, top: TABLE_ROWS }, signal);
  const [base, next] = [intervalOf(diff.base), intervalOf(diff.new)];
  const from = Math.min(base.from, next.from);
  // An import with no duration is shorter than a millisecond.
  const both = absoluteRange({ from, to: Math.max(base.to, next.to, from + 1) });
  return { diff, history: await loadHistory({ ...state, type: diff.type }, state.timeline || both, status, signal) };
}

/** @param {State} state @param {AbortSignal} signal @returns {Promise<View>} */
export async function loadView(state, signal) {
  const [status, types, snapshots] = await Promise.all([
    get('status', {}, signal), get('types', {}, signal), get('snapshots', {}, signal),
  ]);
  const data = status.data_from ? await (state.base ? loadDiff : loadProfile)(state, status, signal) : null;
  return { status, types, snapshots, data };
}

/** The ranges on show, in absolute times. @param {View} view */
export function pinnedRanges({ status, data }) {
  if (!data) return {};
  const { range, base, timeline } = readState();
  return {
    range: pinned(range || status.default_range, 'diff' in data ? data.diff.new : data.flame),
    base: 'diff' in data ? pinned(base, data.diff.base) : '',
    timeline: pinned(timeline, data.history.answer),
  };
}

/**
 * The graph on show once more, with all of the node budget spent under one box.
 * @param {View} view @param {string} zoom @param {AbortSignal} signal
 */
export function loadZoom(view, zoom, signal) {
  const state = { ...readState(), ...pinnedRanges(view) };
  const words = { ...queryOf(state), zoom };
  return state.base ? get('diff', { ...words, base: state.base, top: 1 }, signal) : get('flamegraph', words, signal);
}
