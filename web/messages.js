// What the page says in words: the summary, reasons for doubt, and what to do when there is no graph.
import { ApiError, hasToken, setToken } from './api.js';
import { byId, element, muted } from './dom.js';
import { amount, count, percent, period } from './format.js';
import { intervalOf } from './ranges.js';
import { navigate } from './state.js';

/**
 * @typedef {import('./dom.js').Child} Child
 * @typedef {import('./state.js').State} State
 * @typedef {{title: string, lines: Child[][], actions?: HTMLElement[]}} Message
 */

/** A few incomplete stacks are normal, and are only mentioned in the summary. */
const NOTABLE_INCOMPLETE_SHARE = 0.05;
/** Less than this is a pixel or two of the graph. */
const NOTABLE_PRUNED_SHARE = 0.001;
/** With fewer samples than this, a share is uncertain by several points. */
const FEW_SAMPLES = 200;
const SAMPLE_NOUNS = new Map([['gpu', 'jobs'], ['gpu-wait', 'jobs'], ['gpu-bytes', 'moves'], ['offcpu', 'waits']]);
const TOKEN_FIELD = { type: 'password', ariaLabel: 'Token', required: true, pattern: '\\s*[!-~]+\\s*' };

const code = (/** @type {string} */ text) => element('code', {}, text);

/** @param {string} label @param {Partial<State>} changed */
function goButton(label, changed, className = '') {
  return element('button', { className, onclick: () => navigate(changed) }, label);
}

/** The server's messages start in lower case and have no full stop. @param {string} text */
function sentence(text) {
  return text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.?!]$/, '$&.');
}

/** @param {Message | null} message shown in place of the graph */
export function showMessage(message) {
  byId('message').hidden = !message;
  byId('views').hidden = byId('headline').hidden = Boolean(message);
  if (!message) return;
  byId('notices').replaceChildren();
  byId('message').replaceChildren(
    element('h2', {}, message.title),
    ...message.lines.map((line) => element('p', {}, ...line)),
    element('div', { className: 'strip' }, ...message.actions ?? []),
  );
  byId('message').querySelector('input')?.focus();
}

/** @param {Status} status @returns {Message} */
export function noDataMessage({ collecting }) {
  if (collecting) {
    return {
      title: 'Collecting the first samples…',
      lines: [['The graph appears here by itself once the first window is stored, which by default takes up to 10 seconds.']],
    };
  }
  return {
    title: 'Nothing is stored yet',
    lines: [
      ['This server does not collect. Add a profile to its database, and it appears here by itself.'],
      [code('sudo flamewell record -- COMMAND'), ' or ', code('flamewell import FILE')],
    ],
  };
}

/** @param {Answer} answer @param {State} state @param {string} title @param {boolean} live @returns {Message} */
export function noMatchMessage({ warnings }, state, title, live = false) {
  const everything = { range: 'all', base: '', timeline: '' };
  const filtered = state.where || state.focus || state.ignore || state.subsecond;
  const advice = live ? 'New samples appear here by themselves.' : 'Try another range, filter or type.';
  return {
    title,
    lines: [...warnings.map(sentence), advice].map((line) => [line]),
    actions: [
      ...filtered ? [goButton('Clear the filters', { where: '', focus: '', ignore: '', subsecond: '' })] : [],
      ...state.exact ? [goButton('Allow rollups', { exact: '' })] : [],
      ...state.range === 'all' ? [] : [goButton('Show all stored time', everything)],
    ],
  };
}

/** @param {() => void} retry @returns {Message} */
function tokenMessage(retry) {
  const input = element('input', TOKEN_FIELD);
  const form = element('form', { className: 'strip' }, input, element('button', {}, 'Unlock'));
  form.onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    retry();
  };
  return {
    title: hasToken() ? 'That token was refused' : 'This server needs a token',
    lines: [
      ['The token is on the server in ', code('DB.token'), ', where DB is the path of the database:'],
      [code('sudo cat flamewell.db.token')],
    ],
    actions: [form],
  };
}

/** Whether the same request may work later. @param {unknown} error */
export function isTransient(error) {
  return error instanceof ApiError && [0, 502, 503, 504].includes(error.status);
}

/** @param {unknown} error @param {() => void} retry @returns {Message} */
export function errorMessage(error, retry) {
  const status = error instanceof ApiError ? error.status : 500;
  if (status === 401) return tokenMessage(retry);
  if (status === 0) {
    return {
      title: 'The server does not answer',
      lines: [['Check that ', code('flamewell serve'), ' is running. This page keeps trying.']],
    };
  }
  const wrongQuery = status === 400 || status === 404;
  return {
    title: wrongQuery ? 'That query does not work' : 'The server could not answer',
    lines: [[sentence(error instanceof Error ? error.message : String(error))]],
    actions: [wrongQuery
      ? element('button', { onclick: () => location.assign('./') }, 'Start over')
      : element('button', { onclick: retry }, 'Try again')],
  };
}

