// The timeline and its controls: turns drags and "Compare" into ranges in the URL.
import { byId } from './dom.js';
import { period } from './format.js';
import { earlier, intervalOf, isLive, partOf, pinned } from './ranges.js';
import { navigate, readState } from './state.js';
import { bucketsOf, hasData, TimelineView } from './timeline.js';

/**
 * @typedef {import('./ranges.js').Interval} Interval
 * @typedef {import('./timeline.js').Side} Side
 */

const HINTS = {
  single: 'Drag across the timeline to select a range.',
  base: 'Drag across the timeline to pick the time before the change.',
  range: 'Now drag to pick the time after the change.',
};

export class RangePicker {
  #timeline = new TimelineView((side, band) => this.#pick(side, band));
  /** @type {import('./load.js').History | null} */
  #history = null;
  /** @type {import('./timeline.js').Bands} */
  #bands = {};

  constructor() {
    byId('pick-base').onclick = () => this.#arm('base');
    byId('pick-range').onclick = () => this.#arm('range');
    byId('time-clear').onclick = () => navigate({ range: readState().timeline, timeline: '' });
    byId('time-narrow').onclick = () => navigate({ timeline: '' });
    byId('compare').onclick = () => this.toggleComparing();
  }

  get isPicking() {
    return this.#timeline.isPicking;
  }

  /** @param {import('./load.js').View | null} view @param {import('./state.js').State} state */
  show(view, state) {
    const data = view?.data;
    const wasComparing = Boolean(this.#bands.base);
    this.#history = data?.history ?? null;
    byId('time').hidden = !data;
    byId('compare', HTMLButtonElement).disabled = !data && !state.base;
    if (!data) return;

    if ('diff' in data) this.#bands = { base: intervalOf(data.diff.base), range: intervalOf(data.diff.new) };
    else this.#bands = state.timeline ? { range: intervalOf(data.flame) } : {};
    this.#arm(!state.base ? 'range' : wasComparing ? this.#timeline.side : 'base');
    this.#timeline.show(data.history.answer, this.#bands);
    byId('sides').hidden = !state.base;
    byId('time-clear').hidden = byId('time-narrow').hidden = !state.timeline || Boolean(state.base);
    byId('time-period').textContent = period(intervalOf(data.history.answer));
    byId('live').hidden = !view.status.collecting || !isLive(state.range || view.status.default_range);
  }

  toggleComparing() {
    const state = readState();
    if (state.base) {
      navigate({ base: '', basis: '' });
    } else if (this.#history) {
      const [base, range] = this.#firstPair(this.#history.answer);
      navigate({ base: this.#spell(base), range: this.#spell(range), timeline: this.#pinnedTimeline() });
    }
  }

  /**
   * The selection against as much time before it; failing that, against the rest; with no
   * selection, the two halves of the data.
   * @param {TimelineAnswer} answer @returns {[Interval, Interval]}
   */
  #firstPair(answer) {
    const extent = intervalOf(answer);
    const buckets = bucketsOf(answer).filter(hasData);
    const from = Math.max(extent.from, buckets[0]?.from ?? -Infinity);
    const to = Math.min(extent.to, buckets.at(-1)?.to ?? Infinity);
    const selected = this.#bands.range;
    if (selected && selected.from > from) {
      const previous = earlier(selected, selected.to - selected.from);
      return [{ from: Math.max(from, previous.from), to: previous.to }, selected];
    }
    if (selected && selected.to < to) return [selected, { from: selected.to, to }];
    const middle = buckets.length > 1 ? buckets[buckets.length >> 1].from : (from + to) / 2;
    return [{ from, to: middle }, { from: middle, to }];
  }

  /** @param {Side} side */
  #arm(side) {
    this.#timeline.side = side;
    byId('pick-base').ariaPressed = String(side === 'base');
    byId('pick-range').ariaPressed = String(side === 'range');
    byId('time-hint').textContent = HINTS[this.#bands.base ? side : 'single'];
  }

  /** @param {Side} side @param {Interval} band */
  #pick(side, band) {
    if (this.#bands.base) this.#arm(side === 'base' ? 'range' : 'base');
    navigate({ [side]: this.#spell(band), timeline: this.#pinnedTimeline() });
  }

  /** @param {Interval} band */
  #spell(band) {
    return this.#history ? partOf(this.#history.range, intervalOf(this.#history.answer), band) : '';
  }

  #pinnedTimeline() {
    return this.#history ? pinned(this.#history.range, this.#history.answer) : '';
  }
}
