// The page's one loop: the URL changes, the answers for it are fetched, and they are shown.
// Controls only ever change the URL.
import { get } from './api.js';
import { Bar } from './bar.js';
import { byId } from './dom.js';
import { Explorer } from './explorer.js';
import { loadView, loadZoom } from './load.js';
import * as messages from './messages.js';
import { RangePicker } from './picker.js';
import { isLive } from './ranges.js';
import { offerSharing } from './share.js';
import { fetchKey, navigate, onNavigate, readState } from './state.js';
import { showChanges, showFunctions } from './table.js';

/** @typedef {import('./load.js').View} View */

const POLL_MS = 2000;
/** Following live data may keep the server busy for at most one part in this many. */
const REST_FACTOR = 10;

const bar = new Bar();
const picker = new RangePicker();
const explorer = new Explorer();
let latest = new AbortController();
let latestKey = '';

/** Why there is no graph, if there is none. @param {View} view @param {import('./state.js').State} state */
function obstacle({ status, data }, state) {
  if (!data) return messages.noDataMessage(status);
  const live = status.collecting && isLive(state.range || status.default_range);
  if ('flame' in data) return data.flame.total ? null : messages.noMatchMessage(data.flame, state, 'No samples here', live);
  const { base, new: next } = data.diff;
  if (base.total && next.total) return null;
  const side = base.total ? 'the After range' : next.total ? 'the Before range' : 'either range';
  return messages.noMatchMessage(data.diff, state, `No samples in ${side}`);
}

/** @param {View} view */
function show(view) {
  const state = readState();
  const message = obstacle(view, state);
  document.body.classList.toggle('comparing', Boolean(state.base));
  messages.showMessage(message);
  bar.showChoices(view);
  picker.show(view, state);
  const { data } = view;
  if (message || !data) return;

  if ('diff' in data) {
    messages.showDiffSummary(data.diff);
    showChanges(data.diff);
  } else {
    messages.showProfileSummary(data.flame);
    showFunctions(data.report);
  }
  const answer = 'diff' in data ? data.diff : data.flame;
  messages.showNotices(answer, state);
  explorer.show(answer, (zoom, signal) => loadZoom(view, zoom, signal));
  offerSharing(view);
}

/**
 * Loads again once `isDue` says so, unless another load comes first.
 * @param {AbortSignal} signal @param {number} delay @param {() => Promise<boolean>} isDue
 */
async function reloadWhen(signal, delay, isDue) {
  for (; !signal.aborted; delay = POLL_MS) {
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (signal.aborted || document.hidden) continue;
    if (await isDue() && !signal.aborted && !picker.isPicking) load();
  }
}

/** @param {View} view @param {AbortSignal} signal @param {number} cost of loading it, in milliseconds */
function followNewData({ status, data }, signal, cost) {
  const { range, base } = readState();
  if (data && !isLive(range || status.default_range) && !isLive(base)) return;
  const hasGrown = (/** @type {Status} */ now) => now.data_from !== status.data_from || now.data_to !== status.data_to;
  reloadWhen(signal, Math.max(POLL_MS, data ? REST_FACTOR * cost : 0), () => get('status', {}, signal).then(hasGrown, () => true));
}

async function load() {
  latest.abort();
  const { signal } = latest = new AbortController();
  const started = performance.now();
  try {
    const view = await loadView(readState(), signal);
    if (signal.aborted) return;
    show(view);
    followNewData(view, signal, performance.now() - started);
  } catch (error) {
    if (signal.aborted) return;
    picker.show(null, readState());
    messages.showMessage(messages.errorMessage(error, load));
    if (messages.isTransient(error)) reloadWhen(signal, POLL_MS, async () => true);
  }
  byId('main').ariaBusy = 'false';
}

function followUrl() {
  const state = readState();
  if (fetchKey(state) === latestKey) {
    explorer.update();
    return;
  }
  latestKey = fetchKey(state);
  explorer.forgetDetail();
  document.title = [state.where, state.type, 'flamewell'].filter(Boolean).join(' · ');
  bar.showState(state);
  byId('main').ariaBusy = 'true';
  load();
}

/** @param {KeyboardEvent} event */
function pressShortcut(event) {
  const typing = event.target instanceof Element && event.target.closest('input, select, dialog');
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    '/': () => byId('search').focus(),
    '?': () => byId('help').click(),
    c: () => picker.toggleComparing(),
    Escape: () => navigate(readState().zoom ? { zoom: '' } : { search: '' }),
  };
  if (actions[event.key]) event.preventDefault();
  actions[event.key]?.();
}

byId('help').onclick = () => byId('keys', HTMLDialogElement).showModal();
addEventListener('keydown', pressShortcut);
onNavigate(followUrl);
followUrl();