/** Raw windows go without saying. @param {Answer} answer */
function resolutionOf({ resolution }) {
  return resolution === 'raw' ? [] : [`from ${resolution} rollups`];
}

/** @param {FlameAnswer} flame */
export function showProfileSummary(flame) {
  const { total, unit, type, samples } = flame;
  const facts = [...type === 'samples' || !samples ? [] : [`${count(samples)} ${SAMPLE_NOUNS.get(type) ?? 'samples'}`], period(intervalOf(flame))];
  facts.push(...resolutionOf(flame));
  if (flame.incomplete_share) facts.push(`${percent(flame.incomplete_share)} incomplete stacks`);
  byId('summary').replaceChildren(element('strong', {}, `${amount(total, unit)} ${type}${flame.estimated ? ' (estimated)' : ''}`), ' ', muted(facts.join(' · ')));
}

/** @param {string} text */
function keepUnitsTogether(text) {
  return text.replace(/(\d) (?=([nµm]?s|cores|[KMGT]iB)\b)/g, '$1\u00a0');
}

/** @param {DiffAnswer} diff */
export function showDiffSummary(diff) {
  const { summary, verdict, base, new: next, unit, type } = diff;
  const side = (/** @type {DiffSide} */ { total, seconds }) =>
    `${amount(total, unit)} ${type}${seconds ? ` in ${amount(seconds * 1e9, 'nanoseconds')}` : ''}`;
  byId('summary').replaceChildren(element('strong', {}, keepUnitsTogether(summary)), ' ', muted([`Verdict: ${verdict ?? 'none'}`, `Before: ${side(base)}`, `After: ${side(next)}`, ...resolutionOf(diff)].join(' · ')));
}

/** @param {Child[]} children */
export function addNotice(...children) {
  byId('notices').append(element('li', {}, ...children));
}

/** @param {(FlameAnswer | DiffAnswer) & {incomplete_share?: number}} answer @param {State} state */
export function showNotices(answer, state) {
  const { warnings, lost, estimated, partial, pruned_share: pruned, incomplete_share: cut } = answer;
  byId('notices').replaceChildren();
  for (const warning of warnings) addNotice(sentence(warning));
  if (lost) addNotice(SAMPLE_NOUNS.has(answer.type) ? 'Totals are too low by what was lost.' : `Lost samples: ${count(lost)}. Totals are too low by that many.`);
  if (partial) addNotice('This answer is partial: some of the data could not be read in full.');
  if (estimated) addNotice('Some of these values are estimated, not measured.');
  if (pruned >= NOTABLE_PRUNED_SHARE) {
    addNotice(`${percent(pruned)} of this data was pruned, and has lost its innermost frames.`,
      ...state.exact ? [] : [goButton('Read raw windows', { exact: '1' }, 'link')]);
  }
  if (cut && cut >= NOTABLE_INCOMPLETE_SHARE) {
    addNotice(`${percent(cut)} of the stacks are incomplete: their outer callers are missing.`,
      goButton('Find them', { search: '^\\[incomplete', zoom: '' }, 'link'));
  }
  if ('drift' in answer && answer.drift === 'unchecked' && !answer.base.runs) {
    addNotice('There is too little data before these ranges to tell whether such changes are usual.');
  }
  const fewest = 'base' in answer && !answer.verdict ? Math.min(answer.base.samples, answer.new.samples) : 0;
  if (fewest && fewest < FEW_SAMPLES) {
    addNotice(`One side has few samples (${count(fewest)}), so these changes may be chance. Pick longer ranges.`);
  }
  if (state.exact) addNotice('Raw windows are read, whatever they cost.', goButton('Allow rollups', { exact: '' }, 'link'));
  if (state.no_kernel) addNotice("The kernel's frames are hidden.", goButton('Show them', { no_kernel: '' }, 'link'));
  if (state.subsecond) addNotice('Only ', code(state.subsecond), ' of each second is shown.', goButton('Show all', { subsecond: '' }, 'link'));
  if (state.focus) addNotice('Only stacks with ', code(state.focus), ' are shown.', goButton('Show all', { focus: '' }, 'link'));
  if (state.ignore) addNotice('Stacks with ', code(state.ignore), ' are hidden.', goButton('Show all', { ignore: '' }, 'link'));
}
